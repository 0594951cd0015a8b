"""The Attention and RotaryEmbedding operators, against ONNX's reference."""

import numpy as np
import pytest
from harness import Graph
from onnx.reference import ReferenceEvaluator


@pytest.fixture
def check_reference(check):
    def run(g, *outputs):
        check(g, *outputs, expected=ReferenceEvaluator(g.model(*outputs)).run(None, g.feeds))

    return run


def operands(g, kv_heads=2):
    return g.random(2, 4, 3, 8), g.random(2, kv_heads, 5, 8), g.random(2, kv_heads, 5, 6)


@pytest.mark.parametrize("kv_heads", [1, 2, 4])
def test_heads_are_shared_in_runs(check_reference, kv_heads):
    g = Graph(opset=23)
    flat = g.random(2, 3, 4 * 8), g.random(2, 5, kv_heads * 8), g.random(2, 5, kv_heads * 6)
    check_reference(
        g,
        g.Attention(*operands(g, kv_heads)),
        g.Attention(*flat, q_num_heads=4, kv_num_heads=kv_heads, scale=0.7, is_causal=1),
    )


@pytest.mark.parametrize("shape", [(3, 5), (4, 3, 5), (2, 1, 1, 5), (2, 4, 3, 4)])
def test_masks_broadcast_and_a_short_one_hides_the_rest(check_reference, shape):
    g = Graph(opset=24)
    qkv, keep = operands(g), g.rng.random(shape) > 0.4
    keep[..., 0] = True
    check_reference(
        g, g.Attention(*qkv, g.input(keep)), g.Attention(*qkv, g.random(*shape), softcap=1.5)
    )


def test_a_query_that_sees_no_key_gets_zeros(check):
    g = Graph(opset=23)
    qkv = operands(g)
    want = ReferenceEvaluator(g.model(g.Attention(*qkv))).run(None, g.feeds)[0]
    keep = np.array([[True], [False], [True]])
    check(g, g.Attention(*qkv, g.input(np.tile(keep, 5))), expected=[want * keep])


def test_padding_is_hidden_by_its_length(check_reference):
    g = Graph(opset=24)
    check_reference(
        g, g.Attention(*operands(g), g.random(2, 1, 3, 5), "", "", g.input([2, 5], np.int64))
    )


@pytest.mark.parametrize(("mode", "softcap"), [(0, 0.0), (1, 2.0), (2, 2.0), (3, 2.0)])
def test_the_past_comes_first_and_the_scores_can_be_shown(check_reference, mode, softcap):
    g = Graph(opset=23)
    inputs = *operands(g), g.random(3, 9), g.random(2, 2, 4, 8), g.random(2, 2, 4, 6)
    options = {"is_causal": 1, "softcap": softcap, "qk_matmul_output_mode": mode}
    check_reference(g, *g.Attention(*inputs, outputs=4, **options))


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("turned", [0, 4])
def test_rotation_pairs_halves_or_neighbours(check_reference, interleaved, turned):
    g = Graph(opset=23)
    pairs, ids = (turned or 8) // 2, g.input(g.rng.integers(0, 9, (2, 5)))
    options = {"interleaved": interleaved, "rotary_embedding_dim": turned}
    tables = g.weight(9, pairs), g.weight(9, pairs), ids
    angles = g.random(2, 5, pairs), g.random(2, 5, pairs)
    check_reference(
        g,
        g.RotaryEmbedding(g.random(2, 3, 5, 8), *tables, **options),
        g.RotaryEmbedding(g.random(2, 5, 3 * 8), *angles, num_heads=3, **options),
    )


def test_one_pack_serves_a_prompt_and_the_steps_after_it(check_sizes):
    def build(batch, past, length):
        g = Graph(opset=23)
        tables = g.weight(64, 4), g.weight(64, 4)

        def heads(count, size, name):
            return g.input(g.normal(batch, count, size, 8), declared=["B", count, name, 8])

        ids = g.input(np.tile(past + np.arange(length), (batch, 1)), declared=["B", "S"])
        q, k = (g.RotaryEmbedding(heads(count, length, "S"), *tables, ids) for count in (4, 2))
        mask = g.input(g.normal(length, past + length), declared=["S", "total"])
        rest = heads(2, length, "S"), mask, heads(2, past, "P"), heads(2, past, "P")
        return g, g.Attention(q, k, *rest, is_causal=1, outputs=3)

    check_sizes(build, (2, 3, 4), (1, 0, 19), (1, 19, 1))
