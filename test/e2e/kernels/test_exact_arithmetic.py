"""Arithmetic that a driver may regroup, fold or approximate, and that models need as it is."""

import os

import numpy as np
import pytest
from harness import Graph, assert_close, command, compile_model, oracle, run_pack, unkind
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

pytestmark = [
    pytest.mark.second_driver,
    pytest.mark.own_driver,
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]

EXACT = {"rtol": 0, "atol": 0}
SPECIAL = [0.0, -0.0, 1.0, -3.0, np.inf, -np.inf, np.nan, 3e38, -2e38]


def bits(g, x):
    """Shows every bit of `x`, through a node that needs them all."""
    return g.BitCast(x, to=TensorProto.INT32)


def test_an_epsilon_survives_beside_a_difference(check):
    g = Graph(13)
    x = g.input([np.full((4, 4), 0.5), g.normal(4, 4)], np.float32)
    low, high = g.ReduceMin(x, axes=[1, 2]), g.ReduceMax(x, axes=[1, 2])
    p, one, tiny = g.input([1, 0.5], np.float32), g.scalar(1), g.scalar(1e-9)
    magic = g.scalar(3 * 2**22)
    cosine = g.MatMul(g.input([[-1, 0]], np.float32), g.const([[1, 0.5], [0, 1]], np.float32))
    check(
        g,
        g.Div(g.Sub(x, low), g.Add(g.Sub(high, low), g.scalar(1e-8))),
        g.Log(g.Add(g.Sub(one, p), tiny)),
        g.Sub(g.Add(g.Mul(x, g.scalar(7.3)), magic), magic),
        g.Log(g.Add(g.Add(cosine, one), tiny)),
        g.Mul(g.Mul(g.Mul(p, g.scalar(1e-30)), g.scalar(1e30)), g.scalar(1e30)),
    )


def test_only_accumulation_is_left_to_the_driver(tmp_path):
    g = Graph()
    y = g.Add(g.MatMul(g.random(64, 64), g.weight(64, 64)), g.weight(64))
    model = compile_model(g.model(y), tmp_path).with_suffix(".onnx")
    for target in "cpu", "desktop":
        spirv = command("vkmlc", model, "--target", target, "--emit", "spirv").stdout
        assert spirv.count("NoContraction") == 1 < spirv.count("OpFAdd")


def test_infinities_and_nan_pass_through_constant_operands(check):
    g = Graph()
    x = g.input(SPECIAL, np.float32)
    zero = g.scalar(0)
    check(
        g,
        g.Div(x, zero),
        g.Div(x, g.scalar(-0.0)),
        g.Div(zero, x),
        g.Div(x, x),
        g.Mul(x, zero),
        g.IsNaN(g.Mul(x, zero)),
        g.Sub(x, x),
        g.Equal(g.Sub(x, x), zero),
        g.Equal(x, x),
        g.Add(x, g.scalar(-np.inf)),
        g.Mul(x, g.scalar(np.inf)),
        g.Not(g.Less(x, zero)),
        g.Reciprocal(g.Add(g.Neg(x), zero)),
    )


def test_a_mask_of_minus_infinity_hides_its_keys(check):
    g = Graph(23)
    mask = g.Log(g.input(np.tril(np.ones((9, 9))), np.float32))
    q, k, v = (g.random(1, 2, 9, 8) for _ in range(3))
    check(g, g.Attention(q, k, v, mask), g.Softmax(g.Add(g.random(9, 9), mask)))


def test_a_constant_mask_needs_no_preserved_infinities(tmp_path, variants):
    g = Graph(24)
    q, k, v = (g.random(1, 1, 3, 8) for _ in range(3))
    model = g.model(g.Attention(q, k, v, g.input(np.ones((3, 2), bool))))
    pack = compile_model(model, tmp_path)
    [want] = ReferenceEvaluator(model).run(None, g.feeds)
    for variant in variants:
        got = run_pack(pack, g.feeds.values(), 1, "--variant", variant, env=unkind("ulps,finite"))
        assert_close(got[0], want, variant)


def test_quotients_that_are_rounded_or_compared_are_exact(check):
    g = Graph()
    whole = np.arange(1, 400, dtype=np.float32)
    n, same, multiple = g.input(whole), g.input(whole), g.input(whole * 7)
    picture = g.input(np.stack([whole, whole / 2], 1))
    scaled = g.Mul(g.Div(picture, g.ReduceMax(picture, g.ints(1))), g.scalar(255))
    rows = g.Reshape(g.Div(multiple, n), g.ints(-1, 7))
    check(
        g,
        g.Floor(g.Div(n, same)),
        g.Ceil(g.Div(multiple, n)),
        g.Cast(scaled, to=TensorProto.UINT8),
        g.Less(g.Div(n, same), g.scalar(1)),
        g.Floor(g.MatMul(rows, g.const(np.eye(7), np.float32))),
        g.Floor(g.ReduceMean(g.input(np.repeat(whole[:, None], 41, 1)), g.ints(1))),
        g.Floor(g.Sqrt(g.input(whole**2))),
        **EXACT,
    )


def test_regions_whose_side_the_bins_divide_take_the_right_number_of_samples(check):
    g = Graph()
    boxes = g.input([[1, 2, 1 + side, 2 + side] for side in (7, 14, 21, 28, 35)], np.float32)
    images = g.input(np.zeros(5, np.int64))
    check(g, g.RoiAlign(g.random(1, 2, 40, 40), boxes, images, output_height=7, output_width=7))


def test_a_quotient_is_exact_across_a_loop(check):
    g = Graph()
    n = g.input(np.arange(1, 200), np.float32)
    value = helper.make_tensor_value_info
    body = helper.make_graph(
        [helper.make_node("Neg", ["before"], ["after"])],
        "body",
        [
            value("step", TensorProto.INT64, []),
            value("go", TensorProto.BOOL, []),
            value("before", TensorProto.FLOAT, [199]),
        ],
        [value("go", TensorProto.BOOL, []), value("after", TensorProto.FLOAT, [199])],
    )
    turned = g.Loop(g.const(20), g.const(True), g.Div(g.Mul(n, g.scalar(3)), n), body=body)
    check(g, g.Floor(turned), g.Ceil(turned), **EXACT)


def test_exact_quotients_and_roots_are_correctly_rounded(check):
    g = Graph(26)
    x, y = (np.float32(np.exp2(g.rng.uniform(-60, 60, 1 << 16))) for _ in range(2))
    x[:3], y[:3] = (3e38, 1e38, 4), (2e38, 3e38, 4)
    outputs = bits(g, g.Div(g.input(-x), g.input(y))), bits(g, g.Sqrt(g.input(x)))
    check(g, *outputs, expected=[(-x / y).view(np.int32), np.sqrt(x).view(np.int32)])


def test_exponentials_and_logarithms_that_decide_are_within_a_unit(check):
    g = Graph(26)
    x = np.float32([0, *g.rng.uniform(-87, 88.7, 1 << 15)])
    y = np.float32([1, *np.exp2(g.rng.uniform(-125, 127, 1 << 14)), *g.rng.uniform(0.5, 2, 9999)])
    results = (g.Exp(g.input(x)), g.Log(g.input(y)))
    twice = [g.BitCast(bits(g, result), to=TensorProto.FLOAT) for result in results]
    expected = [np.float32(np.exp(np.float64(x))), np.float32(np.log(np.float64(y)))]
    check(g, *twice, expected=expected, rtol=2**-23, atol=0)


def test_logarithms_of_powers_and_special_values_decide_as_on_a_cpu(check):
    g = Graph()
    powers = np.float32(2) ** np.arange(12, dtype=np.float32)
    special, zero = g.input(SPECIAL, np.float32), g.scalar(0)
    levels = g.Floor(g.Div(g.Log(g.input(powers)), g.Log(g.input(2, np.float32))))
    decided = [g.Ceil(f(special)) for f in (g.Exp, g.Log, g.Sqrt, lambda x: g.Div(x, zero))]
    values = np.float32(SPECIAL)
    expected = [np.ceil(f(values)) for f in (np.exp, np.log, np.sqrt, lambda x: x / np.float32(0))]
    check(g, levels, *decided, expected=[np.arange(12, dtype=np.float32), *expected], **EXACT)


def exact_powers(dtype):
    """Each (root^(2^k))^(n / 2^k), for small roots, that the type can hold."""
    most = 2 ** (np.finfo(dtype).nmant + 1)
    cases = [(2.0, n, 2.0**n) for n in range(-126, 128)] + [
        (4.0, -1.5, 0.125),
        (-3.0, 15, -(3**15)),
    ]
    for root in range(3, 4096):
        for parts in 1, 2, 4, 8:
            counts = [n for n in range(1, 34) if root ** max(n, parts) < most]
            cases += [(root**parts, n / parts, root**n) for n in counts]
            cases += [((root / 16) ** parts, n / parts, (root / 16) ** n) for n in counts[:8]]
    return [np.array(column, dtype) for column in zip(*cases, strict=True)]


def test_a_power_that_a_float_holds_is_exact(check):
    g = Graph()
    bases, exponents, powers = exact_powers(np.float32)
    check(g, g.Pow(g.input(bases), g.input(exponents)), expected=[powers], **EXACT)


@pytest.mark.skipif(os.getenv("VKMLC_DRIVER") == "swiftshader", reason="it lacks shaderFloat64")
def test_float64_is_as_exact(check):
    g = Graph()
    bases, exponents, powers = exact_powers(np.float64)
    whole = np.arange(1.0, 400)
    x, p = g.input(whole), g.input([1.0])
    check(
        g,
        g.Pow(g.input(bases), g.input(exponents)),
        g.Div(g.input(whole * 49), x),
        g.Sqrt(g.input(whole**2)),
        g.Add(g.Sub(g.const(1.0), p), g.const(1e-30)),
        g.Div(g.input([1, -1, 0.0]), g.const(0.0)),
        expected=[powers, np.full(399, 49.0), whole, np.array([1e-30]), np.array([1, -1, 0]) / 0.0],
        **EXACT,
    )


def half_norm(g, x, between):
    centred = g.Sub(x, g.ReduceMean(x, axes=[-1]))
    variance = g.ReduceMean(between(g.Pow(centred, g.const(2, np.float16))), axes=[-1])
    return g.Div(centred, g.Sqrt(g.Add(variance, g.const(1e-5, np.float16))))


@pytest.mark.parametrize("flags", [(), ("--precision", "fp16")])
def test_a_float16_model_rounds_only_what_leaves_it(check, flags):
    g = Graph(14)
    values = g.normal(6, 96, scale=3)
    values[::2, 5] = 800
    x, wide = g.input(values, np.float16), np.float64(np.float16(values))
    normed = (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + 1e-5)
    everywhere = g.const(np.ones(96, bool))

    def moved(squares):
        turned = g.Transpose(g.Reshape(g.Transpose(squares), g.ints(96, -1)))
        return g.Where(everywhere, turned, g.const(0, np.float16))

    squares = g.Mul(x, x)
    check(
        g,
        half_norm(g, x, lambda same: same),
        half_norm(g, x, moved),
        g.Cast(squares, to=TensorProto.FLOAT),
        g.Less(squares, g.const(np.inf, np.float16)),
        squares,
        expected=[
            *[np.float16(normed)] * 2,
            np.float32(wide**2),
            wide < np.inf,
            np.float16(wide**2),
        ],
        flags=flags,
        rtol=1e-2,
        atol=2e-3,
    )


def test_a_models_own_cast_to_float16_still_rounds(check):
    g = Graph()
    half = g.Cast(g.Abs(g.input([1.0001, 1e5], np.float32)), to=TensorProto.FLOAT16)
    expected = [np.float32([1, np.inf])]
    check(g, g.Cast(g.Abs(half), to=TensorProto.FLOAT), expected=expected, **EXACT)


def test_winograd_spreads_rounding_and_nan_only_over_its_tiles(tmp_path, variants):
    g = Graph()
    clean = g.normal(2, 32, 24, 24)
    model = g.model(g.Conv(g.input(clean), g.weight(32, 32, 3, 3), pads=[1] * 4))
    pack = compile_model(model, tmp_path)
    assert "transform" in command("vkmlc", pack.with_suffix(".onnx"), "--emit", "glsl").stdout
    [want] = oracle(model, g.feeds)
    near = np.zeros(want.shape, bool)
    near[0, :, 8:16, 8:16] = True
    for variant in variants:
        for value in 1e6, np.nan:
            x = clean.copy()
            x[0, 3, 11, 12] = value
            [got] = run_pack(pack, [x], 1, "--variant", variant)
            np.testing.assert_allclose(got[~near], want[~near], 0, 1e-5 * abs(want).max())
            if np.isnan(value):
                assert np.isnan(got[0, :, 10:13, 11:14]).all()
            else:
                [large] = oracle(model, {"x0": x})
                np.testing.assert_allclose(got, large, 0, 1e-5 * abs(large).max())
