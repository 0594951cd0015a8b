"""One pack at many sizes: what exporters write, and the rules that sizes must keep."""

import numpy as np
import pytest
from harness import Graph, command, compile_model, inspect, refusal


def two_inputs(first, second, shapes):
    g = Graph()
    a = g.input(g.normal(*shapes[0]), name="a", declared=first)
    return g, a, g.input(g.normal(*shapes[1]), name="b", declared=second)


def complaint(pack, *shapes):
    arguments = []
    for i, shape in enumerate(shapes):
        np.save(pack.with_name(f"in{i}.npy"), np.zeros(shape, np.float32))
        arguments += ["--input", pack.with_name(f"in{i}.npy")]
    done = command("vkpack", "run", pack, *arguments, "--output", pack.with_name("refused.npy"))
    assert done.returncode == 1 and "error:" in done.stderr, done.stderr
    assert not pack.with_name("refused.npy").exists()
    return done.stderr


def test_a_convolutional_network_runs_at_any_size(check_sizes):
    def build(n, h, w):
        g = Graph()
        x = g.input(g.normal(n, 3, h, w), declared=["N", 3, "H", "W"])
        y = g.Relu(g.Conv(x, g.weight(16, 3, 3, 3), g.weight(16), pads=[1] * 4, strides=[2, 2]))
        z = g.Conv(g.Conv(y, g.weight(16, 1, 3, 3), group=16, pads=[1] * 4), g.weight(24, 16, 1, 1))
        pooled = g.MaxPool(g.Concat(y, z, axis=1), kernel_shape=[3, 3], pads=[1] * 4)
        return g, [pooled, g.Gemm(g.Flatten(g.GlobalAveragePool(z)), g.weight(24, 10))]

    check_sizes(build, (1, 32, 32), (3, 17, 45), (2, 1, 1), (0, 8, 8), atol=1e-4)


def test_few_rows_take_another_kernel_than_many(check_sizes, tmp_path):
    def build(batch, length):
        g = Graph()
        x = g.input(g.normal(batch, length, 96), declared=["batch", "length", 96])
        return g, [g.MatMul(x, g.weight(96, 200))]

    pack = check_sizes(build, (1, 1), (2, 1), (1, 3), (1, 8), (3, 3), (2, 70), atol=1e-4)

    def kernel_at(length, variant):
        flags = ["--dim", "batch=1", "--dim", f"length={length}", "--variant", variant]
        done = command("vkpack", "bench", pack, *flags, "--runs", 1, "--profile")
        return next(word for word in done.stdout.split() if word.startswith("contract_"))

    assert kernel_at(1, "portable") != kernel_at(70, "portable") == kernel_at(71, "portable")


def test_sums_over_a_symbolic_length_may_be_empty(check_sizes):
    def build(k):
        g, a, b = two_inputs([20, "K"], [None, 24], [(20, k), (k, 24)])
        return g, [g.MatMul(a, b), g.ReduceSum(a, g.ints(1)), g.Concat(a, g.weight(20, 2), axis=1)]

    check_sizes(build, (5,), (0,), (1,), (64,), (301,), atol=1e-4)


def test_symbols_that_may_be_one_broadcast_at_run_time(check_sizes):
    def build(m, n):
        g, a, b = two_inputs([None, 4], [None, 4], [(m, 4), (n, 4)])
        return g, [g.Add(a, b)]

    pack = check_sizes(build, (3, 3), (1, 5), (5, 1), (1, 1))
    message = complaint(pack, (2, 4), (3, 4))
    assert all(part in message for part in ['"a"', '"b"', "axis 0", "must be 1 or equal"])
    assert "must be 1 or equal" in complaint(pack, (0, 4), (1, 4))


def test_a_symbol_that_must_equal_a_derived_size_still_broadcasts(check_sizes):
    def build(n):
        g, a, b = two_inputs([2, "N"], [2, "M"], [(2, n + 1), (2, n)])
        tail = g.Slice(a, g.ints(1), g.ints(2**62), g.ints(1))
        row = g.input(g.normal(5), declared=["K"])
        return g, [g.Concat(tail, b, axis=0), g.Add(b, row)]

    check_sizes(build, (5,), (1,))


def test_a_name_that_is_a_sum_is_that_sum(check_sizes):
    def build(past, length):
        g, a, b = two_inputs(["past"], ["length"], [(past,), (length,)])
        mask = g.input(g.normal(past + length), name="mask", declared=["past + length"])
        return g, [g.Mul(g.Concat(a, b, axis=0), mask)]

    pack = check_sizes(build, (3, 2), (0, 4), (9, 1))
    assert [symbol["name"] for symbol in inspect(pack)["symbols"]] == ["past", "length"]
    message = complaint(pack, (3,), (2,), (4,))
    assert all(part in message for part in ['"mask"', "axis 0", "length + past"])


def test_a_name_with_a_number_added_is_not_believed(check_sizes):
    def build(past, length):
        g, a, b = two_inputs(["past"], ["length"], [(past,), (length,)])
        mask = g.input(g.normal(past + length), declared=["past + 1"])
        return g, [g.Mul(g.Concat(a, b, axis=0), mask)]

    check_sizes(build, (3, 1), (0, 4), (2, 5))


def test_declared_output_shapes_are_not_believed(tmp_path):
    g = Graph()
    x = g.input(g.normal(3, 5), declared=["N", "M"])
    model = g.model(g.Concat(x, x, axis=1))
    model.graph.output[0].type.CopyFrom(model.graph.input[0].type)
    assert inspect(compile_model(model, tmp_path))["outputs"][0]["shape"] == ["N", "2*M"]


def test_a_size_that_a_node_rules_out_is_refused_with_that_rule(tmp_path):
    g = Graph()
    x = g.input(g.normal(1, 2, 8), name="sound", declared=[1, 2, "T"])
    y = g.Conv(x, g.weight(1, 2, 5))
    for output, length, node in [(y, 4, "Conv_0"), (g.Reshape(y, g.ints(-1, 2)), 9, "Reshape_1")]:
        message = complaint(compile_model(g.model(output), tmp_path), (1, 2, length))
        assert all(part in message for part in ['"sound"', "axis 2", node]), message


def test_a_range_gives_the_worst_case_memory_and_is_kept(tmp_path):
    g = Graph()
    x = g.input(g.normal(4, 64), name="x", declared=["N", 64])
    model = g.model(g.MatMul(g.Relu(g.MatMul(x, g.weight(64, 256))), g.weight(256, 8)))
    assert inspect(compile_model(model, tmp_path))["variants"][0]["arena_bytes"] is None
    pack = compile_model(model, tmp_path, "--dim", "N=1..512")
    assert 0 <= inspect(pack)["variants"][0]["arena_bytes"] - 512 * 256 * 4 <= 256
    assert all(part in complaint(pack, (513, 64)) for part in ['"x"', "axis 0", "512"])


def test_a_range_that_no_node_allows_is_refused(tmp_path):
    g = Graph()
    x = g.input(g.normal(1, 2, 8), declared=[1, 2, "T"])
    assert "Conv_0" in refusal(g.model(g.Conv(x, g.weight(1, 2, 5))), tmp_path, "--dim", "T=1..4")


@pytest.mark.parametrize("name", ["k0", "lane0", "size0", "d0", 'a"; } /*', "größe"])
def test_names_of_sizes_never_reach_a_kernel(check_sizes, name):
    def build(n):
        g = Graph()
        return g, [g.Softmax(g.input(g.normal(3, n), declared=[3, name]))]

    check_sizes(build, (21,))


@pytest.mark.parametrize("factor", [2**30, -(2**30)])
def test_a_value_made_from_sizes_is_right_or_refused(check, factor):
    g = Graph()
    scaled = g.Mul(g.Shape(g.input(g.normal(1), declared=["N"])), g.ints(factor))
    message = complaint(check(g, scaled), (4,))
    assert "Mul_1" in message and "must fit 32 bits" in message
