"""CumSum and CumProd."""

import numpy as np
from harness import Graph


def test_running_sums_take_every_direction_on_every_axis(check):
    g = Graph()
    x, outputs = g.random(3, 17, 1, 260), []
    for axis in range(4):
        for exclusive, reverse in ((axis % 2, 0), (1 - axis % 2, 1)):
            along = g.const(axis - 4, np.int32)
            outputs.append(g.CumSum(x, along, exclusive=exclusive, reverse=reverse))
    wide = g.input(g.rng.integers(-(2**50), 2**50, 40))
    check(g, *outputs, g.CumSum(wide, g.const(0, np.int64)), atol=1e-4)


def test_running_products_start_from_one(check):
    g = Graph(opset=26)
    values = 1 + g.normal(2, 40, scale=0.1)
    y = g.CumProd(g.input(values), g.const(1, np.int64), exclusive=1)
    check(g, y, expected=[np.cumprod(values, axis=1) / values])


def test_an_infinity_reaches_only_the_totals_after_it(check):
    g = Graph()
    x = g.input([1, 2, np.inf, 3, -np.inf, 4], np.float32)
    check(g, g.CumSum(x, g.const(0, np.int64), exclusive=1))


def test_running_sums_follow_symbolic_sizes(check_sizes):
    def build(batch, length):
        g = Graph()
        x = g.input(g.rng.integers(-9, 9, (batch, length)), np.int32, declared=["B", "N"])
        return g, [g.CumSum(x, g.const(1, np.int64), exclusive=1, reverse=1)]

    check_sizes(build, (2, 5), (1, 1), (2, 0), (3, 257), (1, 70001))
