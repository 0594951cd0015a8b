"""Reductions, Softmax and BatchNormalization."""

import numpy as np
import pytest
from harness import Graph

REDUCTIONS = ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd")


def statistics(g, *shape):
    return *(g.weight(*shape) for _ in range(3)), g.const(g.rng.uniform(0.1, 2, shape), "f")


@pytest.mark.parametrize("kind", [*REDUCTIONS, "ReduceL1", "ReduceL2", "ReduceSumSquare"])
def test_reduction_takes_any_axes(check, kind):
    g = Graph()
    reduce, x = getattr(g, kind), g.random(2, 3, 4, 5)
    check(
        g,
        reduce(x, g.ints(1)),
        reduce(x, g.ints(-1, 0), keepdims=0),
        reduce(x, keepdims=0),
        reduce(x, g.ints(), noop_with_empty_axes=1),
        reduce(g.random()),
    )


def test_int32_reductions_are_exact(check):
    g = Graph()
    x = g.input([[-700, 3, -5], [1001, 2, 999]], np.int32)
    check(g, *(getattr(g, kind)(x, g.ints(1)) for kind in REDUCTIONS))


def test_reduction_over_no_elements_gives_its_identity(check):
    g = Graph()
    x = g.random(2, 0)
    outputs = [kind(x, g.ints(1)) for kind in (g.ReduceSum, g.ReduceProd, g.ReduceMax, g.ReduceMin)]
    check(g, *outputs, expected=[np.full((2, 1), value, "f") for value in (0, 1, -np.inf, np.inf)])


def test_softmax_survives_large_and_masked_scores(check):
    g = Graph()
    scores = g.normal(3, 4, 70) + np.float32([1e4, 0, -1e4]).reshape(3, 1, 1)
    scores[1, 1:, :69] = -np.inf
    x = g.input(scores)
    check(g, g.Softmax(x), g.Softmax(x, axis=0), g.Softmax(x, axis=-2))


def test_batchnorm_runs_along_the_channels_of_any_rank(check):
    g = Graph()
    shapes = [(3, 3), (3, 3, 3), (2, 3, 3, 3), (1, 3, 2, 3, 4)]
    outputs = [g.BatchNormalization(g.random(*shape), *statistics(g, 3)) for shape in shapes]
    outputs.append(g.BatchNormalization(g.random(5), *statistics(g, 1), epsilon=0.5))
    at_run_time = [g.input(g.constants[name]) for name in statistics(g, 3)]
    check(g, *outputs, g.BatchNormalization(g.random(2, 3, 4), *at_run_time))


def test_batchnorm_after_a_product_keeps_the_product_intact(check):
    g = Graph()
    conv = g.Conv(g.random(1, 4, 5, 5), g.weight(6, 2, 3, 3), g.weight(6), group=2)
    dense = g.Gemm(g.random(3, 5), g.weight(6, 5), g.weight(6), transB=1)
    rows = g.MatMul(g.random(2, 6, 5), g.weight(5, 6))
    check(g, *(g.BatchNormalization(x, *statistics(g, 6)) for x in (conv, dense, rows)), conv)


def test_batchnorm_in_training_mode_uses_the_batch(check):
    g = Graph()
    x = g.random(4, 3, 5)
    check(g, *g.BatchNormalization(x, *statistics(g, 3), training_mode=1, momentum=0.8, outputs=3))
