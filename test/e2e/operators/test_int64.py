"""int64 on the device, where it is two words."""

import itertools

import numpy as np
from harness import Graph
from onnx import TensorProto

FLOAT, INT32, INT64, BOOL = (
    TensorProto.FLOAT,
    TensorProto.INT32,
    TensorProto.INT64,
    TensorProto.BOOL,
)
SIZES = [1, 2, 7, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**40 + 7, 3**39, 2**63 - 1]
EDGES = [0, *SIZES, *(-size for size in SIZES), -(2**63)]


def all_pairs(g):
    pairs = np.array(list(itertools.product(EDGES, repeat=2)), np.int64)
    return g.input(pairs[:, 0]), g.input(pairs[:, 1]), pairs[:, 0], pairs[:, 1]


def test_arithmetic_carries_and_wraps(check):
    g = Graph()
    a, b, x, y = all_pairs(g)
    outputs = [kind(a, b) for kind in (g.Add, g.Sub, g.Mul, g.Min, g.Max)]
    outputs += [kind(a) for kind in (g.Neg, g.Abs, g.Sign)]
    expected = [x + y, x - y, x * y, np.minimum(x, y), np.maximum(x, y), -x, abs(x), np.sign(x)]
    check(g, *outputs, expected=expected)


def test_division_is_exact(check):
    g = Graph()
    x, y = np.array([pair for pair in itertools.product(EDGES, repeat=2) if pair[1]], np.int64).T
    a, b = g.input(x), g.input(y)
    with np.errstate(all="ignore"):
        expected = [(x - np.fmod(x, y)) // y, np.mod(x, y), np.fmod(x, y)]
    check(g, g.Div(a, b), g.Mod(a, b), g.Mod(a, b, fmod=1), expected=expected)


def test_comparisons_read_both_words(check):
    g = Graph()
    a, b, _, _ = all_pairs(g)
    tests = [kind(a, b) for kind in (g.Less, g.LessOrEqual, g.Equal)] + [g.Cast(a, to=BOOL)]
    check(g, *(g.Cast(test, to=INT64) for test in tests), g.Where(tests[0], b, g.ints(-(2**35))))


def test_casts_round_once_and_keep_the_sign(check):
    g = Graph()
    whole = g.input([*EDGES, 2**40 + 2**16 + 1, -(2**33) - 513], np.int64)
    real = g.input([0, -0.9, 2.5, -7.9, 3e9, -3e9, 2**40 + 2**20, -9e18, -(2.0**63)], np.float32)
    narrow = [g.input([-128, -1, 127], dtype) for dtype in (np.int8, np.int32)]
    outputs = [g.Cast(x, to=INT64) for x in (real, *narrow)]
    check(g, *outputs, g.Cast(whole, to=FLOAT), g.Cast(whole, to=INT32), rtol=0, atol=0)


def test_a_float_beyond_int64_saturates(check):
    g = Graph()
    y = g.Cast(g.input([1e19, np.inf, -1e19, -np.inf, np.nan], np.float32), to=INT64)
    check(g, y, expected=[np.int64([2**63 - 1] * 2 + [-(2**63)] * 2 + [0])])


def test_reductions_and_products_keep_both_words(check):
    g = Graph()
    x = g.rng.integers(-(2**40), 2**40, (3, 700))
    y = g.rng.integers(-9, 9, (700, 5))
    a = g.input(x)
    outputs = [kind(a, g.ints(1), keepdims=0) for kind in (g.ReduceSum, g.ReduceMax, g.ReduceMin)]
    check(g, *outputs, g.MatMul(a, g.input(y)), expected=[x.sum(1), x.max(1), x.min(1), x @ y])
