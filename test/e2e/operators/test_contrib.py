"""ONNX Runtime's own operators, against ONNX Runtime."""

import numpy as np
import pytest
from harness import Graph, inspect, refusal
from onnx import TensorProto

MICROSOFT = {"domain": "com.microsoft"}


def angles(g, count, pairs):
    turns = g.normal(count, pairs)
    return g.const(np.cos(turns)), g.const(np.sin(turns))


def test_fused_norms_and_activations(check):
    g = Graph(opset=17)
    x, skip = g.random(2, 5, 12), g.random(2, 5, 12)
    gamma, beta, bias = (g.weight(12, scale=1) for _ in range(3))
    full = g.SkipLayerNormalization(x, skip, gamma, beta, bias, outputs=4, **MICROSOFT)
    simple = g.SkipSimplifiedLayerNormalization(x, skip, gamma, epsilon=0.1, outputs=4, **MICROSOFT)
    check(
        g,
        *full[::3],
        *simple[::3],
        g.SimplifiedLayerNormalization(x, gamma),
        g.Gelu(x, **MICROSOFT),
        g.BiasGelu(x, bias, **MICROSOFT),
        g.FastGelu(x, bias, **MICROSOFT),
        g.QuickGelu(x, alpha=1.3, **MICROSOFT),
    )


def test_rotary_embedding(check):
    g = Graph()
    ids, start = g.input(g.rng.integers(0, 9, (2, 3))), g.input([4], np.int64)
    flat, heads = g.random(2, 3, 16), g.random(2, 2, 3, 8)
    partly = {"rotary_embedding_dim": 4, "num_heads": 2}
    check(
        g,
        g.RotaryEmbedding(flat, ids, *angles(g, 9, 4), **MICROSOFT),
        g.RotaryEmbedding(heads, start, *angles(g, 9, 4), interleaved=1, **MICROSOFT),
        g.RotaryEmbedding(flat, ids, *angles(g, 9, 2), **partly, **MICROSOFT),
    )


def test_attention_with_its_own_projections(check):
    g = Graph()
    operands = g.random(2, 3, 10), g.weight(10, 24), g.weight(24)
    lengths, flags = g.input([2, 3], np.int32), g.input([[1, 0, 1, 1, 1], [1] * 5], np.int32)
    options = {"num_heads": 2, **MICROSOFT}
    past, bias = g.random(2, 2, 2, 2, 4), g.random(1, 2, 3, 3)
    check(
        g,
        g.Attention(*operands, lengths, "", bias, qkv_hidden_sizes=[6, 6, 12], **options),
        *g.Attention(*operands, flags, past, unidirectional=1, scale=0.3, outputs=2, **options),
    )


def test_multi_head_attention(check):
    g = Graph()
    q, k, v = (g.random(2, 3, 8) for _ in range(3))
    bias, flags = g.weight(24), g.input([[1, 0, 1, 1, 1], [1] * 5], np.int32)
    pasts, options = (g.random(2, 2, 2, 4), g.random(2, 2, 2, 4)), {"num_heads": 2, **MICROSOFT}
    check(
        g,
        *g.MultiHeadAttention(q, k, v, bias, flags, "", *pasts, outputs=3, **options),
        g.MultiHeadAttention(q, k, v, "", "", g.random(2, 2, 3, 3), unidirectional=1, **options),
        g.MultiHeadAttention(q, *pasts, bias, **options),
    )


def test_the_last_query_of_unidirectional_attention_sees_all_keys(check_sizes):
    def build(length):
        g = Graph()
        q = g.input(g.normal(2, length, 16), declared=[2, "length", 16])
        k, v, options = g.random(2, 5, 16), g.random(2, 5, 16), {"num_heads": 2, **MICROSOFT}
        return g, [
            g.MultiHeadAttention(queries, k, v, unidirectional=1, **options)
            for queries in (q, g.random(2, 1, 16))
        ]

    check_sizes(build, (1,), (3,), (7,))


def test_a_past_that_onnx_runtime_would_ignore_is_refused(tmp_path):
    g = Graph()
    x, past = g.random(1, 1, 8), g.random(1, 2, 3, 4)
    y = g.MultiHeadAttention(x, x, x, "", "", "", past, past, num_heads=2, **MICROSOFT)
    assert "present_key" in refusal(g.model(y), tmp_path)


def test_a_first_prompt_counts_on_from_its_first_position_id(check_sizes):
    def build(past, batch, length):
        g = Graph()
        x = g.input(g.normal(batch, length, 48), declared=["B", "length", 48])
        cache = g.input(g.normal(batch, 1, past, 16), declared=["B", 1, "past", 16])
        last = g.input([past + length - 1] * batch, np.int32, declared=["B"])
        total = g.Add(g.Shape(x, start=1, end=2), g.Shape(cache, start=2, end=3))
        ids = g.input(g.rng.integers(0, 9, (batch, length)), declared=["B", "length"])
        return g, g.GroupQueryAttention(
            x, "", "", cache, cache, last, g.Cast(total, to=TensorProto.INT32),
            *angles(g, 20, 8), ids,
            num_heads=1, kv_num_heads=1, do_rotary=1, outputs=3, **MICROSOFT,
        )  # fmt: skip

    check_sizes(build, (0, 2, 4), (0, 2, 1), (3, 2, 1), (3, 1, 4))


@pytest.mark.parametrize("packed", [False, True])
def test_group_query_attention_appends_where_each_batch_ends(check_sizes, packed):
    def build(past, length, lengths):
        g, batch = Graph(), len(lengths)

        def tokens(width):
            return g.input(g.normal(batch, length, width), declared=["B", "length", width])

        def cache():
            return g.input(g.normal(batch, 2, past, 16), declared=["B", 2, "past", 16])

        operands = [tokens(128), "", ""] if packed else [tokens(64), tokens(32), tokens(32)]
        mask = np.arange(past + length) < np.array(lengths)[:, None]
        mask = g.input(mask, np.int32, declared=["B", "total"])
        last = g.Sub(g.ReduceSum(mask, g.ints(1), keepdims=0), g.const(1, np.int32))
        total = g.Cast(g.Gather(g.Shape(mask), g.const(1, np.int64)), to=TensorProto.INT32)
        options = (
            {"local_window_size": 3, "softcap": 2.0, "rotary_interleaved": 1} if packed else {}
        )
        tables = angles(g, 20, 8)
        return g, g.GroupQueryAttention(
            *operands, cache(), cache(), last, total, *tables,
            num_heads=4, kv_num_heads=2, do_rotary=1, outputs=3, **options, **MICROSOFT,
        )  # fmt: skip

    check_sizes(build, (0, 5, [5, 5]), (6, 1, [7, 4]), (4, 3, [7]))


@pytest.mark.parametrize(
    ("bits", "has_zero_points"), [(4, False), (4, True), (8, True), (2, False)]
)
def test_weights_of_a_few_bits_stay_small(check, bits, has_zero_points):
    g, depth, width, blocks = Graph(), 330, 200, 11
    weights = g.const(g.rng.integers(0, 256, (width, blocks, 4 * bits)), np.uint8)
    zero_points = g.const(g.rng.integers(0, 256, (width, -(-blocks * bits // 8))), np.uint8)
    operands = [weights, g.weight(width, blocks, scale=0.01), zero_points * has_zero_points]
    sizes = {"K": depth, "N": width, "bits": bits, "block_size": 32}
    y = g.MatMulNBits(g.random(2, 3, depth), *operands, "", g.weight(width), **sizes, **MICROSOFT)
    pack = check(g, y, atol=1e-3)
    assert inspect(pack)["weight_bytes"] < depth * width * bits / 8 + 25_000


def test_quantised_layers_agree_within_a_step(check):
    g = Graph()

    def grid(scale, zero_point):
        return g.scalar(scale), g.const(zero_point, np.uint8)

    def operand(*shape):
        return g.input(g.rng.integers(0, 256, shape), np.uint8), *grid(0.031, 120)

    x, row, result = operand(2, 3, 6, 5), operand(5), grid(0.057, 99)
    weights = g.const(g.rng.integers(-99, 99, (4, 9)), np.int8)
    columns = weights, g.floats(0.01, 0.02, 0.003, 0.004), g.const([0] * 4, np.int8)
    bias, window = g.const([500, -900, 0, 7], np.int32), {"kernel_shape": [3, 2], "pads": [1] * 4}
    outputs = [
        g.QLinearAdd(*x, *row, *result, **MICROSOFT),
        g.QLinearMul(*x, *row, *result, **MICROSOFT),
        g.QLinearSigmoid(*x, *grid(1 / 256, 0), **MICROSOFT),
        g.QLinearLeakyRelu(*x, *result, alpha=0.3, **MICROSOFT),
        g.QLinearSoftmax(*x, *grid(1 / 256, 0), axis=1, opset=13, **MICROSOFT),
        g.QLinearConcat(*result, *x, *x, axis=2, **MICROSOFT),
        g.QLinearAveragePool(*x, *result, **window, **MICROSOFT),
        g.QLinearGlobalAveragePool(*x, *result, channels_last=1, **MICROSOFT),
        g.QGemm(*operand(3, 9), *columns, bias, *result, transB=1, **MICROSOFT),
    ]
    check(g, *(g.Cast(y, to=TensorProto.FLOAT) for y in outputs), rtol=0, atol=1)


def test_a_quantised_pool_counts_what_ceil_mode_adds(check):
    g = Graph()
    x, scale, zero_point = g.input([[[90] * 6]], np.uint8), g.scalar(0.05), g.const(0, np.uint8)
    window = {"kernel_shape": [3], "strides": [2], "pads": [1, 1], "ceil_mode": 1}
    y = g.QLinearAveragePool(
        x, scale, zero_point, scale, zero_point, count_include_pad=1, **window, **MICROSOFT
    )
    check(g, y, expected=[np.array([[[60, 90, 90, 30]]], np.uint8)])


def test_a_quantised_pool_centres_windows_that_leave_gaps(check_sizes):
    def build(length):
        g = Graph()
        x = g.input([[np.arange(length) * 20]], np.uint8, declared=[1, 1, "n"])
        grid, window = (g.scalar(1), g.const(0, np.uint8)), {"kernel_shape": [1], "strides": [4]}
        return g, [
            g.QLinearAveragePool(x, *grid, *grid, auto_pad=side, **window, **MICROSOFT)
            for side in ("SAME_UPPER", "SAME_LOWER")
        ]

    check_sizes(build, (6,), (7,), (8,))


def test_a_quantised_gemm_without_a_zero_point_gives_floats(check):
    g = Graph()
    operand = g.input([[3]], np.uint8), g.scalar(1), g.const(0, np.uint8)
    check(g, g.QGemm(*operand, *operand, "", g.scalar(2), **MICROSOFT))


def test_an_option_that_is_not_known_is_refused(tmp_path):
    g = Graph()
    assert "approximate" in refusal(
        g.model(g.Gelu(g.random(3), approximate=1, **MICROSOFT)), tmp_path
    )
