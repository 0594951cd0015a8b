import numpy as np
import pytest
from differential import Case, judge, make_case, shrink
from harness import Graph, assert_close, command, compile_model, oracle
from random_graphs import RandomGraph

QUICK, FULL = 30, 250
LATER = pytest.mark.full, pytest.mark.in_turn
SEEDS = [*range(QUICK), *(pytest.param(n, marks=LATER) for n in range(QUICK, FULL))]


@pytest.mark.parametrize("sizes", ["fixed", "symbolic"])
@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph_matches_onnx_runtime(check, seed, sizes):
    graph = RandomGraph(seed if sizes == "fixed" else FULL + seed)
    outputs = graph.build(node_count=14 if sizes == "fixed" else 8)
    if sizes == "symbolic":
        graph.make_symbolic()
    if seed % 3 == 0:
        graph.rng.shuffle(graph.g.nodes)
    expected = oracle(graph.g.model(*outputs), graph.g.feeds)
    largest = max(abs(value).max() for value in expected)
    check(graph.g, *outputs, expected=expected, rtol=1e-3, atol=2e-5 * max(largest, 1))


@pytest.mark.full
def test_random_graphs_in_pieces_are_right_or_refused(tmp_path, variants):
    cut_count = 0
    for seed in range(2 * FULL, 2 * FULL + 80):
        graph = RandomGraph(seed)
        output = graph.build(node_count=4)[-1]
        graph.make_symbolic()
        model, feeds = graph.g.model(output), graph.g.feeds
        (want,) = oracle(model, feeds)
        if want.nbytes < 4096:
            continue
        pack = compile_model(model, tmp_path)
        for name, value in feeds.items():
            np.save(tmp_path / f"{name}.npy", value)
        files = [*(f"--input={name}.npy" for name in feeds), "--output=y.npy"]
        limit = {"VKPACK_MAX_BINDING_BYTES": str(want.nbytes // 2)}
        for variant in variants:
            done = command(
                "vkpack", "run", pack, *files, "--variant", variant, env=limit, cwd=tmp_path
            )
            assert done.returncode == 0 or "maxStorageBufferRange" in done.stderr, done.stderr
            if done.returncode == 0:
                got, atol = np.load(tmp_path / "y.npy"), 2e-5 * max(abs(want).max(), 1)
                assert_close(got, want, f"seed {seed} on {variant}", rtol=1e-3, atol=atol)
                cut_count += 1
    assert cut_count >= 10


@pytest.mark.parametrize("seed", range(1001, 1021, 2))
def test_graph_of_mixed_types_is_right_on_every_target(seed):
    verdict, details = judge(make_case(seed))
    assert verdict not in ("fault", "cannot run here"), details


def test_sizes_that_are_only_tried_out_may_overflow(check):
    """The search for cuts grows each size until a kernel's tensors are huge, which may be never."""
    g = Graph()
    x = g.input(g.normal(4, 4, 4, 4), declared=["A", "B", "C", "D"])
    corner = g.Slice(x, g.ints(1), g.ints(3), g.ints(0))  # empty in the usual batch of one
    check(g, g.Softmax(g.Softmax(corner, axis=1), axis=2))


def test_results_that_are_empty_at_every_symbolic_size(check):
    g = Graph()
    x = g.input(g.normal(3, 2), declared=["N", 2])
    none = g.MatMul(x, g.weight(2, 0))
    joined = g.Concat(none, g.weight(4, 0), none, axis=0)
    check(g, none, joined, g.ReduceSum(joined, g.ints(1)), g.Concat(x, none, axis=1))


def test_the_maximum_of_no_booleans_is_false(check):
    g = Graph(opset=20)
    result = g.ReduceMax(g.input(np.zeros((0, 2), bool)), g.ints(0), keepdims=0)
    check(g, result, expected=[np.array([False, False])])


def test_shrinking_leaves_only_the_nodes_that_matter():
    def fails(case):
        return {"Erf", "Sin"} <= {node.op_type for node in case.model.graph.node}

    graph = RandomGraph(0)
    *others, last = graph.build(node_count=10)
    model = graph.g.model(*others, graph.g.Neg(graph.g.Sin(graph.g.Erf(last))))
    small = shrink(Case(model, graph.g.feeds), fails)
    assert [node.op_type for node in small.model.graph.node] == ["Erf", "Sin"]
    assert len(oracle(small.model, small.feeds)) == 1
