"""vkmlc --tune, and through it every kind of schedule against the reference evaluator."""

import json
import re

import numpy as np
import onnx
import pytest
from harness import Graph, assert_close, command, compile_model, oracle, refusal, run_pack


def tune(model, folder, *flags, variant=None, seconds=1000):
    """The notes and the tuning file."""
    onnx.save(model, folder / "model.onnx")
    flags = "--tune", "--tune-budget", seconds, *flags
    env = {"VKPACK_VARIANT": variant} if variant else {}
    done = command("vkmlc", "model.onnx", *flags, cwd=folder, env=env, timeout=1200)
    assert done.returncode == 0, done.stderr
    return done.stderr, json.loads((folder / "model.tuning.json").read_text())


def awkward_model():
    """No size fills a tile, and each kernel is small enough for the evaluator."""
    g = Graph(opset=23)
    x = g.Conv(g.random(1, 6, 13, 11), g.weight(38, 6, 3, 3), g.weight(38), pads=[1, 2, 1, 0])
    depthwise = g.Conv(g.Relu(x), g.weight(38, 1, 3, 3), group=38, pads=[1] * 4, strides=[2, 1])
    thin = g.MatMul(g.random(19, 531), g.weight(531, 45))
    wide = g.Tanh(g.MatMul(g.random(2, 123, 67), g.weight(67, 125)))
    weights = g.const(g.rng.integers(-128, 128, (275, 53)), np.int8)
    whole = g.MatMulInteger(g.input(np.ones((37, 275)), np.uint8), weights, g.const(3, np.uint8))
    attention = g.Attention(g.random(1, 2, 35, 12), g.random(1, 2, 71, 12), g.random(1, 2, 71, 10))
    rows, sums = g.Softmax(g.random(3, 1031)), g.ReduceSum(g.random(37, 43), g.ints(1))
    return g.model(depthwise, thin, wide, whole, attention, rows, sums)


REGISTERS = [r"registers .* split=1 ", r"registers .* split=(?!1 )"]
SHARED = [r"shared .*\d each=.* split=1", r"shared .* prefetch", r"shared .* split=[248]"]
KINDS = {
    ("cpu", "fp32"): REGISTERS,
    ("portable", "fp16"): REGISTERS + SHARED,
    ("desktop", "fp32"): [*REGISTERS, *SHARED, r"shared .* int8", r"split=(\d+) group=\1$"],
    ("desktop-coopmat", "fp16"): [r"matrices tile=\w+$", "matrices .* prefetch", "matrices att"],
    ("mali", "fp32"): REGISTERS + SHARED,
}


@pytest.mark.parametrize(
    ("variant", "precision"),
    KINDS,
)
@pytest.mark.full
def test_every_candidate_agrees_with_the_evaluator(tmp_path, all_variants, variant, precision):
    if variant in ("cpu", "desktop") and variant not in all_variants:
        pytest.skip("the device cannot run this variant")
    flags = "--target", variant.removesuffix("-coopmat"), "--precision", precision
    notes, file = tune(awkward_model(), tmp_path, *flags, variant=variant)
    assert ", 0 left" in notes and len(notes.splitlines()) == 1, notes
    tried = [schedule for kernel in file["kernels"] for schedule in kernel["milliseconds"]]
    for kind in KINDS[variant, precision]:
        assert any(re.search(kind, schedule) for schedule in tried), (kind, tried)


def small_model():
    g = Graph()
    x = g.input(g.normal(21, 40), declared=["rows", 40])
    return g, g.model(g.Relu(g.MatMul(x, g.weight(40, 24))))


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    return folder, tune(small_model()[1], folder, "--target", "native")[1]


def test_a_later_compile_gives_the_same_pack_without_the_device(tuned, tmp_path):
    folder, _ = tuned
    flags = "--target", "native", "--tuning", folder / "model.tuning.json"
    no_driver = {"VK_DRIVER_FILES": str(tmp_path / "none.json"), "VK_ADD_DRIVER_FILES": ""}
    done = command("vkmlc", folder / "model.onnx", *flags, cwd=tmp_path, env=no_driver)
    assert done.returncode == 0 and 'schedules of variant "native"' in done.stderr, done.stderr
    assert (tmp_path / "model.vkpack").read_bytes() == (folder / "model.vkpack").read_bytes()


def test_the_file_decides_the_schedule_however_it_was_saved(tuned, tmp_path):
    g, model = small_model()
    file, packs = json.loads(json.dumps(tuned[1])), []
    for position, encoding in ((0, "utf-8"), (-1, "utf-8-sig")):
        for kernel in file["kernels"]:
            kernel["schedule"] = list(kernel["milliseconds"])[position]
        (tmp_path / "t.json").write_text(json.dumps(file, indent=1), encoding, newline="\r\n")
        pack = compile_model(model, tmp_path, "--target", "native", "--tuning", tmp_path / "t.json")
        assert_close(run_pack(pack, g.feeds.values(), 1)[0], oracle(model, g.feeds)[0], encoding)
        packs.append(pack.read_bytes())
    assert packs[0] != packs[1]


def test_a_schedule_that_is_no_candidate_is_not_used(tuned, tmp_path):
    kernels = [{**kernel, "schedule": "shared tile=9x9x9"} for kernel in tuned[1]["kernels"]]
    (tmp_path / "t.json").write_text(json.dumps({**tuned[1], "kernels": kernels}))
    flags = "--target", "native", "--tuning", "t.json"
    done = command("vkmlc", tuned[0] / "model.onnx", *flags, cwd=tmp_path)
    assert done.returncode == 0 and "has nothing for this model" in done.stderr


def test_entries_outlast_a_change_of_layout_but_not_of_the_computation(tmp_path):
    _, file = tune(small_model()[1], tmp_path, "--target", "portable", seconds=3)

    def count_used(model, *flags):
        onnx.save(model, tmp_path / "other.onnx")
        done = command("vkmlc", "other.onnx", "--tuning=model.tuning.json", *flags, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return sum(map(int, re.findall(r"gives (\d+) of", done.stderr)))

    # Without its own layouts' hash, an entry is known only by the computation.
    kernels = [{**kernel, "laid_out": str(n)} for n, kernel in enumerate(file["kernels"])]
    (tmp_path / "model.tuning.json").write_text(json.dumps({**file, "kernels": kernels}))
    assert count_used(small_model()[1], "--target=portable") == len(kernels) > 0
    assert (
        count_used(small_model()[1], "--target=portable", "--precision=fp16", "--dim=rows=3") == 0
    )
    other = small_model()[1]
    other.graph.node[-1].op_type = "Tanh"
    assert count_used(other, "--target=portable") == 0


def test_tuning_goes_on_where_it_stopped(tuned, tmp_path):
    notes, file = tune(small_model()[1], tmp_path, "--target", "native", seconds=0)
    assert "0 schedules tried" in notes and ", 0 left" not in notes and file["kernels"] == []
    (tmp_path / "model.tuning.json").write_text(json.dumps(tuned[1]))
    notes, file = tune(small_model()[1], tmp_path, "--target", "native")
    assert "0 schedules tried, 0 left" in notes and file == tuned[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"", "cannot read the tuning file"),
        (b'{"profiles": {}}', "vkmlc_tuning_format"),
        (b'{"vkmlc_tuning_format": 3}', "has format 3"),
        (b'{"vkmlc_tuning_format": 1, "kernels": [{"variant": 1}]}', "cannot read the tuning file"),
    ],
)
def test_other_files_are_refused_and_left_alone(tmp_path, text, cause):
    (tmp_path / "t.json").write_bytes(text)
    assert cause in refusal(small_model()[1], tmp_path, "--tune", "--tuning", tmp_path / "t.json")
    assert (tmp_path / "t.json").read_bytes() == text


def test_tuning_without_a_device_is_refused(tmp_path):
    onnx.save(small_model()[1], tmp_path / "model.onnx")
    done = command("vkmlc", "model.onnx", "--tune", cwd=tmp_path, env={"VKPACK_DEVICE": "absent"})
    assert done.returncode == 1 and "absent" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]
