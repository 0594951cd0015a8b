"""The Python package, beside ONNX Runtime's."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
import vkmlc
import vkmlc.backend
from harness import Graph, assert_close, oracle


@pytest.fixture(scope="module")
def model():
    g = Graph()
    x = g.input(g.normal(2, 5), name="x", declared=["batch", 5])
    y = g.MatMul(g.Add(x, g.input(1, np.float32, name="bias")), g.weight(5, 3))
    return g.model(y, g.ArgMax(y, axis=1), g.Greater(y, g.scalar(0)))


@pytest.fixture(scope="module")
def session(model):
    return vkmlc.InferenceSession(model, providers=["CPUExecutionProvider"])


def feeds(batch):
    return {"x": Graph(seed=batch).normal(batch, 5), "bias": np.array(0.5, np.float32)}


def test_inputs_and_outputs_are_described_as_onnx_runtime_does(model, session):
    def describe(engine):
        return [(a.name, a.type, a.shape) for a in engine.get_inputs() + engine.get_outputs()]

    assert describe(session) == describe(onnxruntime.InferenceSession(model.SerializeToString()))


def test_results_outlive_later_runs(model, session):
    results = {batch: session.run(None, feeds(batch)) for batch in (4, 0, 300, 1)}
    for batch, outputs in results.items():
        for got, want in zip(outputs, oracle(model, feeds(batch)), strict=True):
            assert_close(got, want, f"batch {batch}")
            assert got.flags.writeable


def test_outputs_come_in_the_order_asked_for(session):
    names, every = [a.name for a in session.get_outputs()], session.run([], feeds(2))
    for got, number in zip(session.run([names[2], names[0]], feeds(2)), (2, 0), strict=True):
        np.testing.assert_array_equal(got, every[number])


@pytest.mark.parametrize(
    "saved",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        lambda x: x.astype(">f4"),
        lambda x: x.repeat(2, 1)[:, ::2],
    ],
)
def test_any_layout_of_an_input_gives_the_same(session, saved):
    plain = feeds(3)
    got = session.run(None, {**plain, "x": saved(plain["x"])})
    np.testing.assert_array_equal(got[0], session.run(None, plain)[0])


def test_mistakes_name_their_cause(session, tmp_path):
    with pytest.raises(ValueError, match='"x" takes float32, not float64'):
        session.run(None, {**feeds(1), "x": np.zeros((1, 5))})
    with pytest.raises(ValueError, match=r"takes \['x', 'bias'\], not \['x'\]"):
        session.run(None, {"x": feeds(1)["x"]})
    with pytest.raises(ValueError, match='not "y"'):
        session.run(["y"], feeds(1))
    with pytest.raises(vkmlc.RunError, match='"x"'):
        session.run(None, {**feeds(1), "x": np.zeros((1, 6), np.float32)})
    with pytest.raises(vkmlc.CompileError, match="error: "):
        vkmlc.compile(b"not a model")
    with pytest.raises(TypeError, match="unknown options: precison"):
        vkmlc.compile(b"", precison="fp16")
    with pytest.raises(FileNotFoundError):
        vkmlc.InferenceSession(tmp_path / "missing.onnx")


def test_options_reach_the_compiler_and_packs_load_from_files_and_bytes(model, tmp_path):
    onnx.save(model, tmp_path / "m.onnx")
    options = {"target": "portable", "dims": {"batch": 2}, "constants": {"bias": np.float32(0.5)}}
    path = vkmlc.compile(tmp_path / "m.onnx", tmp_path / "m ü.pack", **options)
    assert vkmlc.compile(tmp_path / "m.onnx", **options) == path.read_bytes()
    for source in path, str(path), path.read_bytes():
        session = vkmlc.InferenceSession(source)
        assert (session.variant, [a.shape for a in session.get_inputs()]) == ("portable", [[2, 5]])
        assert_close(session.run(None, {"x": feeds(2)["x"]})[0], oracle(model, feeds(2))[0], "y")


def test_states_stay_on_the_device_until_they_are_reset():
    g = Graph()
    total = g.Add(g.input([0], "f", name="sum"), g.input([0], "f", name="x"))
    session = vkmlc.InferenceSession(g.model(total, g.Neg(total)), states={"sum": total})
    assert [session.run(None, {"x": [2]})[0].item() for _ in range(2)] == [-2, -4]
    session.reset_states()
    assert session.run(None, {"x": [3]})[0].item() == -3
    with pytest.raises(vkmlc.RunError, match="no state of the model grows"):
        session.truncate_states(0)


def test_a_full_cache_is_cut_saved_and_restored(tmp_path):
    g = Graph()
    past = g.input(np.zeros((2, 0)), "f", name="past", declared=[2, "n"])
    present = g.Concat(past, g.input([[0], [0]], "f", name="x"), axis=1)
    model = g.model(present, g.ReduceSum(present, g.ints(1), keepdims=0))
    pack = vkmlc.compile(model, states={"past": present}, dims={"n": (0, 2)})
    session, other = vkmlc.InferenceSession(pack), vkmlc.InferenceSession(pack)

    def step(value, on=session):
        return on.run(None, {"x": [[value], [-value]]})[0].tolist()

    assert [step(value) for value in (1, 2, 4)] == [[1, -1], [3, -3], [7, -7]]
    with pytest.raises(vkmlc.RunError, match="n must be at most 2"):
        step(8)
    with pytest.raises(vkmlc.RunError, match='"past" has 3 steps, so it cannot be cut to 4'):
        session.truncate_states(4)
    session.truncate_states(1)
    assert step(16) == [17, -17]
    assert session.get_states()["past"].tolist() == [[1, 16], [-1, -16]]

    np.savez(tmp_path / "cache.npz", **session.get_states())
    other.set_states(np.load(tmp_path / "cache.npz"))
    assert step(32, other) == step(32) == [49, -49]
    with pytest.raises(vkmlc.RunError):
        other.set_states({"past": np.zeros((3, 1), "f")})
    assert step(1, other) == [1, -1]


@pytest.mark.parametrize("kind", ["bfloat16", "float8_e5m2", "int4"])
def test_types_that_numpy_lacks(kind):
    g, x = Graph(opset=21), np.array([[1, -2, 3]], getattr(ml_dtypes, kind))
    [got] = vkmlc.InferenceSession(g.model(g.Transpose(g.input(x)))).run(None, g.feeds)
    assert got.dtype == x.dtype and got.astype("f").tolist() == [[1], [-2], [3]]


def test_threads_share_a_session(model, session):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda batch: session.run(None, feeds(batch))[0], range(40)))
    for batch, got in enumerate(results):
        assert_close(got, oracle(model, feeds(batch))[0], f"batch {batch}")


def test_other_threads_go_on_during_a_run():
    g = Graph()
    x = g.random(512, 512)
    session = vkmlc.InferenceSession(g.model(g.MatMul(x, x)))
    woken, events = threading.Event(), []
    thread = threading.Thread(target=lambda: (woken.wait(), events.append("other")))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Only giving up the GIL lets the other thread in.
    try:
        thread.start()
        woken.set()
        for _ in range(20):
            session.run(None, g.feeds)
        events.append("runs")
    finally:
        sys.setswitchinterval(interval)
        thread.join()
    assert events == ["other", "runs"]


def test_backend_runs_models_and_nodes(model):
    outputs = vkmlc.backend.run_model(model, list(feeds(2).values()))
    assert_close(outputs[model.graph.output[0].name], oracle(model, feeds(2))[0], "y")
    node = onnx.helper.make_node("Neg", ["a"], ["b"])
    assert vkmlc.backend.run_node(node, [np.int32([4])])["b"].tolist() == [-4]


def test_backend_compiles_for_each_value_of_an_input_that_must_be_constant():
    g = Graph()
    x = g.random(2, 3)
    prepared = vkmlc.backend.prepare(g.model(g.CumSum(x, g.input(0, np.int64))))
    for axis in 0, 1, 1:
        assert_close(prepared.run([g.feeds[x], np.int64(axis)])[0], g.feeds[x].cumsum(axis), "sum")
