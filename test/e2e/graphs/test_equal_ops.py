"""Common subexpressions: computed once where that saves a kernel, and never at fusion's cost."""

import numpy as np
import onnx
from harness import Graph, command, compile_model, failed_run, inspect, run_pack


def dispatch_counts(pack):
    return {variant["dispatches"] for variant in inspect(pack)["variants"]}


def test_equal_layers_with_equal_weights_run_once_and_are_stored_once(check):
    g = Graph()
    x, w = g.random(1, 8, 9, 9), g.normal(24, 8, 3, 3, scale=0.2)
    first, second = (g.Relu(g.Conv(x, g.const(w))) for _ in range(2))
    pack = check(g, g.Mul(first, g.Sigmoid(second)), g.Conv(g.random(1, 8, 5, 5), g.const(w)))
    assert dispatch_counts(pack) == {2}
    assert inspect(pack)["weight_bytes"] < 1.5 * w.nbytes


def test_attentions_with_equal_scores_and_norms_of_one_input_stay_one_kernel_each(check):
    g = Graph()
    q, k = g.random(2, 40, 16), g.random(2, 16, 40)
    mixes = [g.MatMul(g.Softmax(g.MatMul(q, k)), g.random(2, 40, 16)) for _ in range(2)]
    norms = [g.LayerNormalization(q, g.weight(16)) for _ in range(3)]
    assert dispatch_counts(check(g, *mixes, *norms)) == {5}


def test_merging_long_chains_uses_no_freed_memory(tmp_path):
    g = Graph()
    x, ends = g.random(8, 8), []
    for _ in range(2):
        y = x
        for _ in range(300):
            y = g.Tanh(g.MatMul(y, x))
        ends.append(y)
    onnx.save(g.model(g.Add(*ends)), tmp_path / "model.onnx")
    spoilt = {"GLIBC_TUNABLES": "glibc.malloc.perturb=165:glibc.malloc.tcache_count=0"}
    done = command("vkmlc", tmp_path / "model.onnx", "--emit=simplify", env=spoilt)
    assert (done.returncode, done.stdout.count("nn.contract")) == (0, 300)


def test_equal_random_nodes_draw_apart(tmp_path):
    g = Graph()
    x = g.random(256)
    pack = compile_model(g.model(*(g.RandomUniformLike(x) for _ in range(2))), tmp_path)
    first, second = run_pack(pack, g.feeds.values(), 2)
    assert np.mean(first == second) < 0.05


def test_a_merged_check_still_fails_and_names_its_first_node(tmp_path):
    g = Graph()
    table, picks = g.weight(5, 8), g.input([1, 7])
    rows = [g.MatMul(g.Gather(table, picks), g.random(8, 8)) for _ in range(2)]
    pack = compile_model(g.model(*rows), tmp_path)
    assert dispatch_counts(pack) == {3}
    assert 'node "Gather_0"' in failed_run(pack, *g.feeds.values())
