"""The provider, in the project's own ONNX Runtime."""

import os
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import harness
import numpy as np
import onnx
import onnxruntime as ort
import pytest
from harness import Graph, assert_close, oracle
from onnx import helper
from vkmlc import provider

# Runs a model in a process of its own, with the full library or the thin one.
SCRIPT = """
import sys, numpy, onnxruntime as ort, vkmlc
model, feed, cache, build = sys.argv[1:]
library = vkmlc.provider.get_library_path(thin=build == "thin")
ort.register_execution_provider_library("any", library)
options = vkmlc.provider.add_to(ort.SessionOptions(), cache_dir=cache)
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
options.log_severity_level = 1
numpy.save(feed, ort.InferenceSession(model, options).run(None, dict(numpy.load(feed)))[0])
"""


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "caché"


@pytest.fixture
def options_for(cache):
    def make(entries=(), *, whole=True, **own):
        options = provider.add_to(ort.SessionOptions(), **{"cache_dir": cache} | own)
        options.log_severity_level = 1
        for key, value in {"session.disable_cpu_ep_fallback": int(whole), **dict(entries)}.items():
            options.add_session_config_entry(key, str(value))
        return options

    return make


@pytest.fixture
def load(options_for):
    def make(model, *entries, **options):
        options = options_for(*entries, **options)
        return ort.InferenceSession(model.SerializeToString(), options, enable_fallback=0)

    return make


def layer(seed=0, width=32):
    g = Graph(seed=seed)
    x = g.input(g.normal(3, width), declared=["batch", width])
    return g, g.model(g.Tanh(g.MatMul(x, g.weight(width, width))))


def assert_right(session, model, feeds):
    for got, want in zip(session.run(None, feeds), oracle(model, feeds), strict=True):
        if want.dtype == object:
            assert got.tolist() == want.tolist()
        else:
            assert_close(got, want, "the provider's answer")


def in_another_process(path, feeds, cache, build="full"):
    """The first output, and the log."""
    feed = path.with_name(f"{threading.get_ident()}.npz")
    np.savez(feed, **feeds)
    done = harness.command(sys.executable, "-c", SCRIPT, path, feed, cache, build)
    assert done.returncode == 0, done.stderr[-2000:]
    return np.load(f"{feed}.npy"), done.stderr


def test_each_vulkan_device_is_offered():
    listed = harness.command("vkpack", "devices").stdout
    names = [device.ep_metadata["name"] for device in provider.get_devices()]
    assert names and all(f"{index}: {name}" in listed for index, name in enumerate(names))
    with pytest.raises(ValueError, match="no Vulkan device 99"):
        provider.add_to(ort.SessionOptions(), 99)


def test_tensors_are_matched_by_name_at_any_size(load):
    g = Graph()
    a, b, flags = (g.input(g.normal(2, 4), name=name, declared=["n", 4]) for name in "zam")
    model = g.model(g.Greater(flags, b), g.Sub(b, a), g.ArgMax(a, axis=1), g.Shape(a))
    session = load(model)
    assert session.get_providers()[0] == provider.get_ep_name()
    for rows in 2, 300, 0, 1:
        assert_right(session, model, {name: g.normal(rows, 4) for name in g.feeds})


def test_a_branch_is_taken_whole_or_else_its_bodies_are(load, capfd):
    g = Graph()
    x, weight, flag = g.random(4, 300), g.weight(300), g.input(True)
    whole = ort.__version__ >= "1.27"
    bodies = {
        f"{name}_branch": helper.make_graph(
            [helper.make_node(kind, [x, weight], [name])],
            name,
            [],
            [helper.make_empty_tensor_value_info(name)],
        )
        for name, kind in (("then", "Add"), ("else", "Mul"))
    }
    model = g.model(g.NonZero(g.Relu(g.If(flag, **bodies))))
    session = load(model, whole=whole)
    assert capfd.readouterr().err.count("loaded variant") == (1 if whole else 3)
    for value in True, False:
        assert_right(session, model, g.feeds | {flag: np.array(value)})


def test_a_run_may_override_an_initializer_that_is_an_input(load):
    g = Graph()
    bias = g.weight(400)
    model = g.model(g.Add(g.random(400), bias))
    model.graph.input.append(helper.make_tensor_value_info(bias, 1, [400]))
    session = load(model)
    for feeds in g.feeds, g.feeds | {bias: g.normal(400)}, g.feeds:
        assert_right(session, model, feeds)


def test_strings_are_left_and_what_surrounds_them_is_not(load, capfd):
    g = Graph()
    x = g.Relu(g.random(6))
    text = g.Cast(g.Cast(g.Mul(x, g.scalar(100)), to=7), to=8)
    model = g.model(g.Add(g.Sqrt(g.Cast(text, to=1)), x), text)
    assert_right(load(model, whole=False), model, g.feeds)
    log = capfd.readouterr().err
    left = "".join(line for line in log.splitlines() if "left to ONNX Runtime" in line)
    assert '"Cast_3"' in left and "STRING" in left and "Sqrt" not in left and "Relu" not in left
    assert log.count("loaded variant") == 2

    load(model, whole=False)
    log = capfd.readouterr().err
    assert "compiling" not in log and '"Cast_3"' in log
    with pytest.raises(Exception, match="fallback to CPU EP has been explicitly disabled"):
        load(model)


def test_an_operator_that_only_the_host_knows_is_left(load, capfd):
    g = Graph()
    keys = g.Abs(g.input([1, -2, 3], np.int32))
    model = g.model(g.BitwiseNot(g.MurmurHash3(keys, domain="com.microsoft", positive=0)))
    assert_right(load(model, whole=False), model, g.feeds)
    log = capfd.readouterr().err
    assert 'left to ONNX Runtime: "MurmurHash3_1"' in log and log.count("loaded variant") == 2


def test_a_pack_that_the_device_cannot_run_goes_back(load, capfd):
    g, model = layer()
    assert_right(load(model, whole=False, target="portable", variant="apple"), model, g.feeds)
    assert "left to ONNX Runtime" in capfd.readouterr().err


def test_options_reach_the_compiler(load, capfd):
    g, model = layer()
    session = load(model, target="portable", dims="batch=1..4")
    assert 'loaded variant "portable"' in capfd.readouterr().err
    with pytest.raises(Exception, match="batch"):
        session.run(None, {"x0": g.normal(5, 32)})
    assert_right(session, model, g.feeds)
    [got], [want] = load(model, precision="fp16").run(None, g.feeds), oracle(model, g.feeds)
    assert 1e-6 < abs(got - want).max() < 1e-2


def test_tuning_fills_its_file(load, tmp_path):
    g, model = layer()
    file = tmp_path / "tuning.json"
    assert_right(load(model, tuning=file, tune_budget=1, dims="batch=3"), model, g.feeds)
    assert file.stat().st_size > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precison": "fp16"}, 'no option "precison"'),
        ({"precision": "fp12"}, "fp12"),
        ({"target": "abacus"}, "abacus"),
        ({"dims": "batch"}, "NAME="),
        ({"cache_megabytes": "1e3"}, "whole number"),
        ({"tune_budget": 5}, "needs a file"),
    ],
)
def test_a_bad_option_is_an_error(load, options, message):
    with pytest.raises(Exception, match=message):
        load(layer()[1], whole=False, **options)


def test_processes_share_the_cache(tmp_path, cache):
    g, model = layer()
    onnx.save(model, path := tmp_path / "model.onnx")
    with ThreadPoolExecutor() as pool:
        runs = [*pool.map(lambda _: in_another_process(path, g.feeds, cache), range(3))]
    runs.append(in_another_process(path, g.feeds, cache))
    for got, _ in runs:
        assert_close(got, oracle(model, g.feeds)[0], "the answer")
    assert any("compiling" in log for _, log in runs[:3]) and "compiling" not in runs[3][1]
    assert "cached pipelines" in runs[3][1]
    assert sorted(file.suffix for file in cache.iterdir()) == [".pipelines", ".vkpack"]


def test_the_cache_tells_weights_and_options_apart_and_mends_damage(load, cache, capfd):
    def compiles(seed, **options):
        g, model = layer(seed)
        assert_right(load(model, **options), model, g.feeds)
        return "compiling" in capfd.readouterr().err

    assert compiles(0) and compiles(1) and compiles(0, target="portable") and not compiles(0)
    for file in cache.iterdir():
        data = bytearray(file.read_bytes())
        data[-9] ^= 1
        file.write_bytes(data)
    assert compiles(0) and not compiles(0)
    assert compiles(0, cache_megabytes=0)
    (cache / "file").touch()
    assert compiles(0, cache_dir=cache / "file/folder")


def test_the_cache_drops_what_was_used_longest_ago(load, cache, capfd):
    cache.mkdir()
    (cache / "mine.vkpack").write_bytes(bytes(2 << 20))
    os.utime(cache / "mine.vkpack", (0, 0))
    for seed in 0, 1, 0, 2, 0, 1:  # two of these fit
        load(layer(seed, 320)[1], cache_megabytes=1, target="portable")
        assert sum(file.stat().st_size for file in cache.iterdir()) <= 3 << 20
    assert capfd.readouterr().err.count("compiling") == 4 and (cache / "mine.vkpack").exists()


@pytest.mark.parametrize("embeds", [True, False])
def test_the_thin_library_runs_a_compiled_model(options_for, tmp_path, cache, embeds):
    g, model = layer()
    (tmp_path / "made").mkdir()
    compiler = ort.ModelCompiler(options_for(), model.SerializeToString(), embeds)
    compiler.compile_to_file(str(tmp_path / "made/modèle.onnx"))
    path = shutil.move(tmp_path / "made", tmp_path / "shipped") / "modèle.onnx"
    compiled = onnx.load(path).graph
    assert [node.op_type for node in compiled.node] == ["EPContext"] and not compiled.initializer
    assert len(list(path.parent.glob("*.vkpack"))) == (not embeds)
    got, _ = in_another_process(path, g.feeds, cache, "thin")
    assert_close(got, oracle(model, g.feeds)[0], "the answer")
    needed = harness.command("patchelf", "--print-needed", provider.get_library_path(thin=True))
    assert "libc.so" in needed.stdout and "vkmlc" not in needed.stdout


@pytest.mark.parametrize(
    ("embeds", "held", "message"),
    [(0, "../other.vkpack", "model's folder"), (0, "absent", "cannot read"), (1, "noise", "pack")],
)
def test_a_bad_context_is_an_error(options_for, tmp_path, embeds, held, message):
    g = Graph()
    settings = {"source": provider.get_ep_name(), "embed_mode": embeds, "ep_cache_context": held}
    y = g.EPContext(g.random(2), domain="com.microsoft", **settings)
    model = g.model(y)
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info(y, 1, [2]))
    onnx.save(model, tmp_path / "model.onnx")
    with pytest.raises(Exception, match=message):
        ort.InferenceSession(tmp_path / "model.onnx", options_for(), enable_fallback=0)


def test_tensors_stay_on_the_device_between_runs(load):
    g, model = layer()
    session, name = load(model), model.graph.output[0].name
    memory = provider.get_devices()[0].memory_info(ort.OrtDeviceMemoryType.DEFAULT)
    value, want = ort.OrtValue.ortvalue_from_numpy(g.feeds["x0"]), g.feeds["x0"]
    for _ in range(3):
        binding = session.io_binding()
        binding.bind_ortvalue_input("x0", value)
        place = "gpu", memory.device_id, memory.device_vendor_id
        result = ort.OrtValue.ortvalue_from_shape_and_type([3, 32], np.float32, *place)
        binding.bind_ortvalue_output(name, result)
        session.run_with_iobinding(binding)
        [value], [want] = binding.get_outputs(), oracle(model, {"x0": want})
        assert value.device_name() != "cpu"
    assert_close(binding.copy_outputs_to_cpu()[0], want, "the third answer")


def test_concurrent_runs_get_their_own_answers(load):
    g, model = layer()
    session, feeds = load(model), [{"x0": g.normal(1 + i % 7, 32)} for i in range(200)]
    with ThreadPoolExecutor(4) as pool:
        answers = [*pool.map(lambda feed: session.run(None, feed)[0], feeds)]
    [want] = oracle(model, {"x0": np.concatenate([feed["x0"] for feed in feeds])})
    assert_close(np.concatenate(answers), want, "the answers")


def test_a_run_that_would_take_days_is_cancelled(load):
    g = Graph()
    ports = [("i", 7, []), ("on", 9, []), ("v", 1, [8]), ("still", 9, []), ("w", 1, [8])]
    ports = [helper.make_tensor_value_info(*port) for port in ports]
    nodes = [helper.make_node("Identity", ["on"], ["still"]), helper.make_node("Tanh", ["v"], "w")]
    body = helper.make_graph(nodes, "body", ports[:3], ports[3:])
    model = g.model(g.Loop(g.input(3, np.int64), "", g.random(8), body=body))
    session, run = load(model), ort.RunOptions()
    threading.Timer(0.3, lambda: setattr(run, "terminate", True)).start()
    with pytest.raises(Exception, match="cancelled"):
        session.run(None, g.feeds | {"x0": np.array(2**31 - 1)}, run)
    assert_right(session, model, g.feeds)
