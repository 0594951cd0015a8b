"""Functions that are composed from the scalar ones, and the operators that find positions."""

import numpy as np
from harness import Graph


def test_composed_functions_keep_their_digits_over_their_whole_range(check):
    g = Graph()
    sizes = np.concatenate([np.geomspace(1e-30, 1e30, 400), np.linspace(0, 4, 401), [89.3, np.inf]])
    sizes = np.concatenate([sizes, 1 - np.geomspace(1e-7, 0.1, 50), 1 + np.geomspace(1e-7, 1, 50)])
    values = np.float32([*sizes, *-sizes, np.nan])
    x = g.input(values)
    functions = {
        "Tan": np.tan,
        "Asin": np.arcsin,
        "Acos": np.arccos,
        "Atan": np.arctan,
        "Sinh": np.sinh,
        "Cosh": np.cosh,
        "Asinh": np.arcsinh,
        "Acosh": np.arccosh,
        "Atanh": np.arctanh,
        "Elu": lambda v: np.where(v < 0, np.expm1(v), v),
        "Mish": lambda v: v * np.tanh(np.logaddexp(0, v)),
    }
    with np.errstate(all="ignore"):
        expected = [np.float32(f(np.float64(values))) for f in functions.values()]
    check(g, *(getattr(g, kind)(x) for kind in functions), expected=expected, rtol=2e-5, atol=1e-35)


def test_integer_powers_are_exact(check):
    g = Graph()
    pairs = [(3, 39), (-2, 63), (0, 0), (-1, 1001), (-1, -4), (1, -7), (5, -1), (0, 64)]
    bases, exponents = (g.input(column, np.int64) for column in zip(*pairs, strict=True))
    roots = g.Pow(g.input([49, 50, 10000, 7, -3], np.int32), g.input([0.5, 0.5, 0.5, 11, 3], "f"))
    expected = [np.int64([3**39, -(2**63), 1, -1, 1, 1, 0, 0]), np.int32([7, 7, 100, 7**11, -27])]
    check(g, g.Pow(bases, exponents), roots, expected=expected)


def test_log_sum_exp_survives_large_and_infinite_rows(check):
    g = Graph()
    rows = np.float32([[1e4, 1e4], [-1e4, -1e4], [-np.inf, -np.inf], [np.inf, 0], [-np.inf, 2]])
    y = g.ReduceLogSumExp(g.input(rows), g.ints(1), keepdims=0)
    check(g, y, expected=[np.logaddexp(*rows.T)])


def test_positions_follow_symbolic_sizes_and_take_the_first_of_a_tie(check_sizes):
    def build(rows, columns):
        g = Graph()
        x = g.input(np.round(g.normal(rows, columns, 3)), declared=["rows", "columns", 3])
        lengths = g.input(g.rng.integers(1, columns + 1, rows), np.int64, declared=["rows"])
        best = g.ArgMax(x, axis=1, keepdims=0)
        return g, [
            best,
            g.ArgMin(x, axis=-2, select_last_index=1),
            g.Hardmax(x, axis=1),
            g.OneHot(g.Sub(best, g.ints(3)), g.ints(2), g.floats(-1, 5), axis=0),
            g.EyeLike(g.ReduceSum(x, g.ints(2), keepdims=0), k=-1),
            g.ReverseSequence(x, lengths, batch_axis=0, time_axis=1),
            g.CenterCropPad(x, g.ints(4, 4), axes=[0, 1]),
        ]

    check_sizes(build, (7, 300), (2, 1))


def test_determinants_pivot_and_may_be_zero(check):
    g = Graph()
    matrices = g.normal(4, 5, 5)
    matrices[0] = np.eye(5)[[1, 2, 0, 4, 3]]
    matrices[1, :, 1] = 0
    matrices[2, 0, 0] = 1e-9
    check(g, g.Det(g.input(matrices)), g.Det(g.random(1, 1)))


def test_sines_of_float64_keep_its_precision(check):
    g = Graph()
    angles = np.concatenate([g.rng.uniform(-1, 1, 500) * 10.0**n for n in (-9, 0, 2, 8)])
    x = g.input(angles)
    expected = np.sin(angles), np.cos(angles)
    check(g, g.Sin(x), g.Cos(x), expected=expected, rtol=1e-14, atol=1e-15)


def test_large_float64_values_are_rounded(check):
    g = Graph()
    x = np.array([3e7 + 0.3, -3e7 - 0.6, 1e12 + 0.5, 1e12 + 1.5, -2.5, 0.49, 2.0**60, np.inf])
    check(g, g.Round(g.input(x)), expected=[np.round(x)], rtol=0, atol=0)
