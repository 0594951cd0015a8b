"""What only the GPU targets do with matmuls, convolutions and attention."""

import json
import re

import numpy as np
import onnx
import pytest
from harness import Graph, assert_close, command, compile_model, inspect, oracle, run_pack, unkind

pytestmark = pytest.mark.unkind
HALF = ("--precision", "fp16")


@pytest.fixture(autouse=True)
def desktop(all_variants):
    if "desktop" not in all_variants:
        pytest.skip("the device cannot run this variant")


def listing(pack, variant, *flags):
    """The variant's kernels, as their schedules and their GLSL."""
    target = "--target", variant.split("-")[0]
    done = command("vkmlc", pack.with_suffix(".onnx"), *target, *flags, "--emit", "glsl")
    kernels = re.findall(r"(?ms)^// (\S+) \S+\n// ([^\n]+)\n(#version.*?^\}\n\n)", done.stdout)
    return [(schedule, glsl) for name, schedule, glsl in kernels if name == variant]


def run_on(variant, schedule, g, outputs, folder, *flags, modes=None):
    """The results and ONNX Runtime's, where some kernel has that schedule."""
    model = g.model(*outputs)
    pack = compile_model(model, folder, "--target", variant.split("-")[0], *flags)
    schedules = [each for each, _ in listing(pack, variant, *flags)]
    assert any(re.search(schedule, each) for each in schedules), schedules
    # The validation layer is older than mixed dot products.
    options = {"env": unkind(f"default,bounds,{modes}"), "validate": False} if modes else {}
    got = run_pack(pack, g.feeds.values(), len(outputs), "--variant", variant, **options)
    return zip(got, oracle(model, g.feeds), strict=True)


def assert_near(results, error):
    for got, want in results:
        assert_close(got, want, "", rtol=error, atol=error * np.abs(want).mean())


@pytest.mark.parametrize(
    ("variant", "schedule", "modes"), [("amd", " fp16$", None), ("amd-dot2", " dot2$", "mixed-dot")]
)
def test_fp16_products_are_right_at_their_edges(tmp_path, variant, schedule, modes):
    g = Graph()
    y = g.Add(g.MatMul(g.random(613, 139), g.weight(139, 251)), g.weight(251))
    assert_near(run_on(variant, schedule, g, [y], tmp_path, *HALF, modes=modes), 1e-2)


def test_a_partial_sum_beyond_fp16_changes_no_result(tmp_path):
    g = Graph()
    x, w = g.normal(613, 128), g.normal(128, 256, scale=0.3)
    x[5::7, [3, 90]], w[3, 1::9], w[90, 1::9] = 512, 256, -256
    x[8, 17], x[300, 0] = np.nan, np.inf
    x, w = (each.astype(np.float16).astype(np.float32) for each in (x, w))
    [(got, want)] = run_on("amd", " fp16$", g, [g.MatMul(g.input(x), g.const(w))], tmp_path, *HALF)
    assert np.isfinite(want[5, 1]) and np.isnan(want[8]).all() and np.isinf(want[300]).all()
    np.testing.assert_allclose(got[5::7, 1::9], want[5::7, 1::9], atol=0.2)
    np.testing.assert_allclose(got, want, rtol=1e-2, atol=2)


def test_a_device_without_fp16_has_a_variant_only_where_that_matters(tmp_path):
    def features(*flags):
        g = Graph()
        model = g.model(g.MatMul(g.Tanh(g.random(300, 64)), g.weight(64, 256)))
        variants = inspect(compile_model(model, tmp_path, "--target", "amd", *flags))["variants"]
        return {variant["target"]: {*variant["features"]} for variant in variants}

    half = features(*HALF)
    assert [*half] == ["amd-coopmat", "amd-dot2", "amd", "amd-nofp16"]
    assert half["amd"] - half["amd-nofp16"] == {"shaderFloat16", "shaderRoundingModeRTEFloat16"}
    assert [*features()] == ["amd"]


def blocks_of_bits(g, bits, zero_points, level):
    """Inputs that int8 holds exactly, so that quantising them changes nothing."""
    rows, depth, width = 603, 192, 650
    steps = g.rng.integers(-127, 128, (rows, depth // 32, 32))
    steps[..., 5] = 127
    x = (steps * g.rng.uniform(0, 0.01, (rows, depth // 32, 1))).reshape(rows, depth)
    x[7, :32] = 0
    inputs = [
        g.input(x, np.float32),
        g.const(g.rng.integers(0, 256, (width, depth // 32, 4 * bits)), np.uint8),
        g.weight(width * depth // 32, scale=0.05),
    ]
    if zero_points:
        inputs.append(g.const(g.rng.integers(0, 256, width * -(-6 * bits // 8)), np.uint8))
    sizes = {"K": depth, "N": width, "bits": bits, "block_size": 32, "accuracy_level": level}
    return [g.MatMulNBits(*inputs, **sizes, domain="com.microsoft")]


@pytest.mark.parametrize(
    ("bits", "zero_points"),
    [(4, True), *(pytest.param(bits, False, marks=pytest.mark.full) for bits in (2, 4, 8))],
)
def test_blocks_of_few_bits_take_int8_dot_products(tmp_path, bits, zero_points):
    g = Graph()
    outputs = blocks_of_bits(g, bits, zero_points, level=4)
    assert_near(run_on("desktop", " scaled$", g, outputs, tmp_path), 1e-4)
    x = g.feeds["x0"].copy()
    x[3, 40], x[9, 100] = np.nan, np.inf
    [got] = run_pack(tmp_path / "model.vkpack", [x], 1, "--variant", "desktop")
    assert [*np.flatnonzero(~np.isfinite(got).all(axis=1))] == [3, 9]
    assert not np.isfinite(got[[3, 9]]).any()


@pytest.mark.full
def test_verify_allows_for_an_input_that_is_quantised(tmp_path):
    g = Graph()
    onnx.save(g.model(*blocks_of_bits(g, 4, False, level=4)), tmp_path / "model.onnx")
    done = command("vkmlc", "verify", tmp_path / "model.onnx", "--target", "desktop")
    error = re.search(r"relative L2 error of (\S+)", done.stdout)
    assert done.returncode == 0 and 1e-3 < float(error[1]) < 1e-2, done.stdout + done.stderr


@pytest.mark.parametrize(("bits", "zero_points", "level"), [(4, False, 0), (8, True, 4)])
def test_no_input_is_quantised_unless_allowed_and_exact(tmp_path, bits, zero_points, level):
    g = Graph()
    pack = compile_model(g.model(*blocks_of_bits(g, bits, zero_points, level)), tmp_path)
    kernels = listing(pack, "desktop")
    assert kernels and not any("int8Dots" in glsl for _, glsl in kernels)


@pytest.mark.parametrize(
    "gpu",
    [
        "nvidia",
        *(pytest.param(gpu, marks=pytest.mark.full) for gpu in ("amd", "xe2", "xe-hpg", "")),
    ],
)
def test_int8_matrices_are_exact(tmp_path, gpu):
    g = Graph()
    x = g.input(g.rng.integers(0, 256, (613, 208)), np.uint8)
    w = g.const(g.rng.integers(0, 256, (208, 250)), np.uint8)
    y = g.MatMulInteger(x, w, g.const(3, np.uint8), g.const(131, np.uint8))
    modes = gpu and f"matrices={gpu}"
    [(got, want)] = run_on("desktop-coopmat", "matrices .* int8", g, [y], tmp_path, modes=modes)
    np.testing.assert_array_equal(got, want)


def test_long_sums_fill_the_chip_and_give_the_same_bits_each_time(tmp_path):
    g = Graph()
    conv = g.Conv(g.random(1, 128, 7, 6), g.weight(70, 128, 3, 3), g.weight(70), pads=[1, 2, 1, 0])
    outputs = [g.Relu(conv), g.ReduceMax(g.random(2, 3, 20000), g.ints(1, 2))]
    model = g.model(*outputs)
    pack = compile_model(model, tmp_path, "--target", "desktop")
    first, again = (run_pack(pack, g.feeds.values(), 2) for _ in range(2))
    assert [each.tobytes() for each in first] == [each.tobytes() for each in again]
    assert_near(zip(first, oracle(model, g.feeds), strict=True), 1e-4)
    report = command("vkpack", "bench", pack, "--profile", "--json", "--runs", 1, "--warm-up", 0)
    assert len(json.loads(report.stdout)["profile"]) == 4


def test_a_pointwise_convolution_computes_the_depthwise_one_before_it(tmp_path):
    g = Graph()
    x = g.Conv(g.random(1, 3, 113, 115), g.weight(20, 3, 1, 1))
    window = {"group": 20, "pads": [1] * 4, "strides": [2, 2]}
    wide = g.Sigmoid(g.Conv(x, g.weight(20, 1, 3, 3), g.weight(20), **window))
    outputs = [g.Conv(wide, g.weight(18, 20, 1, 1), g.weight(18))]
    assert_near(run_on("desktop", "^shared", g, outputs, tmp_path), 1e-4)
    assert inspect(tmp_path / "model.vkpack")["variants"][0]["dispatches"] == 2


@pytest.mark.parametrize(
    ("variant", "flags", "error"), [("desktop", (), 1e-4), ("desktop-coopmat", HALF, 1e-2)]
)
def test_attention_skips_only_keys_that_get_no_weight(tmp_path, variant, flags, error):
    g = Graph()
    q, k, v = (g.random(1, 12, length, 24) for length in (150, 170, 170))
    lowest = np.finfo(np.float32).min
    mask = np.where(np.tri(150, 170), 0, lowest)
    mask[70:, 32:64] = -np.inf
    mask[3] = lowest  # All its keys then have the same weight.
    mask[140, :130] = lowest
    scores = g.Mul(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), g.scalar(0.2))
    y = g.MatMul(g.Softmax(g.Add(scores, g.input(mask, np.float32))), v)
    results = run_on(variant, " attention ", g, [y], tmp_path, *flags)
    [(got, want)] = results
    assert_close(got, want, variant, rtol=error, atol=error / 2)
    # A block that is skipped is not read.
    feeds = {**g.feeds, "x2": g.feeds["x2"].copy(), "x3": np.where(np.tri(150, 170), 0, -np.inf)}
    feeds["x2"][:, :, 169] = np.nan
    inputs = [each.astype(np.float32) for each in feeds.values()]
    [got] = run_pack(tmp_path / "model.vkpack", inputs, 1, "--variant", variant)
    assert np.isfinite(got[:, :, :64]).all()


@pytest.mark.parametrize(
    ("queries", "heads"), [(3, 1), pytest.param(90, 6, marks=pytest.mark.full)]
)
def test_attention_of_any_head_size_is_one_kernel(check, queries, heads):
    g = Graph(opset=23)
    sizes = (queries, 515), (70, 515), (70, 300)
    pack = check(g, g.Attention(*(g.random(1, heads, *each) for each in sizes)))
    assert {variant["dispatches"] for variant in inspect(pack)["variants"]} == {1}


def test_the_report_says_what_bounds_each_dispatch(tmp_path):
    g = Graph()
    large = g.MatMul(g.random(2048, 256), g.weight(256, 1024))
    model = g.model(large, g.Neg(g.random(1000, 1000)), g.Neg(g.random(64)))
    compile_model(model, tmp_path, "--target", "amd", "--report", tmp_path / "report.html")
    rows = re.findall(
        r"<td>([\d.]+)<td>([\d.]+)<td><a.*?<small>(\d+) workgroups<br>bound by ([a-z ]+)",
        (tmp_path / "report.html").read_text(),
    )
    figures = {bound: (flops, traffic, int(groups) >= 96) for flops, traffic, groups, bound in rows}
    assert figures == {
        "arithmetic": ("1073.7", "11.53", True),
        "traffic": ("1.0", "8.00", True),
        "too few workgroups": ("0.0", "0.00", False),
    }


def test_a_long_head_takes_fewer_keys_than_share_them(check_sizes):
    def build(keys):
        g = Graph(opset=23)
        k, v = (g.input(g.normal(1, 2, keys, 96), declared=[1, 2, "keys", 96]) for _ in "kv")
        return g, [g.Attention(g.random(1, 2, 1, 96), k, v)]

    check_sizes(build, (3,), (1,))
