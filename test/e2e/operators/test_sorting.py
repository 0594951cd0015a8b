"""TopK."""

import numpy as np
import pytest
from harness import Graph, refusal


def test_top_k_breaks_ties_by_the_lower_index(check):
    g = Graph()
    values = g.rng.integers(0, 6, (5, 37, 3))
    x, wide = g.input(values, np.float32), g.input((values << 33) - values[::-1])
    check(
        g,
        *g.TopK(x, g.ints(11), axis=1, outputs=2),
        *g.TopK(x, g.ints(5), axis=0, largest=0, outputs=2),
        *g.TopK(wide, g.ints(1), outputs=2),
        *g.TopK(g.const(values, np.float32), g.ints(11), axis=1, outputs=2),
        *g.TopK(g.random(4, 1), g.ints(1), outputs=2),
        *g.TopK(x, g.ints(0), outputs=2),
    )


def test_nan_is_the_largest_in_kernels_and_in_folding(check):
    g = Graph()
    values = np.float32([0.0, np.nan, np.inf, -0.0, -np.inf, np.nan, 1])
    outputs = [
        g.TopK(made(values), g.ints(7), largest=largest, outputs=2)[1]
        for made in (g.input, g.const)
        for largest in (0, 1)
    ]
    check(g, *outputs, expected=2 * [*np.int64([[4, 0, 3, 6, 2, 1, 5], [1, 5, 2, 6, 0, 3, 4]])])


def test_top_k_follows_symbolic_sizes(check_sizes):
    def build(batch, length):
        g = Graph()
        x = g.input(g.rng.integers(0, 999, (batch, length)), np.float32, declared=["B", "N"])
        k = g.Min(g.Shape(x, start=1), g.ints(20))
        return g, g.TopK(x, k, outputs=2) + g.TopK(x, g.ints(3), largest=0, outputs=2)

    check_sizes(build, (2, 50), (1, 3), (3, 17), (1, 70001))


@pytest.mark.parametrize(("length", "count"), [(2048, 2048), (1237, 1237), (3001, 700)])
def test_long_runs_are_merged_several_elements_at_a_time(check, length, count):
    g = Graph()
    x = g.input(g.rng.integers(0, 300, (2, length)), np.float32)
    check(g, *g.TopK(x, g.ints(count), outputs=2))


def test_k_beyond_the_axis_is_refused(tmp_path):
    g = Graph()
    model = g.model(*g.TopK(g.random(4), g.ints(5), outputs=2))
    assert "must not exceed the axis's length 4" in refusal(model, tmp_path)


@pytest.mark.parametrize(
    ("dtype", "length", "count", "largest"),
    [(np.float32, 30011, 70, 1), (np.float32, 1500, 3, 0), (np.int32, 5003, 40, 0)],
)
def test_a_few_of_many_are_selected_as_a_stable_sort_would(check, dtype, length, count, largest):
    g = Graph()
    x = g.rng.integers(-400, 400, (length, 2)).astype(dtype)
    if dtype == np.float32:
        x[[7, length - 1, 90, 91], 0] = np.nan, np.inf, -np.inf, -np.nan
        x[:, 1] = np.where(x[:, 1] * (1 if largest else -1) > 0, 0.0 * x[::-1, 1], x[:, 1])
    else:
        x[:, 1] = np.iinfo(dtype).max
    keys = np.where(np.isnan(x), 1e300, np.clip(x.astype(float), -1e200, 1e200))
    order = np.argsort(-keys if largest else keys, axis=0, kind="stable")[:count]
    outputs = g.TopK(g.input(x), g.ints(count), axis=0, largest=largest, outputs=2)
    check(g, *outputs, expected=[np.take_along_axis(x, order, 0), order])
