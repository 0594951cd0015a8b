"""GatherElements, GatherND and Trilu."""

import numpy as np
import pytest
from harness import Graph


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_gather_elements_picks_along_one_axis_of_a_larger_source(check, dtype):
    g = Graph()
    x, outputs = g.random(3, 4, 5), []
    for axis, length in enumerate((3, 4, 5)):
        indices = g.rng.integers(-length, length, (2, 4, 3))
        for source in (g.input, g.const):
            outputs.append(g.GatherElements(x, source(indices, dtype), axis=axis - 3))
    check(g, *outputs)


@pytest.mark.parametrize(("batch_dims", "width"), [(0, 1), (0, 2), (0, 3), (1, 1), (1, 2), (2, 1)])
def test_gather_nd_picks_slices_by_tuples(check, batch_dims, width):
    g = Graph()
    x, indices = g.random(3, 4, 5), g.rng.integers(-3, 3, (3, 4, 2, width))
    check(g, *(g.GatherND(x, made(indices), batch_dims=batch_dims) for made in (g.input, g.const)))


@pytest.mark.parametrize("upper", [0, 1])
def test_trilu_takes_its_diagonal_at_any_time(check, upper):
    g = Graph()
    x, whole = g.random(2, 4, 5), g.input(g.rng.integers(1, 9, (3, 3)))
    edges = [g.const(k, np.int64) for k in (-9, -1, 2)] + [g.input(1, np.int64)]
    check(g, g.Trilu(whole, upper=upper), *(g.Trilu(x, k, upper=upper) for k in edges))


def test_gathers_follow_symbolic_sizes(check_sizes):
    def build(rows, columns):
        g = Graph()
        x = g.input(g.normal(rows, columns), declared=["R", "C"])
        picks = g.input(g.rng.integers(-columns, columns, (rows, 3)), declared=["R", 3])
        zero, one = g.const(0, np.int64), g.const(1, np.int64)
        height, width = (g.Gather(g.Shape(x), axis) for axis in (zero, one))
        down = g.Unsqueeze(g.Range(zero, height, one), g.ints(1, 2))
        across = g.Unsqueeze(g.Range(zero, width, one), g.ints(0, 2))
        grid = g.Shape(g.Max(down, across))
        return g, [
            g.GatherElements(x, picks, axis=1),
            g.GatherND(x, g.Unsqueeze(picks, g.ints(2)), batch_dims=1),
            g.GatherND(x, g.Concat(g.Expand(down, grid), g.Expand(across, grid), axis=-1)),
            g.Gather(x, g.const(-1, np.int64), axis=1),
            g.Gather(x, g.Sub(g.Unsqueeze(height, g.ints(0)), one)),
            g.Gather(x, g.ints(-1, 0, 0), axis=1),
            g.Trilu(x, g.Sub(width, height), upper=0),
        ]

    check_sizes(build, (3, 5), (1, 1), (9, 2))
