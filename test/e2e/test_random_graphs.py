import pytest
from harness import oracle
from random_graphs import RandomGraph

QUICK, FULL = 40, 400
SEEDS = [*range(QUICK), *(pytest.param(n, marks=pytest.mark.full) for n in range(QUICK, FULL))]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph_matches_onnx_runtime(check, seed):
    graph = RandomGraph(seed)
    outputs = graph.build(node_count=14)
    expected = oracle(graph.g.model(*outputs), graph.g.feeds)
    largest = max(abs(value).max() for value in expected)
    check(graph.g, *outputs, expected=expected, rtol=1e-3, atol=2e-5 * max(largest, 1))
