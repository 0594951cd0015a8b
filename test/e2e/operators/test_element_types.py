"""Arithmetic, casts and outputs in the types that a device may lack."""

import itertools
import math
import os

import ml_dtypes
import numpy as np
import pytest
from harness import Graph, compile_model, inspect, refusal, run_pack
from onnx import TensorProto, helper, numpy_helper

FLOAT8 = [
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e4m3fnuz,
    ml_dtypes.float8_e5m2,
    ml_dtypes.float8_e5m2fnuz,
]


def code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.uint32, np.uint64])
def test_integers_wrap_and_compare_in_their_own_type(check, dtype):
    low, high, bits = np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).bits
    edges = [low, low + 3, 1, 7, bits - 1, bits, high // 2 + 1, high // 3, high]
    x, y = np.array(list(itertools.product(edges, repeat=2)), dtype).T
    g = Graph()
    divisors = np.where(y == 0, high - 1, y).astype(dtype)
    a, b, d = g.input(x), g.input(y), g.input(divisors)
    with np.errstate(all="ignore"):
        cases = {
            g.Add(a, b): x + y,
            g.Mul(a, b): x * y,
            g.Div(a, d): (x - np.fmod(x, divisors)) // divisors,
            g.Mod(a, d): np.mod(x, divisors),
            g.Max(a, b): np.maximum(x, y),
            g.Less(g.Sub(a, b), b): x - y < y,
            g.BitwiseXor(g.BitwiseNot(a), b): ~x ^ y,
            g.Cast(a, to=TensorProto.FLOAT): x.astype(np.float32),
            g.Cast(a, to=TensorProto.INT64): x.astype(np.int64),
            g.Cast(a, to=TensorProto.INT16): x.astype(np.int16),
        }
    if low == 0:
        cases[g.BitShift(a, b, direction="LEFT")] = x << y
        cases[g.BitShift(a, b, direction="RIGHT")] = x >> y
        real = g.input([np.nan, -5, 2.9, 0.75 * 2**bits, 1e30], np.float32)
        cases[g.Cast(real, to=code(dtype))] = np.array([0, 0, 2, 3 << (bits - 2), high], dtype)
    check(g, *cases, expected=cases.values(), rtol=0, atol=0)


def test_narrow_outputs_have_any_length(check_sizes):
    def build(rows):
        g = Graph(20)
        x = g.input(g.normal(rows, 3), declared=["rows", 3])
        positive = g.Greater(x, g.scalar(0))
        half = g.Cast(x, to=TensorProto.FLOAT16)
        both = g.Concat(g.Transpose(half), g.Transpose(half), axis=1)
        return g, [positive, both, g.ReduceMax(positive, g.ints(1)), g.const([1, 2, 3], np.uint8)]

    check_sizes(build, (1,), (2,), (4,), (43,), rtol=0, atol=0)


def test_narrow_floats_round_and_decode_as_numpy_does_on_host_and_device(check):
    g = Graph(26)
    edges = np.arange(2**16, dtype=np.uint32) << 16
    values = np.concatenate([edges + low for low in (0, 1, 0x1000, 0x3000, 0x8000)])
    values = values.view(np.float32)
    x, known = g.input(values), g.const(values[::331])
    cases = {}
    for dtype in [np.float16, ml_dtypes.bfloat16, *FLOAT8]:
        with np.errstate(all="ignore"):
            want = values.astype(dtype).astype(np.float32)
        for source, step in [(x, 1), (known, 331)]:
            narrow = g.Cast(source, to=code(dtype), saturate=0)
            cases[g.Cast(narrow, to=TensorProto.FLOAT)] = want[::step]
    patterns = np.arange(2**16, dtype=np.uint16)
    half = g.BitCast(g.input(patterns), to=TensorProto.FLOAT16)
    cases[g.BitCast(half, to=TensorProto.INT16)] = patterns.view(np.int16)
    check(g, *cases, expected=cases.values(), rtol=0, atol=0)


def test_float16_is_rounded_neither_between_nodes_nor_within_them(check):
    g = Graph()
    x, big = np.float16([0.25, 1, 3]), np.float16(2048)
    wide = np.float16([[300, -300] * 40000])
    cases = {
        g.Sub(g.Add(g.input(x), g.const(big)), g.const(big)): x,
        g.ReduceMean(g.Abs(g.input(wide))): np.float16([[300]]),
        g.LayerNormalization(g.input(wide[:, :4]), g.const([1] * 4, np.float16)): wide[:, :4] / 300,
    }
    check(g, *cases, expected=cases.values(), rtol=0, atol=0)


def test_float16_attention_is_one_kernel(check):
    g = Graph()
    q, k, v = (g.const(g.normal(2, 40, 16), np.float16) for _ in range(3))
    scores = g.MatMul(
        g.Add(g.input(g.normal(2, 40, 16), np.float16), q), g.Transpose(k, perm=[0, 2, 1])
    )
    y = g.Cast(g.MatMul(g.Softmax(scores), v), to=TensorProto.FLOAT)
    assert all(one["dispatches"] == 1 for one in inspect(check(g, y, atol=0.02))["variants"])


def test_types_that_numpy_lacks_cross_the_boundary_a_byte_each(tmp_path, variants):
    g = Graph(25)
    x = np.array([-8, -1, 0, 3, 7], ml_dtypes.int4)
    real = np.float32([1, -1e9, 0.3, 500, np.inf])
    source = g.input(real)
    outputs = [g.Cast(g.input(x), to=TensorProto.INT2)]
    outputs += [g.Cast(source, to=code(dtype)) for dtype in FLOAT8]
    expected = [np.array([0, -1, 0, -1, -1], ml_dtypes.int2)]
    expected += [numpy_helper.saturate_cast(real, np.dtype(dtype)) for dtype in FLOAT8]
    pack = compile_model(g.model(*outputs), tmp_path)
    for variant in variants:
        got = run_pack(pack, [real, x.view("V1")], len(outputs), "--variant", variant)
        assert [one.tobytes() for one in got] == [one.tobytes() for one in expected]


@pytest.mark.skipif(os.getenv("VKMLC_DRIVER") == "swiftshader", reason="it lacks shaderFloat64")
def test_float64_keeps_its_digits_and_states_its_feature(check):
    g = Graph()
    x = np.concatenate([g.rng.normal(0, 3, 96), [1e-20, -700.5, 1e300, 0.29]])
    m = g.rng.normal(size=(40, 40))
    a, matrix, whole = g.input(x), g.input(m), np.int64([2**53 - 1, -(2**40) - 1, 0])
    with np.errstate(over="ignore"):
        cases = {
            g.Exp(a): np.exp(x),
            g.Log(g.Abs(a)): np.log(abs(x)),
            g.Tanh(a): np.tanh(x),
            g.Erf(a): np.array([math.erf(one) for one in x]),
            g.Pow(g.Abs(a), g.const(0.3)): abs(x) ** 0.3,
            g.Mod(a, g.const(0.7), fmod=1): np.fmod(x, 0.7),
            g.Softmax(g.MatMul(matrix, matrix)): np.exp(m @ m) / np.exp(m @ m).sum(1)[:, None],
            g.Cast(g.Cast(g.input(whole), to=TensorProto.DOUBLE), to=TensorProto.INT64): whole,
            g.Cast(g.input([1 + 2**-11 + 2**-40]), to=TensorProto.FLOAT16): np.float16([1.001]),
        }
    pack = check(g, *cases, expected=cases.values(), rtol=1e-12, atol=0)
    assert all("shaderFloat64" in variant["features"] for variant in inspect(pack)["variants"])


def test_a_fourier_transform_of_float64_is_refused(tmp_path):
    g = Graph(20)
    y = g.DFT(g.input(np.zeros((1, 4, 1)), declared=[1, "n", 1]))
    assert "sin of float64 is not supported" in refusal(g.model(y), tmp_path)


def test_narrow_state_grows_by_less_than_a_word(tmp_path, variants):
    g = Graph()
    x = np.uint8([[1], [2], [3]])
    past = g.input(x[:, :0], name="past", declared=[3, "length"])
    present = g.Concat(past, g.input(x, name="x"), axis=1)
    pack = compile_model(g.model(present), tmp_path, "--state", f"past={present}")
    for variant in variants:
        (got,) = run_pack(pack, [x], 1, "--steps", 5, "--variant", variant)
        np.testing.assert_array_equal(got, x.repeat(5, axis=1))
