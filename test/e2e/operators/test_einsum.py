import numpy as np
import pytest
from harness import Graph

CASES = {
    "ij,jk->ik": [(3, 4), (4, 5)],
    "bhqd, bhkd -> bqhk": [(2, 3, 4, 5), (2, 3, 6, 5)],
    "kj,ji": [(3, 4), (4, 5)],
    "aB": [(3, 4)],
    "i,i": [(5,), (5,)],
    "i,j->ji": [(3,), (4,)],
    "ij->": [(3, 4)],
    "ii": [(4, 4)],
    "...ii->...i": [(2, 4, 4)],
    "ij,kl->li": [(2, 3), (4, 5)],
    "ab,bc,ca,->a": [(2, 3), (3, 4), (4, 2), ()],
    "...ij,...jk": [(2, 1, 3, 4), (5, 4, 2)],
    "i...j,j->...i": [(2, 3, 4, 5), (5,)],
    "bij,bjk->bik": [(1, 3, 4), (2, 4, 5)],
}


@pytest.mark.parametrize("equation", CASES)
def test_einsum_agrees_with_numpy(check, equation):
    g = Graph()
    y = g.Einsum(*(g.random(*shape) for shape in CASES[equation]), equation=equation)
    check(g, y, expected=[np.asarray(np.einsum(equation, *g.feeds.values()))])


def test_einsum_matches_sizes_that_have_different_names(check_sizes):
    def build(batch, length):
        g = Graph()
        a = g.input(g.normal(batch, 3, length), declared=["B", 3, "left"])
        b = g.input(g.normal(batch, length, 4), declared=["B", "right", 4])
        return g, [g.Einsum(a, b, equation="bik,bkj->bji")]

    check_sizes(build, (2, 5), (1, 33))
