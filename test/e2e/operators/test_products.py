"""MatMul and Gemm."""

import itertools

import numpy as np
from harness import Graph


def test_matmul_vectors_lose_their_axis(check):
    g = Graph()
    pairs = [((7,), (7,)), ((7,), (7, 3)), ((5, 7), (7,)), ((7,), (2, 7, 3)), ((2, 3, 5, 7), (7,))]
    check(g, *(g.MatMul(g.random(*a), g.random(*b)) for a, b in pairs))


def test_matmul_batches_broadcast_on_both_sides(check):
    g = Graph()
    batches = [((2, 1), (3,)), ((), (2, 3)), ((2, 3), ()), ((1,), (1, 1)), ((2, 1, 2), (1, 3, 1))]
    check(
        g,
        *(
            g.MatMul(g.random(*a, 5, 7), make(*b, 7, 6))
            for a, b in batches
            for make in (g.random, g.weight)
        ),
    )


def test_matmul_reads_and_writes_through_any_transpose(check):
    """All sides are equal, so no shape gives a wrong fold away."""
    g = Graph()
    a, b = g.random(4, 4, 4), g.random(4, 4, 4)
    orders = list(itertools.permutations(range(3)))
    outputs = []
    for i in range(len(orders)):
        left, right, result = (orders[(i + shift) % len(orders)] for shift in (0, 1, 3))
        product = g.MatMul(g.Transpose(a, perm=left), g.Transpose(b, perm=right))
        outputs.append(g.Transpose(product, perm=result))
    check(g, *outputs)


def test_matmul_over_no_elements_is_zero(check):
    g = Graph()
    zeros, empty = (
        g.MatMul(g.random(2, 0), g.random(0, 3)),
        g.MatMul(g.random(0, 4), g.random(4, 3)),
    )
    check(g, zeros, empty, expected=[np.zeros((2, 3), "f"), np.zeros((0, 3), "f")])


def test_int32_matmul_is_exact(check):
    g = Graph()
    a, b = (g.rng.integers(-9999, 9999, shape, np.int32) for shape in [(9, 17), (17, 10)])
    check(g, g.MatMul(g.input(a), g.input(b)), g.MatMul("x0", g.const(b)))


def test_gemm_transposes_and_scales(check):
    g = Graph()
    outputs = []
    for flip_a, flip_b in itertools.product((0, 1), repeat=2):
        a, b = g.random(*(5, 7)[:: 1 - 2 * flip_a]), g.weight(*(7, 6)[:: 1 - 2 * flip_b])
        outputs.append(
            g.Gemm(a, b, g.weight(6), transA=flip_a, transB=flip_b, alpha=0.5, beta=-2.0)
        )
    check(g, *outputs)


def test_gemm_broadcasts_its_addend_or_goes_without(check):
    g = Graph()
    a, b = g.random(4, 7), g.random(7, 4)
    addends = [g.random(*shape) for shape in [(), (1,), (4,), (4, 1), (1, 4), (4, 4)]]
    check(g, *(g.Gemm(a, b, c) for c in addends), g.Gemm(a, b), g.Gemm(a, b, addends[2], beta=0.0))
