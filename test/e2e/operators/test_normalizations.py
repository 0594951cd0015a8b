"""The operators that scale a row by its own statistics."""

import numpy as np
import pytest
from harness import Graph


@pytest.mark.parametrize("axis", [-1, 1, 0])
def test_layernorm_runs_over_all_axes_from_its_own(check, axis):
    g = Graph()
    shape = (2, 5, 12)
    x, scale, bias = g.random(*shape), g.weight(*shape[axis:]), g.weight(*shape[axis:])
    plain = g.LayerNormalization(x, scale, axis=axis, epsilon=0.1)
    check(g, plain, *g.LayerNormalization(x, scale, bias, axis=axis, outputs=3))


def test_layernorm_keeps_a_small_variance_beside_a_large_mean(check):
    g = Graph()
    x = g.input(g.normal(3, 64) + np.float32(1000))
    exact = g.feeds[x].astype(np.float64)
    want = (exact - exact.mean(1, keepdims=True)) / np.sqrt(exact.var(1, keepdims=True) + 1e-5)
    y = g.LayerNormalization(x, g.floats(*[1] * 64))
    check(g, y, expected=[want.astype("f")], atol=1e-3)


def test_rmsnorm_does_not_centre(check):
    g = Graph(opset=23)
    x = g.input(g.normal(2, 3, 10) + np.float32(2))
    check(g, g.RMSNormalization(x, g.weight(10)), g.RMSNormalization(x, g.weight(3, 10), axis=1))


@pytest.mark.parametrize("groups", [1, 3, 6])
def test_groupnorm_scales_each_channel(check, groups):
    g = Graph(opset=21)
    check(
        g, g.GroupNormalization(g.random(2, 6, 5, 4), g.weight(6), g.weight(6), num_groups=groups)
    )


def test_instancenorm_follows_a_reshape_whether_or_not_it_groups_channels(check):
    g = Graph()
    x = g.random(2, 6, 4, 5)
    shapes = [(2, 6, 4, 5), (2, 3, 40), (2, 6, 20), (2, 4, 30), (4, 3, 20), (2, 12, 10)]
    outputs = [
        g.InstanceNormalization(g.Reshape(x, g.ints(*s)), g.weight(s[1]), g.weight(s[1]))
        for s in shapes
    ]
    check(g, *outputs)


@pytest.mark.parametrize("p", [1, 2])
def test_lpnormalization_leaves_a_row_of_zeros(check, p):
    g = Graph()
    x = g.input(g.normal(3, 7) * np.float32([[1], [0], [1]]))
    check(g, g.LpNormalization(x, p=p), g.LpNormalization(x, p=p, axis=0))


@pytest.mark.parametrize("opset", [11, 13])
def test_logsoftmax_keeps_what_softmax_would_round_to_zero(check, opset):
    g = Graph(opset)
    x = g.input(g.normal(2, 3, 9, scale=200))
    check(g, g.LogSoftmax(x), g.LogSoftmax(x, axis=1), atol=1e-4)


def test_statistics_count_symbolic_sizes(check_sizes):
    def build(n, h, w):
        g = Graph(opset=23)
        x = g.input(g.normal(n, 6, h, w), declared=["N", 6, "H", "W"])
        groups = g.InstanceNormalization(
            g.Reshape(x, g.ints(0, 2, -1)), g.floats(1, 2), g.floats(3, 4)
        )
        row = g.input(g.normal(w), declared=["row"])
        return g, [
            g.Reshape(groups, g.Shape(x)),
            g.GroupNormalization(x, g.floats(*range(6)), g.floats(*range(6)), num_groups=3),
            g.LayerNormalization(x, row, row),
            g.RMSNormalization(x, row),
            g.LogSoftmax(x, axis=2),
            g.GlobalAveragePool(x),
            g.ReduceMean(x, g.ints(0, 3)),
            g.ReduceL2(x, g.ints(2), keepdims=0),
        ]

    check_sizes(build, (2, 5, 7), (1, 1, 3), (3, 9, 40), atol=1e-4)
