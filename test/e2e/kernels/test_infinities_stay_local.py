"""An infinity or a NaN reaches only the results that read it, and no weight of zero spreads it."""

import itertools

import numpy as np
import pytest
from harness import Graph, assert_close, compile_model, oracle, run_pack


def spoilt(g, *shape, count=2):
    """Random values, of which a few are not finite."""
    values = g.normal(*shape)
    values.flat[g.rng.choice(values.size, count, replace=False)] = [np.inf, np.nan, -np.inf][:count]
    return values


@pytest.fixture
def check_local(tmp_path, variants):
    """As `check`, but where ONNX Runtime has a NaN, which a zero weight may make, anything goes."""

    def run(g, *outputs):
        model = g.model(*outputs)
        expected, pack = oracle(model, g.feeds), compile_model(model, tmp_path)
        for variant in variants:
            got = run_pack(pack, g.feeds.values(), len(outputs), "--variant", variant)
            for name, value, want in zip(outputs, got, expected, strict=True):
                assert np.isfinite(want).any(), name
                value = np.where(np.isnan(want), want, value)
                assert_close(value, want, f"{name} on {variant}", atol=1e-4)

    return run


def random_transposed_convolution(g, bad_operand):
    rank, groups = g.rng.integers(1, 4), int(g.rng.integers(1, 4))
    inputs, outputs = g.rng.integers(1, 4, 2)
    window, strides = g.rng.integers(1, 7 - rank, rank), g.rng.integers(1, 5, rank)
    shape = [2, groups * inputs, *g.rng.integers(4, 7, rank)]
    declared = [int(size) for size in shape]
    if g.rng.random() < 0.4:
        declared[2:] = [f"side{len(g.feeds)}_{axis}" for axis in range(rank)]
    x = spoilt(g, *shape, count=3 * (bad_operand == "input"))
    weights = spoilt(g, groups * inputs, outputs, *window, count=int(bad_operand == "filter"))
    return g.ConvTranspose(
        g.input(x, declared=declared),
        (g.const if g.rng.random() < 0.75 else g.input)(weights),
        g.weight(groups * outputs),
        group=groups,
        strides=strides,
        dilations=g.rng.choice([1, 1, 2, 3], rank),
        pads=g.rng.integers(0, 2, 2 * rank),
        output_padding=g.rng.integers(0, strides),
    )


@pytest.mark.parametrize("bad_operand", ["input", "filter"])
@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.full] * (seed > 1)) for seed in range(20)]
)
def test_transposed_convolutions_spread_them_over_their_taps(check, bad_operand, seed):
    g = Graph(seed=seed)
    check(g, *(random_transposed_convolution(g, bad_operand) for _ in range(5)))


@pytest.mark.all_variants
def test_wide_transposed_convolutions_keep_them_in_their_windows(check):
    """A Conv as wide as the first would be Winograd's."""
    g = Graph()
    x = g.input(spoilt(g, 1, 32, 12, 12))
    check(
        g,
        g.ConvTranspose(x, g.weight(32, 32, 3, 3), pads=[1] * 4),
        g.ConvTranspose(x, g.weight(32, 20, 3, 3), strides=[2, 2]),
        atol=1e-4,
    )


def test_an_infinite_weight_is_found_behind_casts(check):
    g = Graph()
    weights = g.Cast(g.const(spoilt(g, 16, 16, 3, 3, count=1), np.float16), to=1)
    check(g, g.ConvTranspose(g.random(1, 16, 4, 4), weights), atol=1e-4)


@pytest.mark.parametrize(("precision", "atol"), [("fp32", 1e-5), ("fp16", 3e-2)])
def test_regions_read_only_their_own_pixels(check, precision, atol):
    g = Graph()
    images = g.normal(3, 2, 12, 14)
    images[0, 0, 4:6, 4], images[0, 1, 6, 5], images[2] = (np.inf, -np.inf), np.nan, -np.inf
    starts = g.rng.uniform(0.1, 5, (9, 2))
    corners = np.hstack([starts, starts + g.rng.uniform(1, 6, (9, 2))]) + 0.5
    x, rois, indices = g.input(images), g.input(corners, "f"), g.input(np.arange(9) % 3)
    bins = {"output_height": 3, "output_width": 2}
    outputs = [g.RoiAlign(x, rois, indices, sampling_ratio=count, **bins) for count in (0, 2)]
    check(g, *outputs, flags=("--precision", precision), atol=atol)


def test_a_bin_of_minus_infinity_is_not_empty(check):
    g = Graph()
    x = g.input([[[[-np.inf, 1]]], [[[np.nan, np.inf]]]], "f")
    y = g.MaxRoiPool(x, g.input([[0, 0, 0, 2, 0]], "f"), pooled_shape=[1, 3])
    check(g, y, expected=[np.array([[[[-np.inf, 1, 0]]]], "f")])


@pytest.mark.parametrize("declared", [None, [1, 1, "h", "w"]])
@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_filters_skip_their_taps_of_zero(check_local, mode, declared):
    g = Graph()
    image = g.normal(1, 1, 15, 20)
    image[0, 0, 6, 7] = np.inf
    # On the edge, a cubic's taps of both signs meet in one pixel.
    image[0, 0, 14, 19] = np.inf if mode == "linear" else 0
    x = g.input(image, declared=declared)
    aligned = {"coordinate_transformation_mode": "align_corners"}
    check_local(
        g,
        g.Resize(x, "", "", g.ints(1, 1, 29, 39), mode=mode, **aligned),
        g.Resize(x, "", g.floats(1, 1, 3, 3), mode=mode),
        g.Resize(x, "", g.floats(1, 1, 0.8, 0.75), mode=mode, antialias=1),
    )


def test_sampling_skips_its_padding(check_local):
    g = Graph(opset=22)
    image = g.normal(2, 2, 6, 7)
    image[0, 0, 0, 0] = image[0, 1, 5, 3] = np.inf
    x, grid = g.input(image), g.random(2, 6, 7, 2)
    cases = itertools.product(("nearest", "linear", "cubic"), ("zeros", "border", "reflection"))
    check_local(
        g,
        *(g.GridSample(x, grid, mode=mode, padding_mode=padding) for mode, padding in cases),
        g.DeformConv(x, g.weight(3, 2, 2, 2), g.random(2, 8, 7, 8), pads=[1] * 4),
    )


@pytest.mark.all_variants
def test_windows_padding_and_masks_select_and_do_not_multiply(check):
    g = Graph()
    image = g.normal(2, 5, 7, 9)
    image[0, 0, 0, 0] = image[0, 4, 6, 8] = image[1, 2, 3, 3] = np.inf
    x, window = g.input(image), {"kernel_shape": [3, 2], "pads": [1] * 4, "strides": [2, 3]}
    rows, targets = g.Reshape(x, g.ints(70, 9)), g.input([0] + [1] * 69, np.int64)
    check(
        g,
        g.Conv(x, g.weight(11, 5, 3, 2), **window),
        g.Conv(x, g.weight(5, 1, 3, 2), group=5, **window),
        g.MatMul(x, g.weight(9, 13)),
        g.Gemm(g.random(70, 3), g.weight(3, 9), rows, beta=0.0),
        g.AveragePool(x, ceil_mode=1, **window),
        g.LpPool(x, **window),
        g.MaxPool(x, **window),
        g.Col2Im(g.Reshape(x, g.ints(2, 15, 21)), g.ints(7, 17), g.ints(3, 5), strides=[2, 2]),
        g.Pad(x, g.ints(0, 0, 1, 2, 0, 0, 2, 1)),
        g.Trilu(x, g.const(1, np.int64)),
        g.CumSum(x, g.const(3, np.int64), exclusive=1),
        g.OneHot(targets, g.ints(3), g.input([-np.inf, 0], "f")),
        g.NegativeLogLikelihoodLoss(rows, targets, ignore_index=0, reduction="none"),
    )


def test_attention_does_not_read_past_the_length_of_a_batch(check):
    g = Graph()
    prompt, cache = g.normal(2, 4, 48), g.normal(2, 1, 4, 16)
    prompt[0, 3, 16:] = cache[0, :, 3] = np.inf
    options = {"num_heads": 1, "kv_num_heads": 1, "outputs": 3, "domain": "com.microsoft"}

    def attend(x, past, last, total):
        lengths = g.input(last, np.int32), g.const(total, np.int32)
        return g.GroupQueryAttention(x, "", "", past, past, *lengths, **options)[0]

    first = attend(g.input(prompt), "", [2, 3], 4)
    tokens = g.Slice(first, g.ints(0), g.ints(3), g.ints(1))
    check(g, tokens, attend(g.random(2, 1, 48), g.input(cache), [2, 4], 5))
