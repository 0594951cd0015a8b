"""Convolution and pooling."""

import itertools
import math

import pytest
from harness import Graph, inspect, oracle

AUTO_PADS = ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
IMAGES = {1: (17,), 2: (9, 10), 3: (5, 6, 7)}


def same_pads(auto_pad, sides, window, strides, dilations):
    totals = [
        max((math.ceil(side / stride) - 1) * stride + (size - 1) * dilation + 1 - side, 0)
        for side, size, stride, dilation in zip(sides, window, strides, dilations, strict=True)
    ]
    less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
    return less + more if auto_pad == "SAME_UPPER" else more + less


@pytest.mark.parametrize("rank", IMAGES)
def test_conv_takes_groups_dilations_strides_and_uneven_pads(check, rank):
    g = Graph()
    x = g.random(2, 6, *IMAGES[rank])
    window, uneven = (3, 2, 1)[:rank], [0, 2, 1][:rank] + [3, 0, 1][:rank]
    check(
        g,
        g.Conv(x, g.weight(5, 6, *window), g.weight(5), pads=uneven),
        g.Conv(x, g.weight(9, 2, *window), group=3, dilations=[2, 3, 2][:rank], pads=uneven),
        g.Conv(x, g.weight(6, 1, *window), g.weight(6), group=6, strides=[2, 3, 1][:rank]),
        g.Conv(x, g.weight(12, 1, *window), group=6, kernel_shape=window),
        g.Conv(x, g.weight(4, 6, *[1] * rank), strides=[3] * rank, pads=[2] * 2 * rank),
        g.Conv(x, g.weight(3, 6, *IMAGES[rank], scale=0.05)),
    )


@pytest.mark.parametrize("rank", IMAGES)
def test_conv_takes_every_auto_pad(check, rank):
    g = Graph()
    x, w = g.random(1, 3, *IMAGES[rank]), g.weight(4, 3, *(4, 1, 2)[:rank])
    check(g, *(g.Conv(x, w, auto_pad=mode, strides=[2, 3, 1][:rank]) for mode in AUTO_PADS))


def test_same_padding_spans_the_dilated_window(check):
    """ONNX Runtime refuses or ignores dilations here, so it gets the specification's pads."""
    sides = (9, 8)
    geometry = {"kernel_shape": [4, 3], "strides": [1, 3], "dilations": [1, 2]}

    def build(padding):
        g = Graph()
        x, w = g.random(1, 3, *sides), g.weight(4, 3, 4, 3)
        outputs = []
        for mode in ("SAME_UPPER", "SAME_LOWER"):
            window = geometry | padding(mode)
            outputs += [g.Conv(x, w, **window), g.MaxPool(x, **window), g.AveragePool(x, **window)]
        return g, outputs

    g, outputs = build(lambda mode: {"pads": same_pads(mode, sides, *geometry.values())})
    expected = oracle(g.model(*outputs), g.feeds)
    g, outputs = build(lambda mode: {"auto_pad": mode})
    check(g, *outputs, expected=expected)


def test_conv_takes_its_filter_and_bias_at_run_time(check):
    g = Graph()
    x, w, b = g.random(2, 4, 6, 7), g.random(6, 2, 3, 2), g.random(6)
    check(g, g.Conv(x, w, b, group=2, pads=[1, 0, 1, 1]), g.Conv(g.weight(1, 2, 5, 5), w))


def test_conv_of_an_empty_batch_is_empty(check):
    g = Graph()
    check(g, g.Conv(g.random(0, 3, 5, 5), g.weight(4, 3, 3, 3)), g.Relu(g.random(2)))


@pytest.mark.parametrize("rank", IMAGES)
def test_max_pool_never_picks_its_padding(check, rank):
    g = Graph(opset=22)
    x = g.input(g.normal(1, 3, *IMAGES[rank]) - 10)
    window = {"kernel_shape": [3, 2, 2][:rank], "strides": [2, 3, 2][:rank]}
    pads = [1, 0, 1][:rank] + [2, 1, 0][:rank]
    outputs = [
        g.MaxPool(x, **window, pads=pads, ceil_mode=ceil, dilations=[dilation] * rank)
        for ceil, dilation in itertools.product((0, 1), (1, 2))
    ]
    check(g, *outputs, g.GlobalMaxPool(x), rtol=0, atol=0)


@pytest.mark.parametrize("rank", IMAGES)
def test_average_pool_counts_padding_but_never_the_overhang(check, rank):
    g = Graph(opset=22)
    x = g.input(g.normal(1, 3, *IMAGES[rank]) + 4)
    window = {"kernel_shape": [3, 2, 2][:rank], "strides": [3, 2, 2][:rank]}
    window["pads"] = [1, 0, 1][:rank] + [1, 1, 0][:rank]
    outputs = [
        g.AveragePool(x, **window, ceil_mode=ceil, count_include_pad=counts, dilations=[gap] * rank)
        for ceil, counts, gap in itertools.product((0, 1), (0, 1), (1, 2))
    ]
    check(g, *outputs, g.GlobalAveragePool(x))


def test_pools_take_every_auto_pad(check):
    """With VALID, ceil_mode rounds up as in ONNX's shape inference and in ONNX Runtime."""
    g = Graph(opset=22)
    x = g.input(g.normal(1, 2, 9, 10) + 4)
    outputs = []
    for mode, ceil in itertools.product(AUTO_PADS, (0, 1)):
        window = {"kernel_shape": [4, 3], "strides": [2, 2], "auto_pad": mode, "ceil_mode": ceil}
        outputs += [g.MaxPool(x, **window), g.AveragePool(x, **window, count_include_pad=1 - ceil)]
    check(g, *outputs)


def test_ceil_mode_adds_no_window_that_starts_in_the_padding(check):
    g = Graph(opset=22)
    x = g.random(1, 2, 5, 2)
    window = {"kernel_shape": [2, 3], "strides": [2, 3], "pads": [1, 0, 1, 0], "ceil_mode": 1}
    check(g, g.MaxPool(x, **window), g.AveragePool(x, **window))


@pytest.mark.parametrize("kind", ["MaxPool", "AveragePool"])
def test_a_wide_window_is_pooled_an_axis_at_a_time(check_sizes, kind):
    def build(height, width):
        g = Graph()
        x = g.input(g.normal(1, 3, height, width), declared=[1, 3, "h", "w"])
        window = {"kernel_shape": [13, 9], "pads": [6, 2, 3, 4], "strides": [1, 2], "ceil_mode": 1}
        return g, [getattr(g, kind)(x, **window)]

    pack = check_sizes(build, (20, 17), (4, 6))
    assert inspect(pack)["variants"][0]["dispatches"] >= 2
