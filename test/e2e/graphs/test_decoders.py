"""What language models need: tied tables, the next token, and caches behind a branch."""

import numpy as np
import pytest
from harness import Graph, assert_close, command, compile_model, inspect, oracle, refusal, run_pack
from onnx import helper, numpy_helper
from vkmlc import InferenceSession

CONTRIB = "com.microsoft"


def token_ids(g, vocabulary, batch=2, length=5):
    return g.input(g.rng.integers(0, vocabulary, (batch, length)), declared=["batch", "length"])


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("form", ["copy", "Transpose"])
def test_a_tied_table_is_stored_once(check, form, dtype):
    g = Graph()
    table = g.normal(1000, 96, scale=0.2).astype(dtype)
    stored = g.const(table)
    head = g.const(table.T) if form == "copy" else g.Transpose(stored)
    logits = g.MatMul(g.Tanh(g.Gather(stored, token_ids(g, 1000))), head)
    error = 1e-2 if dtype == np.float16 else 1e-4
    described = inspect(check(g, logits, rtol=error, atol=error))
    assert described["weight_bytes"] < 1.1 * table.nbytes
    assert all(each["model_bytes"] < 1.1 * table.nbytes for each in described["variants"])


def test_a_table_that_is_a_reshape_of_4_bit_weights_is_stored_once(check):
    g = Graph()
    codes = g.const(g.rng.integers(0, 256, (1000, 3, 16)), np.uint8)
    scales = g.const(g.rng.uniform(0.01, 0.1, (1000, 3)), np.float32)
    blocks = {"bits": 4, "block_size": 32, "domain": CONTRIB}
    table = g.Reshape(codes, g.ints(1000, 48))
    rows = g.GatherBlockQuantized(table, token_ids(g, 1000), scales, **blocks)
    pack = check(g, g.MatMulNBits(rows, codes, scales, K=96, N=1000, **blocks))
    assert inspect(pack)["weight_bytes"] < 1.1 * 1000 * (48 + 3 * 4)


@pytest.mark.full
def test_a_tied_table_may_exceed_a_binding(check):
    g = Graph()
    table = g.normal(140_000, 256, scale=0.1)
    rows = g.Gather(g.const(table), g.input([[0, 139_999, 70_001]]))
    assert inspect(check(g, g.MatMul(rows, g.const(table.T))))["weight_bytes"] < 1.1 * table.nbytes


def decoder(opset=19, length=5):
    g = Graph(opset)
    rows = g.Gather(g.weight(50, 16), token_ids(g, 50, length=length))
    return g, g.model(g.Add(g.MatMul(rows, g.weight(16, 3000)), g.weight(3000)))


@pytest.mark.parametrize(("opset", "length"), [(9, 1), (19, 5)])
def test_the_next_token_is_that_of_the_last_position(tmp_path, variants, opset, length):
    g, model = decoder(opset, length)
    last = oracle(model, g.feeds)[0][:, -1:]
    for form, name, want in [
        ("logits", model.graph.output[0].name, last),
        ("greedy", "next_token", last.argmax(2)),
    ]:
        pack = compile_model(model, tmp_path, "--next-token", form)
        assert [each["name"] for each in inspect(pack)["outputs"]] == [name]
        for variant in variants:
            assert_close(run_pack(pack, g.feeds.values(), 1, "--variant", variant)[0], want, form)


@pytest.mark.parametrize(("start", "end"), [(-1, 99), (2, 3), (1, -1)])
def test_a_sliced_projection_is_right_at_lengths_that_leave_it_empty(check_sizes, start, end):
    def build(length):
        g = Graph()
        weights, bias = g.weight(200, 24), g.weight(24)
        x = g.input(g.normal(2, length, 200), declared=[2, "length", 200])
        y = g.Relu(g.Add(g.MatMul(x, weights), bias))
        return g, [g.Slice(y, g.ints(start), g.ints(end), g.ints(1))]

    check_sizes(build, (6,), (3,), (2,), (1,), (0,))


def test_no_logits_are_computed_for_earlier_positions(tmp_path):
    ranges = "--dim=batch=1", "--dim=length=1..512"
    pack = compile_model(decoder()[1], tmp_path, "--next-token=greedy", *ranges)
    assert all(each["arena_bytes"] < 8 * 3000 * 4 for each in inspect(pack)["variants"])


def chances(logits, temperature, top_k, top_p):
    order = np.argsort(-logits)[: top_k or None]
    weights = np.exp((logits[order] - logits.max()) / max(temperature, 1e-9))
    weights[1:] *= np.cumsum(weights)[:-1] < top_p * weights.sum()
    result = np.zeros(logits.size)
    result[order] = weights / weights.sum()
    return result


@pytest.mark.parametrize("top_k", [0, 5, 50])
def test_samples_follow_temperature_top_k_and_top_p(tmp_path, variants, top_k):
    g, count = Graph(), 4000
    logits = g.normal(12)
    logits[3] = -np.inf
    x = g.input(np.tile(np.stack([-np.abs(logits), logits]), (count, 1, 1)))
    pack = compile_model(
        g.model(g.Identity(x)), tmp_path, "--next-token=sample", f"--top-k={top_k}"
    )
    for variant in variants:
        session = InferenceSession(pack, variant=variant)

        def draw(temperature, top_p, session=session):
            settings = {"temperature": np.float32(temperature), "top_p": np.float32(top_p)}
            return session.run(None, g.feeds | settings)[0].ravel()

        for temperature, top_p in (1, 1), (0.5, 0.9), (3, 0.5), (0, 1), (1e-30, 1), (1, 0):
            want = chances(logits.astype(np.float64), temperature, top_k, top_p)
            shares = np.bincount(draw(temperature, top_p), minlength=12) / count
            assert np.all(abs(shares - want) <= 5 * np.sqrt(want * (1 - want) / count) + 1e-9)
        assert np.any(draw(1, 1) != draw(1, 1))


def test_a_next_token_that_cannot_be_picked_is_explained(tmp_path):
    g = Graph()
    flat = g.model(g.Neg(g.random(2, 7)))
    for form in "logits", "greedy", "sample":
        assert "next_token" in refusal(flat, tmp_path, "--next-token", form)
    flat.graph.output[0].type.CopyFrom(flat.graph.input[0].type)
    assert "[batch, position, token]" in refusal(flat, tmp_path, "--next-token=greedy")
    g = Graph()
    warm = g.model(g.Div(g.random(1, 2, 7), g.input(1, np.float32, "temperature")))
    assert 'the name "temperature"' in refusal(warm, tmp_path, "--next-token=sample")
    done = command("vkmlc", tmp_path / "model.onnx", "--top-k=5", "--next-token=greedy")
    assert done.returncode == 2 and "--next-token sample" in done.stderr


def merged_decoder(placeholder):
    """The first run projects its input into the cache. Later ones read the cache and give none."""

    def branch(*nodes):
        outputs = [helper.make_empty_tensor_value_info(node.output[0]) for node in nodes]
        return helper.make_graph(nodes, "branch", [], outputs)

    g = Graph()
    x = g.input(g.normal(2, 3), name="x", declared=["batch", 3])
    g.input(np.zeros((2, 0), np.float32), name="past", declared=["batch", "length"])
    nothing = numpy_helper.from_array(np.zeros(placeholder, np.float32))
    later = branch(
        helper.make_node("ReduceSum", ["past"], ["sum"]),
        helper.make_node("Constant", [], ["nothing"], value=nothing),
    )
    first = branch(
        helper.make_node("ReduceMax", [x], ["max"]), helper.make_node("Neg", [x], ["new"])
    )
    y, present = g.If(
        g.input([False], name="cached"), then_branch=later, else_branch=first, outputs=2
    )
    return g.model(y, present), f"--state=past={present}", g.feeds[x]


@pytest.mark.parametrize(("placeholder", "is_kept"), [((0, 1), True), ((2, 0), False)])
def test_a_branch_that_gives_an_empty_batch_keeps_the_cache(tmp_path, placeholder, is_kept):
    model, flag, x = merged_decoder(placeholder)
    session = InferenceSession(compile_model(model, tmp_path, flag))
    runs = [session.run(None, {"x": x, "cached": [n > 0]})[0].item() for n in range(3)]
    np.testing.assert_allclose(runs, [x.max(), -x.sum(), -x.sum() * is_kept], 1e-5)
