"""Forms that later opsets dropped. ONNX Runtime has few kernels before opset 7; NumPy stands in."""

import numpy as np
import pytest
from harness import Graph


@pytest.mark.parametrize("opset", [1, 6])
def test_operands_line_up_at_an_axis_before_opset_7(check, opset):
    g = Graph(opset)
    x, channels, rows = g.random(3, 3, 3), g.random(3), g.random(3, 3)
    a, b, c = g.feeds.values()
    check(
        g,
        g.Add(x, channels, broadcast=1, axis=1),
        g.Sub(x, channels, broadcast=1),
        g.Mul(x, rows, broadcast=1, axis=0),
        g.PRelu(x, channels),
        g.Gemm(rows, rows, channels, broadcast=1),
        expected=[
            a + b[:, None],
            a - b,
            a * c[..., None],
            np.where(a < 0, a * b[:, None], a),
            c @ c + b,
        ],
    )


def test_opset_1_spells_its_attributes_its_own_way(check):
    g = Graph(opset=1)
    x = g.input(g.normal(2, 4, scale=5))
    a = g.feeds[x]
    check(
        g,
        g.Cast(x, to="INT32"),
        g.Reshape(x, shape=[4, -1]),
        g.Pad(x, paddings=[0, 1, 0, 2], value=3.0),
        g.Concat(x, x),
        g.Clip(x, min=0.0),
        g.Relu(x, consumed_inputs=[0]),
        expected=[
            a.astype(np.int32),
            a.reshape(4, 2),
            np.pad(a, [(0, 0), (1, 2)], constant_values=3),
            np.hstack([a, a]),
            *[a.clip(0)] * 2,
        ],
    )


@pytest.mark.parametrize("opset", [7, 9])
def test_lists_and_bounds_are_attributes_before_opset_10(check, opset):
    g = Graph(opset)
    x = g.random(2, 1, 6)
    check(
        g,
        g.Slice(x, starts=[1, -4], ends=[2**63 - 1, -1], axes=[0, 2]),
        g.Pad(x, pads=[0, 1, 2, 0, 0, 1], value=1.5),
        g.Pad(x, pads=[0, 0, 2, 0, 0, 1], mode="reflect"),
        g.Clip(x, min=-0.5, max=0.5),
        g.Clip(x, max=0.0),
        g.Dropout(x, ratio=0.3),
    )


@pytest.mark.parametrize("opset", [7, 12])
def test_axes_are_attributes_before_opset_13(check, opset):
    g = Graph(opset)
    x = g.random(2, 1, 6)
    check(
        g,
        g.Squeeze(x, axes=[1]),
        g.Unsqueeze(x, axes=[0, 4]),
        *g.Split(x, axis=2, split=[1, 5], outputs=2),
        *g.Split(x, outputs=2),
        g.ReduceSum(x, axes=[0, 2], keepdims=0),
        g.ReduceMean(x, axes=[2]),
        g.ReduceMax(x),
    )


@pytest.mark.parametrize("opset", [1, 11, 13])
def test_softmax_flattens_from_its_axis_before_opset_13(check, opset):
    g = Graph(opset)
    x = g.random(2, 3, 4)
    check(g, g.Softmax(x), g.Softmax(x, axis=0))


@pytest.mark.parametrize("shape", [(3,), (3, 4)])
def test_batchnorm_that_is_not_spatial_may_have_parameters_for_each_element(check, shape):
    g = Graph(opset=7)
    x = g.random(2, 3, 4)
    values = g.rng.uniform(0.5, 2, (4, *shape)).astype(np.float32)
    scale, bias, mean, variance = values.reshape(4, 3, -1)
    expected = (g.feeds[x] - mean) / np.sqrt(variance + 1e-5) * scale + bias
    y = g.BatchNormalization(x, *map(g.const, values), spatial=0)
    g.nodes[-1].output.extend([""] * 4)  # Outputs that are left out do not ask for training.
    check(g, y, expected=[expected])


def test_norms_that_onnx_runtime_has_ahead_of_onnx_or_after_it(check):
    g = Graph(14)
    check(g, g.LayerNormalization(g.random(2, 3, 16), g.weight(16), g.weight(16)))
    g = Graph(18)
    x, scale, bias = g.normal(2, 6, 4), g.normal(2, 1), g.normal(2, 1)
    groups = x.reshape(2, 2, -1)
    normal = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    y = g.GroupNormalization(g.input(x), g.const(scale[:, 0]), g.const(bias[:, 0]), num_groups=2)
    check(g, y, expected=[(normal * scale + bias).reshape(x.shape)])
