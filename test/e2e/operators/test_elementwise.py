"""Broadcasting, the maths functions and the element types."""

import math

import numpy as np
import pytest
from harness import Graph
from onnx import TensorProto

pytestmark = pytest.mark.second_driver

FLOAT, INT32, BOOL = TensorProto.FLOAT, TensorProto.INT32, TensorProto.BOOL
MAGNITUDES = np.concatenate([[0], np.geomspace(1e-30, 1e30, 61), np.linspace(0.01, 20, 300)])
WHOLE_RANGE = np.concatenate([MAGNITUDES, -MAGNITUDES]).astype(np.float32)


def test_arithmetic_broadcasts_both_operands(check):
    g = Graph()
    pairs = [((3, 1, 5), (7, 1)), ((), (2, 3)), ((4,), ()), ((), ()), ((2, 1, 3, 1), (1, 5, 1, 2))]
    outputs = []
    for left, right in pairs:
        a, b = g.random(*left), g.input(abs(g.normal(*right)) + np.float32(0.5))
        outputs += [g.Sub(a, b), g.Div(g.Add(g.Mul(b, a), g.weight(*left)), b)]
    check(g, *outputs)


def test_variadic_operators_take_any_number_of_inputs(check):
    g = Graph()
    xs = [g.random(), g.random(5), g.weight(3, 1), g.random(2, 1, 1, 1)]
    check(g, *(kind(*xs[:count]) for kind in (g.Sum, g.Max, g.Min, g.Mean) for count in (1, 2, 4)))


def test_sum_of_more_inputs_than_a_kernel_can_bind(check):
    g = Graph()
    check(g, g.Sum(*(g.random(1 + i % 2, 3) for i in range(40))))


def test_empty_tensors_broadcast_to_empty_results(check):
    g = Graph()
    nothing, row = g.random(0, 3), g.random(1, 3)
    check(g, g.Add(nothing, row), g.Max(row, nothing, g.scalar(1)), g.Exp(nothing), g.Neg(row))


def test_a_graph_with_only_empty_outputs_runs(check):
    g = Graph()
    check(g, g.Relu(g.random(2, 0)))


def test_comparisons_and_logic_drive_where(check):
    g = Graph()
    a, b = g.input([[1], [2], [np.nan]], np.float32), g.floats(0, 1, 2, 3)
    flag = g.input([True, False, False, True])
    tests = [kind(a, b) for kind in (g.Less, g.LessOrEqual, g.Greater, g.GreaterOrEqual, g.Equal)]
    tests += [g.And(tests[0], flag), g.Or(tests[2], g.Not(flag)), g.Equal(tests[1], flag)]
    cube = g.random(2, 1, 1)
    check(g, *(g.Where(test, cube, b) for test in tests))


def test_saturating_functions_hold_over_the_whole_range(check):
    g = Graph()
    x = g.input(np.append(WHOLE_RANGE, [np.inf, -np.inf]), np.float32)
    exact = g.feeds[x].astype(np.float64)
    expected = [np.tanh(exact), np.exp(-np.logaddexp(0, -exact)), np.vectorize(math.erf)(exact)]
    expected = [value.astype(np.float32) for value in expected]
    check(g, g.Tanh(x), g.Sigmoid(x), g.Erf(x), expected=expected, rtol=2e-5, atol=1e-36)


def test_activations_hold_over_the_whole_range(check):
    g = Graph(opset=20)
    x = g.input(WHOLE_RANGE)
    check(
        g,
        *(kind(x) for kind in (g.Relu, g.LeakyRelu, g.HardSigmoid, g.HardSwish, g.Gelu)),
        g.Gelu(x, approximate="tanh"),
        g.LeakyRelu(x, alpha=2.5),
        g.HardSigmoid(x, alpha=-0.5, beta=0.25),
        g.PRelu(x, g.weight(len(WHOLE_RANGE))),
    )


def test_exp_log_and_roots_hold_over_their_range(check):
    g = Graph()
    positive, exponents = g.input(MAGNITUDES[1:], np.float32), g.input(np.arange(-80, 80, 0.7), "f")
    check(g, g.Log(positive), atol=1e-6)
    check(g, g.Sqrt(positive), g.Reciprocal(positive), g.Exp(exponents), atol=0)


def test_rounding_is_exact_on_the_device_and_when_folded(check):
    g = Graph()
    sizes = np.float32([0.49999997, 0.5, 1.5, 2.5, 2.75, 4194304.5, 8388609, 1e20])
    operands = g.input([sizes, -sizes]), g.const([sizes, -sizes])
    kinds = (g.Round, g.Floor, g.Ceil, g.Abs)
    check(g, *(kind(x) for kind in kinds for x in operands), rtol=0, atol=0)


def test_pow_keeps_the_sign_of_a_negative_base(check):
    g = Graph()
    x = g.input([[-30], [-2], [-1], [-0.25], [0], [0.5], [1], [7]], np.float32)
    whole = [-3, -2, -1, 0, 1, 2, 3, 4, 5, 8]
    check(
        g,
        *(g.Pow(x, g.scalar(power)) for power in (*whole, 0.5, 2.5)),
        g.Pow(x, g.input([*whole, -0.5, 1.5], np.float32)),
        g.Pow(x, g.input(whole, np.int32)),
        g.Pow(x, g.ints(2, 2, 2)),
        atol=0,
    )


def test_clip_takes_either_bound_and_the_upper_one_wins(check):
    g = Graph()
    x, low, high = g.random(9), g.scalar(-0.5), g.input(0.25, np.float32)
    check(
        g,
        *(g.Clip(x, *bounds) for bounds in [(), (low,), ("", high), (low, high), (high, low)]),
        g.Clip(g.random(), g.floats(-0.1), g.floats(0.1)),
    )


def test_identity_and_dropout_pass_their_input_on(check):
    g = Graph()
    x = g.random(2, 3)
    kept, _ = g.Dropout(x, g.scalar(0.5), g.const(False), outputs=2)
    check(g, g.Identity(x), g.Dropout(x), kept, x, g.weight(4))


def test_int32_arithmetic_is_exact(check):
    g = Graph()
    a = g.input([[-(2**30) - 3], [-13], [-1], [0], [13], [2**24 + 1]], np.int32)
    b = g.input([-5, -1, 3, 4], np.int32)
    check(
        g,
        *(kind(a, b) for kind in (g.Add, g.Sub, g.Mul, g.Div, g.Max, g.Min)),
        *(kind(a) for kind in (g.Neg, g.Abs, g.Relu)),
        g.Div(a, g.const(4, np.int32)),
        g.Pow(b, g.const(3, np.int32)),
        g.Clip(a, g.const(-7, np.int32), g.const(2**24, np.int32)),
        g.Where(g.Less(a, b), a, b),
    )


def test_narrow_and_wide_inputs_cast_exactly(check):
    """The odd lengths end inside a word."""
    g = Graph()
    inputs = [
        g.input([0, 1, 127, 128, 255], np.uint8),
        g.input([-128, -1, 0, 1, 127, 5, -7], np.int8),
        g.input([True, False, True]),
        g.input([-(2**40), -1, 0, 2**31, 2**32, 2**53], np.int64),
    ]
    outputs = [g.Cast(x, to=to) for x in inputs for to in (FLOAT, INT32)]
    outputs += [g.Cast(g.Cast(x, to=BOOL), to=INT32) for x in inputs]
    check(g, *outputs, rtol=0, atol=0)


def test_casts_from_float_truncate(check):
    g = Graph()
    x = g.input([-2.9, -0.5, 0, 0.5, 2.9, 2**30], np.float32)
    whole = g.CastLike(x, g.const(0, np.int32))
    check(g, whole, g.CastLike(whole, x), g.Cast(g.Cast(x, to=BOOL), to=FLOAT), rtol=0, atol=0)


def test_a_float_beyond_int32_saturates(check):
    g = Graph()
    x = g.input([2**31, 3e9, np.inf, -(2**31), -3e9, -np.inf, np.nan], np.float32)
    expected = np.int32([2**31 - 1] * 3 + [-(2**31)] * 3 + [0])
    check(g, g.CastLike(x, g.const(0, np.int32)), expected=[expected])


def test_uint8_pixels_move_before_their_cast(check):
    g = Graph()
    picture = g.input(g.rng.integers(0, 256, (1, 5, 7, 3)), np.uint8)
    flipped = g.Slice(picture, g.ints(-1), g.ints(-9), g.ints(3), g.ints(-1))
    planes = g.Cast(g.Transpose(flipped, perm=[0, 3, 1, 2]), to=FLOAT)
    check(g, g.Conv(g.Div(planes, g.scalar(255)), g.weight(4, 3, 3, 3)))


def test_sine_and_cosine_hold_however_many_turns(check):
    g = Graph()
    near_zeros = np.arange(1, 200) * np.pi / 2
    x = g.input(np.concatenate([WHOLE_RANGE, near_zeros, [3.4e38, np.inf, np.nan]]), np.float32)
    with np.errstate(invalid="ignore"):
        expected = [f(g.feeds[x].astype(np.float64)).astype("f") for f in (np.sin, np.cos)]
    check(g, g.Sin(x), g.Cos(x), expected=expected, rtol=3e-7, atol=1e-11)


def test_softplus_neither_overflows_nor_loses_small_results(check):
    g = Graph()
    want = np.logaddexp(0, WHOLE_RANGE.astype(np.float64)).astype("f")
    check(g, g.Softplus(g.input(WHOLE_RANGE)), expected=[want], rtol=1e-5, atol=1e-37)


def test_special_values_are_told_apart(check):
    g = Graph(opset=20)
    x = g.input([0, -2, 3e38, np.inf, -np.inf, np.nan], np.float32)
    signs = [{"detect_positive": up, "detect_negative": down} for up in (0, 1) for down in (0, 1)]
    tests = [g.IsNaN(x), *(g.IsInf(x, **sign) for sign in signs)]
    tests.append(g.Xor(tests[-1], g.Less(x, g.scalar(0))))
    check(g, *(g.Cast(test, to=INT32) for test in tests), g.Sign(x))


def test_mod_has_the_sign_of_the_divisor_and_fmod_is_exact(check):
    g = Graph()
    a, b = np.int32([[7], [-7], [0], [-(2**31)]]), np.int32([3, -3, 7, -1, 2**31 - 1])
    x, y = np.float32([*WHOLE_RANGE, np.inf])[:, None], np.float32([0.1, -3, 1e-20, 0, np.inf])
    whole, real = (g.input(a), g.input(b)), (g.input(x), g.input(y))
    with np.errstate(all="ignore"):
        expected = [np.mod(a, b), np.fmod(a, b), np.fmod(x, y)]
    outputs = g.Mod(*whole), g.Mod(*whole, fmod=1), g.Mod(*real, fmod=1)
    check(g, *outputs, expected=expected, rtol=0, atol=0)


def test_int64_outputs_keep_both_words(check):
    g = Graph()
    ids = g.input([[2**40 + 7, -1, 0], [-(2**62), 2**31, 5]], np.int64)
    check(
        g,
        ids,
        g.Transpose(ids),
        g.Concat(ids, g.const([[2**33], [-3]], np.int64), axis=1),
        g.Gather(ids, g.input([-1, 0], np.int64), axis=1),
        g.Pad(ids, g.ints(0, 1, 1, 0), g.const(-(2**35), np.int64)),
        g.Mul(g.Shape(ids), g.ints(2**40)),
    )


def test_constants_fold_in_types_that_the_device_lacks(check):
    g = Graph()
    weights = [g.const([1.5, -2, 3], dtype) for dtype in (np.float16, np.float64)]
    weights.append(g.Mul(g.const([1, -2, 300], np.int64), g.ints(2**33)))
    x = g.random(3)
    check(g, *(g.Mul(x, g.Cast(weight, to=FLOAT)) for weight in weights))
