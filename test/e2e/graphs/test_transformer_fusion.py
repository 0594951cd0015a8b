"""Attention and norms as single kernels, and the lookalikes that must stay right."""

import numpy as np
import pytest
from harness import Graph, assert_close, command, compile_model, inspect, oracle, refusal
from onnx import helper

pytestmark = pytest.mark.second_driver


def count_dispatches(pack):
    return inspect(pack)["variants"][0]["dispatches"]


def heads(g, length, width, count=3):
    return g.input(g.normal(2, count, length, width))


def attend(g, q, k, v, mask=None, axis=-1, guarded=False):
    """As both of PyTorch's exporters spell it. Returns the result, the scores and the weights."""
    root = g.scalar(0.5)
    scores = g.MatMul(g.Mul(q, root), g.Mul(g.Transpose(k, perm=[0, 1, 3, 2]), root))
    if mask:
        scores = g.Add(scores, g.Where(mask, g.scalar(0), g.scalar(-np.inf)))
    weights = g.Softmax(scores, axis=axis)
    if guarded:
        weights = g.Where(g.IsNaN(weights), g.scalar(0), weights)
    return g.MatMul(weights, v), scores, weights


@pytest.mark.parametrize(
    ("queries", "keys", "depth", "width"),
    [
        (33, 33, 32, 32),
        (1, 64, 64, 64),
        (1, 300, 60, 64),
        (2, 7, 5, 3),
        (130, 19, 8, 100),
        (9, 40, 160, 1),
    ],
)
def test_attention_is_one_kernel(check, queries, keys, depth, width):
    g = Graph()
    result, *_ = attend(g, heads(g, queries, depth), heads(g, keys, depth), heads(g, keys, width))
    assert count_dispatches(check(g, result, atol=1e-4)) == 1


@pytest.mark.parametrize("guarded", [True, False])
def test_a_row_with_every_key_masked_is_zeros_only_under_the_guard(check, guarded):
    g = Graph()
    allowed = g.rng.random((2, 1, 12, 40)) < 0.5
    allowed[0, 0, 3] = allowed[1, 0, :, :24] = False
    q, k, v = heads(g, 12, 8), heads(g, 40, 8), heads(g, 40, 8)
    result, *_ = attend(g, q, k, v, g.input(allowed), guarded=guarded)
    check(g, result)


def test_scores_far_apart_do_not_overflow(check):
    g = Graph()
    ramp = np.linspace(-40, 40, 50, dtype=np.float32)[:, None]
    k = g.input(g.normal(2, 3, 50, 16) * ramp)
    check(g, attend(g, heads(g, 9, 16), k, heads(g, 50, 16))[0], atol=2e-4)


@pytest.mark.parametrize("change", ["axis", "scores read", "weights read", "weights transposed"])
def test_lookalikes_of_attention_stay_right(check, change):
    g = Graph()
    q, k, v = (heads(g, 8, 8, count=8) for _ in range(3))
    result, scores, weights = attend(g, q, k, v, axis=-2 if change == "axis" else -1, guarded=True)
    if change == "weights transposed":
        result = g.MatMul(g.Transpose(weights, perm=[0, 1, 3, 2]), v)
    others = {"scores read": [g.Relu(scores)], "weights read": [weights]}.get(change, [])
    assert count_dispatches(check(g, result, *others)) > 1


def decoder_layer(past, length):
    """Rotary embeddings, grouped queries and a causal mask, as Llama is exported."""
    g = Graph()
    x = g.input(g.normal(1, length, 32), name="x", declared=[1, "length", 32])
    angles = g.input(g.normal(length, 4), name="angles", declared=["length", 4])
    angles = g.Concat(angles, angles, axis=-1)
    cos, sin = g.Cos(angles), g.Sin(angles)

    def project(count):
        y = g.Reshape(g.MatMul(x, g.weight(32, 8 * count)), g.ints(1, -1, count, 8))
        return g.Transpose(y, perm=[0, 2, 1, 3])

    def rotate(y):
        low, high = g.Split(y, axis=-1, num_outputs=2, outputs=2)
        return g.Add(g.Mul(y, cos), g.Mul(g.Concat(g.Neg(high), low, axis=-1), sin))

    def remember(name, y):
        earlier = g.input(g.normal(1, 2, past, 8), name=name, declared=[1, 2, "past", 8])
        return g.Concat(earlier, y, axis=2)

    def repeat(y):
        return g.Reshape(
            g.Expand(g.Unsqueeze(y, g.ints(2)), g.ints(1, 1, 2, 1, 1)), g.ints(1, 4, -1, 8)
        )

    q, k, v = rotate(project(4)), remember("k", rotate(project(2))), remember("v", project(2))
    total, start = (g.Squeeze(g.Shape(y, start=2, end=3)) for y in (k, "k"))
    zero, one = g.const(0, np.int64), g.const(1, np.int64)
    causal = g.LessOrEqual(
        g.Range(zero, total, one), g.Unsqueeze(g.Range(start, total, one), g.ints(1))
    )
    result, *_ = attend(g, q, repeat(k), repeat(v), causal, guarded=True)
    return g, [result, k, v]


def test_a_decoder_layer_stores_no_scores_no_mask_and_no_rotated_queries(check_sizes, tmp_path):
    pack = check_sizes(decoder_layer, (0, 11), (11, 1), (40, 3), atol=1e-4)
    # Cosines, sines, one product, two copies of the past, two appends, and attention.
    assert count_dispatches(pack) <= 8
    g, outputs = decoder_layer(0, 1)

    def arena_bytes(length):
        flags = ["--dim", f"length=1..{length}", "--dim", f"past=0..{length}"]
        return inspect(compile_model(g.model(*outputs), tmp_path, *flags))["variants"][0][
            "arena_bytes"
        ]

    assert arena_bytes(2560) <= 10 * arena_bytes(256)


def test_state_keeps_the_past_where_it_lies(tmp_path, variants):
    g, outputs = decoder_layer(0, 3)
    model = g.model(*outputs)
    # With no runs of one token, there is one plan to count.
    several = "--dim=length=2..64"
    plain = count_dispatches(compile_model(model, tmp_path, several))
    pack = compile_model(
        model, tmp_path, several, "--state", f"k={outputs[1]}", "--state", f"v={outputs[2]}"
    )
    assert count_dispatches(pack) == plain - 2

    feeds = dict(g.feeds)
    for _ in range(4):
        want, feeds["k"], feeds["v"] = oracle(model, feeds)
    for name in ("x", "angles"):
        np.save(tmp_path / f"{name}.npy", feeds[name])
    for variant in variants:
        files = [f"--input={name}={name}.npy" for name in ("x", "angles")]
        files += [f"--output={outputs[0]}=y.npy", f"--output={outputs[1]}=k.npy"]
        done = command(
            "vkpack", "run", pack, *files, "--steps", 4, "--variant", variant, cwd=tmp_path
        )
        assert done.returncode == 0, done.stderr
        assert_close(np.load(tmp_path / "y.npy"), want, variant, atol=1e-4)
        assert_close(np.load(tmp_path / "k.npy"), feeds["k"], variant, atol=1e-4)


def test_a_cache_must_be_able_to_start_empty(tmp_path):
    g, outputs = decoder_layer(1, 1)
    flags = ["--state", f"k={outputs[1]}", "--dim", "past=1..9"]
    assert "starts empty" in refusal(g.model(*outputs), tmp_path, *flags)


def test_recurrent_state_starts_at_zero_and_is_fed_back(tmp_path):
    g = Graph()
    x, hidden = g.input(g.normal(2, 6), name="x"), g.input(np.zeros((2, 6), np.float32), name="h.0")
    g.nodes.append(
        helper.make_node("Tanh", [g.Add(x, g.MatMul(hidden, g.weight(6, 6)))], ["next.0"])
    )
    model, feeds = g.model("next.0"), dict(g.feeds)
    for _ in range(3):
        (feeds["h.0"],) = oracle(model, feeds)
    pack = compile_model(model, tmp_path, "--state", "h.*=next.*")
    np.save(tmp_path / "x.npy", feeds["x"])
    files = ["--input=x=x.npy", "--output=next.0=h.npy"]
    assert command("vkpack", "run", pack, *files, "--steps", 3, cwd=tmp_path).returncode == 0
    assert_close(np.load(tmp_path / "h.npy"), feeds["h.0"], "the state")


@pytest.mark.parametrize(
    ("states", "cause"),
    [
        (["y=Relu_0_0"], 'no input that matches "y"'),
        (["x0=y"], 'no output named "y"'),
        (["x2=Relu_0_0"], "is float32 [3], so it cannot feed"),
        (["x0=Relu_0_0", "x1=Relu_0_0"], "cannot feed two inputs"),
        (["x0=Relu_0_0", "*0=Relu_0_0"], 'names input "x0" twice'),
    ],
)
def test_state_that_does_not_fit_is_explained(tmp_path, states, cause):
    g = Graph()
    model = g.model(g.Relu(g.random(3)), g.Neg(g.random(3)), g.Neg(g.random(4)))
    assert cause in refusal(model, tmp_path, *(f"--state={state}" for state in states))


def spelt_norm(g, x, centres=True, variance_axis=-1):
    if centres:
        x = g.Sub(x, g.ReduceMean(x, g.ints(-1)))
    variance = g.ReduceMean(g.Pow(x, g.scalar(2)), g.ints(variance_axis))
    return g.Div(x, g.Sqrt(g.Add(variance, g.scalar(1e-5)))), variance


@pytest.mark.parametrize("centres", [True, False])
def test_a_spelt_out_norm_is_one_stable_kernel(check, centres):
    g = Graph()
    values = g.normal(3, 7, 100) + np.float32(300)
    y = g.Add(g.Mul(spelt_norm(g, g.input(values), centres)[0], g.weight(100)), g.weight(100))
    assert count_dispatches(check(g, y, atol=2e-4)) == 1


@pytest.mark.parametrize("change", ["axis", "variance read", "totals transposed"])
def test_lookalikes_of_norms_stay_right(check, change):
    g = Graph()
    x = g.random(9, 9, 9)
    y, variance = spelt_norm(g, x, variance_axis=1 if change == "axis" else -1)
    if change == "totals transposed":
        y = g.Sub(x, g.Transpose(g.ReduceMean(x, g.ints(-1)), perm=[1, 0, 2]))
    assert count_dispatches(check(g, y, *([variance] if change == "variance read" else []))) > 1
