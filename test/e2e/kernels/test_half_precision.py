"""--precision fp16 and models stored in float16, on every variant that the device can run."""

import numpy as np
import pytest
from harness import (
    Graph,
    command,
    compile_model,
    failed_run,
    input_arguments,
    inspect,
    oracle,
    refusal,
    run_pack,
    runnable_variants,
)
from onnx import TensorProto

pytestmark = [pytest.mark.unkind, pytest.mark.heavy]
HALF = ("--precision", "fp16")


@pytest.fixture
def check_half(tmp_path):
    """Compares at each set of sizes, by an error relative to the output's typical size."""

    def run(build, *sizes, flags=(), error=4e-3, precision=HALF):
        graph, outputs = build(*sizes[0])
        model = graph.model(*outputs)
        pack = compile_model(model, tmp_path, *precision, *flags)
        for variant in runnable_variants(pack):
            for size in sizes:
                feeds = build(*size)[0].feeds
                got = run_pack(pack, feeds.values(), len(outputs), "--variant", variant)
                for name, value, want in zip(outputs, got, oracle(model, feeds), strict=True):
                    what = f"{name} on {variant} at {size}"
                    assert (value.dtype, value.shape) == (want.dtype, want.shape), what
                    atol = error * np.abs(want.astype(np.float64)).mean()
                    np.testing.assert_allclose(value, want, error, atol, err_msg=what)
        return pack

    return run


def variants_of(pack):
    return {variant["target"]: variant for variant in inspect(pack)["variants"]}


def count_matrix_kernels(pack, precision=HALF):
    flags = *precision, "--target", "desktop", "--emit", "spirv"
    kernels = command("vkmlc", pack.with_suffix(".onnx"), *flags).stdout.split("; desktop-coopmat")
    return sum("OpCooperativeMatrixMulAddKHR" in kernel for kernel in kernels)


def convolutions(channels):
    g = Graph()
    x = g.Relu(g.Conv(g.random(1, 5, 43, 39), g.weight(channels, 5, 3, 3), pads=[1] * 4))
    depthwise = g.Conv(x, g.weight(channels, 1, 3, 3), group=channels, pads=[1] * 4)
    w = g.weight(channels, channels, 3, 3, scale=0.05)
    dense = g.Add(g.Conv(depthwise, w, g.weight(channels), pads=[1] * 4), x)
    joined = g.Concat(g.Tanh(dense), g.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4), axis=1)
    return g, [g.Conv(joined, g.weight(37, 2 * channels, 1, 1), strides=[2, 1])]


@pytest.mark.second_driver
@pytest.mark.parametrize("channels", [33, 46])
def test_halves_of_one_word_may_have_different_writers(check_half, channels):
    pack = check_half(convolutions, (channels,))
    assert count_matrix_kernels(pack) == 3


def test_weights_and_arena_are_halved_and_portable_needs_no_feature(tmp_path):
    g, outputs = convolutions(64)
    full = inspect(compile_model(g.model(*outputs), tmp_path, "--target", "portable"))
    half = inspect(compile_model(g.model(*outputs), tmp_path, "--target", "portable", *HALF))
    assert half["weight_bytes"] <= 0.55 * full["weight_bytes"]
    assert half["variants"][0]["arena_bytes"] <= 0.55 * full["variants"][0]["arena_bytes"]
    assert half["variants"][0]["features"] == []
    assert (half["inputs"], half["outputs"]) == (full["inputs"], full["outputs"])


def test_only_fp16_packs_with_a_large_product_have_a_variant_for_matrices(tmp_path):
    g = Graph()
    large, small = g.MatMul(g.random(512, 64), g.weight(64, 512)), g.Relu(g.random(64))
    variant = variants_of(compile_model(g.model(large), tmp_path, *HALF))["desktop-coopmat"]
    assert "cooperativeMatrix" in variant["features"]
    assert "desktop-coopmat" not in variants_of(compile_model(g.model(large), tmp_path))
    assert "desktop-coopmat" not in variants_of(compile_model(g.model(small), tmp_path, *HALF))


@pytest.mark.parametrize(
    ("depth", "width"),
    [(20, 43), *(pytest.param(*sides, marks=pytest.mark.full) for sides in [(64, 64), (128, 96)])],
)
def test_attention_on_matrices_at_ragged_lengths(check_half, depth, width):
    def build(queries, keys):
        g = Graph(opset=23)
        q = g.input(g.normal(1, 14, queries, depth), declared=[1, 14, "Q", depth])
        k = g.input(g.normal(1, 2, keys, depth), declared=[1, 2, "K", depth])
        v = g.input(g.normal(1, 2, keys, width), declared=[1, 2, "K", width])
        hidden = g.rng.random((queries, keys)) < 0.3
        hidden[:, :40] = True
        hidden[:, -1] = False
        mask = g.input(np.where(hidden, -np.inf, 0), np.float32, declared=["Q", "K"])
        return g, [g.Attention(q, k, g.Neg(v), mask)]

    pack = check_half(build, (45, 77), (32, 64), (1, 50), (9, 1), error=1e-2)
    assert count_matrix_kernels(pack) >= 1


def test_products_on_matrices_at_symbolic_sizes(check_half):
    def build(rows, depth):
        g = Graph()
        a = g.input(g.normal(2, rows, depth), declared=[2, "M", "K"])
        b = g.input(g.normal(2, 35, depth), declared=[2, 35, "K"])
        product = g.Tanh(g.Mul(g.MatMul(a, g.Transpose(b, perm=[0, 2, 1])), g.scalar(0.1)))
        return g, [g.Add(g.MatMul(product, g.weight(35, 70)), g.weight(70))]

    assert count_matrix_kernels(check_half(build, (70, 41), (3, 9), (33, 200))) >= 2


def test_sums_squares_masks_and_positions_keep_their_range(check_half):
    def build():
        g = Graph()
        x = g.Mul(g.random(6, 700), g.scalar(3000))
        power = g.ReduceMean(g.Mul(x, x), g.ints(1))
        normed = g.MatMul(g.Div(x, g.Sqrt(power)), g.weight(700, 32, scale=0.03))
        mask = g.Mul(g.input(np.ones((6, 6)), np.float32), g.scalar(-3e38))
        steps = g.Cast(g.input(np.arange(5000, 5036).reshape(6, 6)), to=TensorProto.FLOAT)
        stored = [g.Concat(part, g.Neg(part), axis=0) for part in (mask, steps)]
        total = g.Transpose(g.ReduceSum(g.Abs(x), g.ints(1)))
        return g, [normed, g.Softmax(stored[0]), g.Sin(stored[1]), g.Add(total, power)]

    check_half(build, ())


def test_weights_that_float16_would_flush_stay_as_they_are(check_half):
    def build():
        g = Graph()
        return g, [g.MatMul(g.random(40, 64), g.weight(64, 64, scale=1e-7))]

    assert inspect(check_half(build, ()))["weight_bytes"] >= 4 * 64 * 64


def overflowing():
    g = Graph()
    large = g.MatMul(g.input(g.normal(40, 64) * 1000), g.weight(64, 64, scale=100))
    return g, [g.MatMul(large, g.weight(64, 64))]


def test_an_overflow_fails_and_keeping_the_node_mends_it(check_half, tmp_path):
    g, outputs = overflowing()
    pack = compile_model(g.model(*outputs), tmp_path, *HALF)
    for variant in runnable_variants(pack):
        said = failed_run(pack, *g.feeds.values(), flags=["--variant", variant])
        assert 'node "MatMul_0"' in said and "--keep-fp32" in said
    check_half(overflowing, (), flags=["--keep-fp32", "MatMul_*"], error=1e-4)
    check_half(overflowing, (), flags=["--keep-fp32", "MatMul_0"])


def test_keeping_a_node_that_is_not_there_is_refused(tmp_path):
    g, outputs = overflowing()
    said = refusal(g.model(*outputs), tmp_path, *HALF, "--keep-fp32", "MatMul.0")
    assert 'matches "MatMul.0"' in said


@pytest.mark.second_driver
def test_stores_round_to_the_nearest(tmp_path):
    g = Graph()
    stored = g.Abs(g.input(g.rng.uniform(0.001, 60000, (33, 33)), np.float32))
    identity = g.const(np.eye(33), np.float32)
    pack = compile_model(g.model(g.MatMul(stored, identity)), tmp_path, *HALF)
    want = g.feeds["x0"].astype(np.float16).astype(np.float32)
    for variant in runnable_variants(pack):
        (got,) = run_pack(pack, g.feeds.values(), 1, "--variant", variant)
        np.testing.assert_array_equal(got, want, variant)


def float16_layers():
    g = Graph()
    x = g.input(g.normal(37, 50), np.float16)
    for depth, width in (50, 55), (55, 58), (58, 61):
        x = g.Tanh(g.MatMul(x, g.const(g.normal(depth, width, scale=0.15), np.float16)))
    return g, [x]


@pytest.mark.parametrize("precision", [(), pytest.param(HALF, marks=pytest.mark.full)])
def test_a_float16_model_keeps_its_types_and_takes_matrices(check_half, precision):
    pack = check_half(float16_layers, (), error=1e-2, precision=precision)
    assert count_matrix_kernels(pack, precision) == 3


def test_a_float16_model_has_float32_activations_only_on_request(tmp_path):
    g, outputs = float16_layers()
    own = variants_of(compile_model(g.model(*outputs), tmp_path, "--target=portable"))
    asked = variants_of(compile_model(g.model(*outputs), tmp_path, "--precision=fp32"))
    assert own["portable"]["arena_bytes"] <= 0.8 * asked["portable"]["arena_bytes"]
    assert "desktop-coopmat" not in asked


def test_float16_weights_that_a_device_may_flush_stay_off_the_matrices(tmp_path):
    def names(scale):
        g = Graph()
        w = g.const(g.normal(64, 512, scale=scale), np.float16)
        y = g.MatMul(g.input(g.normal(512, 64), np.float16), w)
        return list(variants_of(compile_model(g.model(y), tmp_path, "--target=desktop")))

    assert names(1)[0] == "desktop-coopmat" and names(1e-5)[0] == "desktop"


def test_the_float32_part_of_a_float16_model_keeps_its_range_and_digits(check):
    g = Graph()
    x, w = (g.rng.integers(-3, 4, (40, 40)) for _ in range(2))
    half = g.MatMul(g.input(x, np.float16), g.const(w, np.float16))
    large = g.MatMul(g.Cast(half, to=TensorProto.FLOAT), g.const(1001 * w, np.float32))
    y = g.MatMul(large, g.const(np.eye(40), np.float32))
    check(g, y, expected=[np.float32(x @ w @ w * 1001)], rtol=0, atol=0)


def test_an_overflow_in_a_float16_model_fails_and_either_flag_mends_it(check_half, tmp_path):
    def build():
        g = Graph()
        x = g.input(g.normal(40, 64, scale=1000), np.float16)
        large = g.MatMul(x, g.const(g.normal(64, 64, scale=100), np.float16))
        return g, [g.MatMul(large, g.const(g.normal(64, 64, scale=1e-3), np.float16))]

    g, outputs = build()
    pack = compile_model(g.model(*outputs), tmp_path)
    for variant in runnable_variants(pack):
        said = failed_run(pack, *g.feeds.values(), flags=["--variant", variant])
        assert 'node "MatMul_0"' in said and "overflows float16" in said
    inputs = input_arguments(pack, g.feeds.values())
    advice = command("vkmlc", "verify", pack.with_suffix(".onnx"), "--input", f"x0={inputs[1]}")
    assert "this mends it: --keep-fp32 'MatMul_" in advice.stderr, advice.stderr
    for flag in "--keep-fp32=MatMul_0", "--precision=fp32":
        check_half(build, (), flags=[flag, "--target=portable"], precision=())
