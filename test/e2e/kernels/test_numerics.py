"""The error bounds and the rule for NaN and infinity that docs/operator-rules.md states."""

import math

import numpy as np
import pytest
from harness import Graph, compile_model, run_pack

pytestmark = [pytest.mark.second_driver, pytest.mark.own_driver]
TINY = np.finfo(np.float32).tiny
SPECIALS = np.float32([0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 2, -2, 0.5, -0.5, 3, -3])

# For each operator: the exact function, and the most relative error.
BOUNDS = {
    "Reciprocal": (np.reciprocal, 4e-7),
    "Sqrt": (np.sqrt, 4e-7),
    "Exp": (np.exp, 2e-5),
    "Log": (np.log, 2e-5),
    "Sigmoid": (lambda x: 1 / (1 + np.exp(-x)), 2e-5),
    "Softplus": (lambda x: np.logaddexp(0, x), 2e-5),
    "Tanh": (np.tanh, 1e-5),
    "Erf": (np.vectorize(math.erf), 1e-5),
    "Sin": (np.sin, 5e-7),
    "Cos": (np.cos, 5e-7),
    "Tan": (np.tan, 1e-6),
    "Asin": (np.arcsin, 2e-6),
    "Acos": (np.arccos, 2e-6),
    "Atan": (np.arctan, 2e-6),
    "Sinh": (np.sinh, 2e-5),
    "Cosh": (np.cosh, 2e-5),
    "Asinh": (np.arcsinh, 2e-5),
    "Acosh": (np.arccosh, 2e-5),
    "Atanh": (np.arctanh, 2e-5),
}


def whole_range():
    """Normal floats of either sign, 2,000 or so to each power of two, and all those beside 1."""
    bits = np.arange(0x00800000, 0x7F800000, 4099, dtype=np.uint32)
    sizes = np.concatenate([bits, np.arange(0x3F7FF000, 0x3F801000, dtype=np.uint32)]).view("f")
    return np.concatenate([sizes, -sizes, SPECIALS])


def worst_error(got, exact):
    """Relative; infinite for a wrong NaN or infinity. What is below 4 TINY may be flushed."""
    with np.errstate(all="ignore"):
        largest = np.float64(np.finfo("f").max)
        error = abs(
            np.clip(got, -largest, largest) - np.clip(exact, -largest, largest)
        ) / np.minimum(abs(exact), largest)
        error[
            (got == exact) | (np.isnan(got) & np.isnan(exact)) | (abs(got - exact) < 4 * TINY)
        ] = 0
        error[np.isinf(exact) & (got != exact)] = np.inf
    return np.nan_to_num(error, nan=np.inf, posinf=np.inf)


def test_each_function_is_within_its_bound_over_all_floats(tmp_path, variants):
    g = Graph()
    values = whole_range()
    x = g.input(values)
    pack = compile_model(g.model(*(getattr(g, kind)(x) for kind in BOUNDS)), tmp_path)
    with np.errstate(all="ignore"):
        exact = [function(np.float64(values)) for function, _ in BOUNDS.values()]
    beyond = {}
    for variant in variants:
        results = run_pack(pack, [values], len(BOUNDS), "--variant", variant)
        for (kind, (_, bound)), got, want in zip(BOUNDS.items(), results, exact, strict=True):
            error = worst_error(got, want)
            if error.max() > bound:
                beyond[kind] = f"{error.max():.1e} at {values[error.argmax()]} on {variant}"
    assert not beyond


def test_powers_are_within_their_bound(tmp_path, variants):
    g = Graph()
    bases = np.float32(
        np.exp(g.rng.uniform(-80, 80, 1 << 16) * g.rng.choice([1, 1e-2, 1e-5], 1 << 16))
    )
    exponents = np.float32(
        g.rng.uniform(-80, 80, bases.size) / np.maximum(abs(np.log(bases)), 1e-6)
    )
    pack = compile_model(g.model(g.Pow(g.input(bases), g.input(exponents))), tmp_path)
    for variant in variants:
        got = run_pack(pack, g.feeds.values(), 1, "--variant", variant)[0]
        assert worst_error(got, np.float64(bases) ** exponents).max() < 4e-7


@pytest.mark.parametrize("operand", ["input", "const"], ids=["kernels", "folding"])
def test_nan_and_infinity_behave_as_in_numpy(check, operand):
    g = Graph()
    a, b = (np.array(side) for side in np.meshgrid(SPECIALS, SPECIALS))
    x, y = getattr(g, operand)(a), getattr(g, operand)(b)
    pairs = np.stack([a, b], -1)
    both = getattr(g, operand)(pairs)
    with np.errstate(all="ignore"):
        cases = {
            g.Add(x, y): a + b,
            g.Mul(x, y): a * b,
            g.Div(x, y): a / b,
            g.Pow(x, y): a**b,
            g.Max(x, y): np.maximum(a, b),
            g.Min(x, y): np.minimum(a, b),
            g.Less(x, y): a < b,
            g.GreaterOrEqual(x, y): a >= b,
            g.Equal(x, y): a == b,
            g.Relu(x): np.maximum(a, 0),
            g.Clip(x, g.scalar(-1), g.scalar(1)): np.clip(a, -1, 1),
            g.Sqrt(x): np.sqrt(a),
            g.Log(x): np.log(a),
            g.Exp(x): np.exp(a),
            g.Tanh(x): np.tanh(a),
            g.ReduceMax(both, g.ints(2), keepdims=0): pairs.max(2),
            g.ReduceMin(both, g.ints(2), keepdims=0): pairs.min(2),
            g.MaxPool(both, kernel_shape=[2]): pairs.max(2, keepdims=True),
        }
    check(g, *cases, expected=list(cases.values()))


def test_a_nan_spreads_over_its_row_of_a_softmax_and_of_attention(check):
    g = Graph()
    queries, keys = g.normal(1, 2, 5, 8), g.normal(1, 2, 8, 6)
    queries[0, 1, 2, 3] = keys[0, 0, 1, 4] = np.nan
    q, values = g.input(queries), g.normal(1, 2, 6, 8)
    mixed = g.MatMul(g.Softmax(g.MatMul(q, g.input(keys))), g.input(values))

    def softmax(x):
        return np.exp(x) / np.exp(x).sum(-1, keepdims=True)

    check(g, g.Softmax(q), mixed, expected=[softmax(queries), softmax(queries @ keys) @ values])
