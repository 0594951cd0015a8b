"""Quantised operators, and the size of their weights."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from harness import Graph, command, inspect, refusal
from onnx import TensorProto


def whole(g, dtype, *shape):
    limits = ml_dtypes.iinfo(dtype)
    return g.rng.integers(limits.min, limits.max + 1, shape).astype(dtype)


def scales(g, *shape):
    return g.const(g.rng.uniform(0.001, 0.004, shape), np.float32)


def test_quotients_next_to_a_tie_round_as_exact_division_does(check):
    g = Graph(21)
    scale = g.rng.uniform(0.01, 3, 64).astype(np.float32)
    ties = (np.arange(-300, 300, dtype=np.float32)[:, None] + 0.5) * scale
    values = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, 1e9)])
    x, zero = g.input(values), g.const(np.zeros(64), np.int16)
    cases = {
        g.QuantizeLinear(x, g.const(scale), zero): np.rint(values / scale).astype(np.int16),
        g.QuantizeLinear(x, g.const(scale[0])): np.uint8(np.rint(values / scale[0]).clip(0, 255)),
    }
    check(g, *cases, expected=cases.values())


def test_a_nan_is_quantised_to_the_lowest_number(check):
    g = Graph()
    x = g.input(np.tile([np.nan, -np.inf, np.inf, 1], 8), np.float32)
    cases = itertools.product((0.5, np.inf), (np.int8, np.uint8))
    check(g, *(g.QuantizeLinear(x, g.scalar(scale), g.const(3, kind)) for scale, kind in cases))


def test_weights_are_widened_in_the_loads_of_their_readers(check_sizes):
    def build(rows):
        g = Graph(21)
        blocked = g.DequantizeLinear(
            g.const(whole(g, ml_dtypes.int4, 250, 203)),
            scales(g, 8, 203),
            g.const(whole(g, ml_dtypes.int4, 8, 203)),
            axis=0,
            block_size=32,
        )
        table = g.DequantizeLinear(g.const(whole(g, np.int8, 100, 203)), scales(g, 100), axis=0)
        half = g.Cast(g.const(g.normal(100, 64), np.float16), to=TensorProto.FLOAT)
        x = g.input(g.normal(rows, 250), declared=["rows", 250])
        y = g.MatMul(g.MatMul(g.MatMul(x, blocked), g.Transpose(table)), half)
        return g, [y, g.Gather(table, g.input([3, 99], np.int64))]

    facts = inspect(check_sizes(build, (1,), (70,), atol=1e-4))
    assert facts["weight_bytes"] < 75_000  # 58,475 without scales and padding
    assert all(variant["dispatches"] == 4 for variant in facts["variants"])


def test_dynamic_quantisation_feeds_an_integer_product(check_sizes):
    def build(rows, size):
        g = Graph()
        weights = g.const(whole(g, np.uint8, 96, 37)), g.const(whole(g, np.uint8, 37))
        x = g.input(g.normal(2, rows, 96) * size, declared=[2, "rows", 96])
        q, scale, zero = g.DynamicQuantizeLinear(x, outputs=3)
        return g, [q, scale, zero, g.MatMulInteger(q, weights[0], zero, weights[1])]

    check_sizes(build, (1, 1), (19, 50), (3, 0), rtol=0, atol=0)


def test_convolutions_pad_with_the_zero_point_and_scale_by_channel(check):
    g = Graph()
    x, zero = g.input(whole(g, np.uint8, 1, 16, 9, 9)), g.const(117, np.uint8)
    w, w_zero = g.const(whole(g, np.uint8, 24, 8, 3, 3)), g.const(128, np.uint8)
    bias = g.const(whole(g, np.int16, 24), np.int32)
    window = {"pads": [1, 1, 2, 0], "strides": [2, 1], "group": 2}
    scaled = [x, g.scalar(0.02), zero, w, scales(g, 24), w_zero, g.scalar(0.03), zero, bias]
    check(g, g.ConvInteger(x, w, zero, w_zero, **window), g.QLinearConv(*scaled, **window))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_products_between_dequantisations_take_dot_products_of_bytes(check, dtype):
    g = Graph()

    def real(value, scale, zero, **axis):
        return g.DequantizeLinear(value, scale, g.const(zero, dtype), **axis)

    image = real(g.input(whole(g, dtype, 1, 20, 17, 15)), g.scalar(0.02), 19)
    filters = real(g.const(whole(g, dtype, 45, 20, 3, 3)), scales(g, 45), [7] * 45, axis=0)
    rows = real(g.input(whole(g, dtype, 70, 131)), g.scalar(0.03), 101)
    weights = real(g.const(whole(g, dtype, 131, 66)), scales(g, 66), whole(g, dtype, 66))
    pack = check(g, g.Conv(image, filters, pads=[1, 0, 2, 1]), g.MatMul(rows, weights), atol=1e-4)
    glsl = command("vkmlc", pack.with_suffix(".onnx"), "--emit=glsl", "--target=desktop").stdout
    kernels = [kernel for kernel in glsl.split("// desktop") if kernel.startswith(" ")]
    assert sum("dotPacked" in kernel for kernel in kernels) == 2


@pytest.mark.parametrize("form", ["qdq", "operator"])
def test_without_dot_products_a_convolution_takes_winograds_form_at_load(check, form):
    def build(g, is_quantised):
        x, zero = g.input(whole(g, np.uint8, 1, 32, 24, 24)), g.const(117, np.uint8)
        # On AVX2, ONNX Runtime's sums of two products saturate unless the weights have 7 bits.
        w, w_zero = g.const(whole(g, np.int8, 40, 32, 3, 3) // 2), g.const(np.zeros(40), np.int8)
        step, unit, out = g.scalar(0.02), scales(g, 40), g.scalar(0.05)
        if is_quantised and form == "operator":
            return g.QLinearConv(x, step, zero, w, unit, w_zero, out, zero, pads=[1] * 4)
        real = (
            g.DequantizeLinear(w, unit, w_zero, axis=0) if is_quantised else g.weight(40, 32, 3, 3)
        )
        y = g.Conv(g.DequantizeLinear(x, step, zero), real, pads=[1] * 4)
        return g.QuantizeLinear(y, out, zero)

    def dispatches(is_quantised):
        g = Graph()
        # A sum next to a tie may round either way.
        y = g.Cast(build(g, is_quantised), to=TensorProto.FLOAT)
        facts = inspect(check(g, y, rtol=0, atol=1))
        return {each["target"]: each["dispatches"] for each in facts["variants"]}, facts

    (quantised, facts), (floats, _) = dispatches(True), dispatches(False)
    assert quantised["cpu"] == floats["cpu"] > floats["portable"] == quantised["portable"]
    assert facts["weight_bytes"] < 2 * 40 * 32 * 9


def test_scales_that_do_not_fit_the_blocks_are_refused(tmp_path):
    g = Graph(21)
    y = g.QuantizeLinear(g.random(4, 10), scales(g, 4, 2), block_size=4)
    assert "its scale must have shape [4, 3]" in refusal(g.model(y), tmp_path)


def test_any_op_can_read_widened_weights(check_sizes):
    def build(rows):
        g = Graph()
        w = g.Cast(g.const(g.normal(8, 1100), np.float16), to=TensorProto.FLOAT)
        x = g.input(g.normal(rows, 1100), declared=["rows", 1100])
        count = g.Shape(x, end=1)
        positions = g.Unsqueeze(g.Range(g.const(0), g.Squeeze(count), g.const(1)), g.ints(1))
        waves = g.Mul(g.Slice(w, g.ints(0), count), g.Sin(g.Cast(positions, to=TensorProto.FLOAT)))
        return g, [w, g.Concat(w, x, axis=0), g.Softmax(w), g.Add(g.Relu(x), waves)]

    check_sizes(build, (5,))
