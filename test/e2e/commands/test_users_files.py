"""No command writes over what it reads, or over a cache path that holds something else."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import vkmlc
from harness import ONE_RUN, Graph, command, compile_model
from onnx import helper, numpy_helper

PICTURE = Path(__file__).parents[3] / "docs/examples/digits/digit.png"
COMPILE = "vkmlc", "in/net.onnx", "--const=k=k.npy", "--target=child.json", "--tuning=t.json"
RUN = "vkpack", "run", "p", "-i", "x=x.npy", "-i", "h=h.npy"
BENCH = "vkpack", "bench", "p", "-i", "x=x.npy", *ONE_RUN
DATA = "the model's external data"
PLACES = ["used", "unused", "sparse", "attribute", "list", "branch", "function", "default", "train"]
READ_BY_COMPILE = {
    "in/net.onnx": "the model",
    **{f"in/data/{place}": DATA for place in PLACES},
    "k.npy": 'constant "k"',
    "child.json": "a target's profile",
    "parent.json": "a target's profile",
    "t.json": "the tuning file",
}


def external(name):
    tensor = numpy_helper.from_array(np.ones(4, np.float32), name)
    Path("in/data", name).write_bytes(tensor.raw_data)
    onnx.external_data_helper.set_external_data(tensor, f"data/{name}")
    tensor.ClearField("raw_data")
    return tensor


def save_model():
    """It has a file of data for each place where a tensor can lie, and uses only the first."""
    g = Graph()
    y = g.Add(g.Add(g.random(4), g.input(g.normal(4), name="k")), "used")
    g.Constant(value=external("attribute"))
    indices = numpy_helper.from_array(np.arange(4))
    g.Constant(sparse_value=helper.make_sparse_tensor(external("sparse"), indices, [9]))
    g.Unknown(tensors=[external("list")])
    result = [helper.make_empty_tensor_value_info("branch")]
    branch = helper.make_graph([], "branch", [], result, [external("branch")])
    g.If(g.const(True), then_branch=branch, else_branch=branch)
    model = g.model(y)
    model.graph.initializer.extend([external("used"), external("unused")])
    body = [helper.make_node("Constant", [], ["c"], value=external("function"))]
    function = helper.make_function("local", "F", [], ["c"], body, model.opset_import)
    function.attribute_proto.append(helper.make_attribute("a", external("default")))
    model.functions.append(function)
    model.training_info.add().algorithm.initializer.append(external("train"))
    Path("in/net.onnx").write_bytes(model.SerializeToString())


@pytest.fixture(scope="module")
def stateful_pack(tmp_path_factory):
    g = Graph()
    total = g.Add(g.input(g.normal(4), name="x"), g.input(g.normal(4), name="h"))
    g.nodes += [helper.make_node("Neg", [total], ["y"]), helper.make_node("Abs", [total], ["next"])]
    folder = tmp_path_factory.mktemp("pack")
    return compile_model(g.model("y", "next"), folder, "--state=h=next", "--target=portable")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, stateful_pack):
    monkeypatch.chdir(tmp_path)
    Path("in/data").mkdir(parents=True)
    save_model()
    shutil.copy(stateful_pack, "p")
    for name in "kxh":
        np.save(f"{name}.npy", np.ones(4, np.float32))
    for name, required in ("child", ["parent"]), ("parent", []):
        profile = {"api-version": "1.1.0", "capabilities": [], "profiles": required}
        Path(f"{name}.json").write_text(json.dumps({"profiles": {name: profile}}))
    Path("t.json").write_text('{"vkmlc_tuning_format": 1, "kernels": []}')


def contents():
    return {
        path: (path.lstat().st_ino, path.is_file() and path.read_bytes())
        for path in Path().rglob("*")
    }


def refused(*arguments):
    """It has no driver, so a refusal that came after the work began would be another."""
    before = contents()
    done = command(*arguments, env={"VK_DRIVER_FILES": "none.json", "VK_ADD_DRIVER_FILES": ""})
    assert done.returncode == 1 and "error: " in done.stderr, done.stderr
    assert contents() == before
    return done.stderr


def works(*arguments):
    done = command(*arguments)
    assert done.returncode == 0, done.stderr
    return done


def spellings(name):
    path = Path(name)
    Path("symbolic").symlink_to(path)
    Path("in/chain").symlink_to("../symbolic")
    Path("down").symlink_to("in/data")
    names = [name, f"./{name}", path.absolute(), "symbolic", "in/chain"]
    names += [f"down/../../{name}", f"absent/../{name}"]
    if path.exists():
        Path("hard").hardlink_to(path)
        names.append("hard")
    return names


def test_the_commands_work_when_their_files_are_apart():
    works(*COMPILE, "--report=in/data/report")
    works(*RUN, "-o", "y", "-o", "next", "--cache=cache")
    works(*BENCH, "--trace=trace", "--cache=cache")
    assert all(Path(name).stat().st_size for name in ("net.vkpack", "y", "next", "cache", "trace"))


@pytest.mark.parametrize(("name", "role"), READ_BY_COMPILE.items())
def test_a_compile_overwrites_nothing_that_it_reads(name, role):
    for flags, output in [
        (["-o"], "the pack"),
        (["--tune", "-o"], "the pack"),
        (["--emit=import", "-o"], "the listing"),
        (["--report"], "the report"),
    ]:
        assert f"{output} would overwrite {role}" in refused(*COMPILE, *flags, name)
    Path("net.vkpack").symlink_to(name)
    assert f"the pack would overwrite {role}" in refused(*COMPILE)


@pytest.mark.parametrize("name", ["in/net.onnx", "k.npy", "parent.json", "in/data/unused"])
def test_tuning_overwrites_no_other_input(name):
    if name in ("parent.json", "in/data/unused"):  # or they are refused as no tuning files
        both = json.loads(Path("parent.json").read_text()) | json.loads(Path("t.json").read_text())
        Path(name).write_text(json.dumps(both))
    message = f"the tuning file would overwrite {READ_BY_COMPILE[name]}"
    assert message in refused(*COMPILE[:-1], "--tune", "--tuning", name)
    Path("net.tuning.json").symlink_to(name)
    assert message in refused(*COMPILE[:-1], "--tune")


def test_a_file_is_known_by_any_name():
    for name in spellings("in/data/used"):
        assert f"the pack would overwrite {DATA}" in refused(*COMPILE, "-o", name)


def test_an_input_that_is_a_link_protects_its_file():
    Path("in/data/used").rename("in/blob")
    Path("in/data/used").symlink_to("../blob")
    assert f"{DATA} (in/data/used)" in refused(*COMPILE, "-o", "in/blob")


@pytest.mark.parametrize("exists", [False, True])
def test_two_outputs_may_not_be_one_file(exists):
    if exists:
        Path("out").write_text("precious")
    for name in spellings("out"):
        for arguments, roles in [
            ((*COMPILE, "-o", "out", "--report"), "the report and the pack"),
            ((*RUN, "-o", "out", "-o"), 'output "next" and output "y"'),
            ((*RUN, "-o", "out", "--cache"), 'the cache and output "y"'),
            ((*BENCH, "--trace=out", "--cache"), "the cache and the trace"),
        ]:
            assert f"two outputs would be written to it: {roles}" in refused(*arguments, name)


@pytest.mark.parametrize(("file", "role"), [("p", "the pack"), ("x.npy", 'input "x"')])
def test_a_run_overwrites_nothing_that_it_reads(file, role):
    for name in spellings(file):
        for arguments, output in [
            ((*RUN, "-o"), 'output "y"'),
            ((*RUN, "-o", "y", "-o"), 'output "next"'),
            ((*RUN, "--cache"), "the cache"),
            ((*BENCH, "--cache"), "the cache"),
            ((*BENCH, "--trace"), "the trace"),
        ]:
            assert f"{output} would overwrite {role}" in refused(*arguments, name)


def test_a_picture_is_not_overwritten(tmp_path):
    g = Graph()
    y = g.Relu(g.input(g.normal(1, 3, 4, 4), declared=[1, 3, "h", "w"]))
    pack = compile_model(g.model(y), tmp_path, "--image=x0", f"--image={y}", "--target=portable")
    shutil.copy(PICTURE, "a.png")
    assert 'overwrite input "x0"' in refused("vkpack", "run", pack, "-i", "a.png", "-o", "a.png")


def test_only_its_own_final_value_may_replace_a_state():
    for total in (2, 3):
        works(*RUN, "-o", "next=./h.npy")
        assert np.load("h.npy").tolist() == [total] * 4
    assert 'output "y" would overwrite input "h"' in refused(*RUN, "-o", "y=h.npy")
    shared = "vkpack", "run", "p", "-i", "x=h.npy", "-i", "h=h.npy", "-o", "next=h.npy"
    assert 'output "next" would overwrite input "x"' in refused(*shared)


@pytest.mark.parametrize(
    ("arguments", "file"),
    [
        ((*COMPILE, "-o", "-"), "in/data/used"),
        ((*COMPILE, "-o", "/dev/stdout"), "in/net.onnx"),
        ((*COMPILE, "-o", "-", "--report=h.npy"), "h.npy"),
        ((*BENCH, "--json"), "p"),
    ],
)
def test_standard_output_counts_as_the_file_that_it_is_open_on(arguments, file):
    before = contents()
    with Path(file).open("r+b") as output:
        assert subprocess.run(map(str, arguments), stdout=output).returncode == 1
    assert contents() == before


def test_devices_and_pipes_are_still_outputs():
    works(*COMPILE)
    pack = Path("net.vkpack").read_bytes()
    works(*COMPILE, "-o", os.devnull, "--report", os.devnull)
    assert works(*RUN, "-o", os.devnull, "-o", os.devnull, "--cache", os.devnull).stderr == ""
    assert works(*RUN, "-o", "/dev/stdout", "-o", "/dev/stdout").stdout.count("NUMPY") == 2
    for name in "-", "/dev/stdout":
        assert subprocess.check_output([*COMPILE, "-q", "-o", name]) == pack
        with Path("redirected").open("wb") as output:
            subprocess.check_call([*COMPILE, "-q", "-o", name], stdout=output)
        assert Path("redirected").read_bytes() == pack


def test_a_model_may_come_through_a_pipe(stateful_pack):
    arguments = ["vkmlc", "/dev/stdin", "--state=h=next", "--target=portable", "-o", "-"]
    model = stateful_pack.with_suffix(".onnx").read_bytes()
    assert subprocess.check_output(arguments, input=model) == stateful_pack.read_bytes()


def test_an_output_goes_through_a_link_to_a_new_file():
    Path("link").symlink_to("in/new")
    works(*RUN, "-o", "link")
    assert Path("link").is_symlink() and np.load("in/new").tolist() == [-2] * 4


@pytest.mark.parametrize("name", ["in/net.onnx", "link", "in"])
def test_a_cache_path_that_holds_something_else_is_left_alone(name):
    Path("link").symlink_to("k.npy")
    before = contents()
    assert f"{name} is not a pipeline cache" in works(*RUN, "--cache", name).stderr
    with pytest.warns(UserWarning, match="is not a pipeline cache"):
        vkmlc.InferenceSession("p", cache=name)
    assert contents() == before


def test_python_overwrites_nothing_that_it_reads():
    before = contents()
    with pytest.raises(vkmlc.CompileError, match=f"the pack would overwrite {DATA}"):
        vkmlc.compile("in/net.onnx", "in/data/unused")
    for model in "p", "in/net.onnx":
        with pytest.raises(ValueError, match="the cache would overwrite the model"):
            vkmlc.InferenceSession(model, cache=Path(model).absolute())
    with pytest.warns(UserWarning, match="is not a pipeline cache"):
        vkmlc.InferenceSession("in/net.onnx", cache="in/data/used")
    assert contents() == before


def test_the_pass_runner_keeps_its_input():
    Path("a.mlir").write_text("not IR")
    assert "would overwrite the input" in refused("vkmlc-opt", "a.mlir", "-o", "./a.mlir")
