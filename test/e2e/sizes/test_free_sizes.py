"""Sizes stay as free as the model's nodes let them be, however they are computed."""

import numpy as np
import onnx
import pytest
import vkmlc
from harness import Graph, command, compile_model, failed_run, inspect, oracle
from onnx import TensorProto, helper


def graph_of(g, build, *inputs):
    """A nested graph of the nodes that `build` adds."""
    first = len(g.nodes)
    outputs = build()
    nodes, g.nodes[first:] = (
        g.nodes[first:],
        [helper.make_node("Identity", ["x0"], [f"spare{i}"]) for i in range(first, len(g.nodes))],
    )
    declared = (
        [helper.make_empty_tensor_value_info(x) for x in each] for each in (inputs, outputs)
    )
    return helper.make_graph(nodes, "nested", *declared)


def branch(g, condition, then, otherwise):
    then, otherwise = graph_of(g, lambda: [then()]), graph_of(g, lambda: [otherwise()])
    return g.If(condition, then_branch=then, else_branch=otherwise)


def squeeze_if_one(g, x, axis):
    is_one = g.Equal(g.Shape(x, start=axis, end=axis + 1), g.ints(1))
    return branch(g, is_one, lambda: g.Squeeze(x, g.ints(axis)), lambda: g.Identity(x))


def shapes(pack):
    return [each["shape"] for each in inspect(pack)["inputs"]]


@pytest.mark.parametrize(
    "squeeze", [lambda g, x: squeeze_if_one(g, x, 0), lambda g, x: g.Squeeze(x)]
)
def test_a_squeeze_does_not_fix_the_batch_and_says_what_it_rules_out(
    tmp_path, check_sizes, squeeze
):
    def build(rows):
        g = Graph()
        return g, [g.Neg(squeeze(g, g.input(g.normal(rows, 4), declared=["n", 4])))]

    pack = check_sizes(build, (3,), (2,))
    assert "only for n other than 1" in failed_run(pack, np.zeros((1, 4), np.float32))
    notes = command("vkmlc", tmp_path / "model.onnx", "-o", pack).stderr
    assert "note:" in notes and "only for n other than 1" in notes
    pack = compile_model(tmp_path / "model.onnx", tmp_path, "--dim", "n=1")
    assert inspect(pack)["outputs"][0]["shape"] == [4]


def test_a_squeeze_that_the_model_needs_is_taken(tmp_path, check):
    g = Graph()
    x = squeeze_if_one(g, g.input(g.normal(2, 1, 4), declared=[2, "c", 4]), 1)
    check(g, g.Gemm(x, g.weight(4, 3)))
    notes = command("vkmlc", tmp_path / "model.onnx", "-o", tmp_path / "model.vkpack").stderr
    assert "only for c = 1" in notes


def test_branches_may_differ_in_a_rank_that_is_reshaped_away(check_sizes):
    def build(rows, flag):
        g = Graph()
        x = g.input(g.normal(rows, 6), declared=["n", 6])
        wide = branch(g, g.input(flag, bool), lambda: g.Unsqueeze(x, g.ints(1)), lambda: g.Neg(x))
        flat = g.Reshape(squeeze_if_one(g, x, 0), g.ints(-1))
        return g, [g.Reshape(wide, g.ints(0, 2, -1)), flat]

    check_sizes(build, (1, True), (3, False), (2, True))


def test_one_name_ties_only_the_axes_that_nodes_relate(check_sizes):
    def build(height, other):
        g = Graph()
        x = g.input(g.normal(2, 3, height), declared=["n", 3, "h"])
        state = g.input(g.normal(2, 3, other), declared=["n", 3, "h"])
        mask = g.input(g.normal(2, 1, height), declared=["n", 1, "h"])
        y = g.MaxPool(g.Mul(x, mask), kernel_shape=[2], strides=[2])
        return g, [g.Add(y, g.Expand(state, g.Shape(y)))]

    pack = check_sizes(build, (8, 1), (8, 4), (2, 1))
    assert shapes(pack) == [["n", 3, "h"], ["n", 3, "x1[2]"], ["n", 1, "h"]]


def test_a_state_starts_at_the_least_size_that_works():
    g = Graph()
    x = g.input(g.normal(1, 2, 6), declared=[1, 2, "w"])
    state = g.input(np.zeros((1, 1, 1), np.float32), declared=[1, "c", "w"])
    y = g.MaxPool(x, kernel_shape=[2], strides=[2])
    total = g.Add(y, g.Expand(state, g.Shape(y)))
    model = g.model(g.Neg(total), total)
    session = vkmlc.InferenceSession(vkmlc.compile(model, flags=["--state", f"{state}={total}"]))
    pooled = g.feeds[x].reshape(1, 2, 3, 2).max(-1)
    for count in 1, 2:
        np.testing.assert_array_equal(session.run(None, {x: g.feeds[x]})[0], -count * pooled)


def test_an_empty_cache_needs_no_other_size(check_sizes):
    def build(*cache):
        g = Graph()
        past = g.input(g.normal(*cache), declared=[None] * 3)
        return g, [g.Concat(past, g.random(1, 3, 4), axis=1)]

    pack = check_sizes(build, (0, 0, 0), (1, 2, 4), (1, 0, 4))
    inputs = np.zeros((1, 2, 5), np.float32), np.zeros((1, 3, 4), np.float32)
    assert "must equal 4 unless" in failed_run(pack, *inputs)


@pytest.mark.parametrize(
    "compute",
    [
        lambda g, n: g.Sqrt(n),
        lambda g, n: g.Ceil(g.Mul(n, g.scalar(0.3))),
        lambda g, n: g.Cast(g.Cast(n, to=TensorProto.FLOAT16), to=TensorProto.FLOAT),
    ],
    ids=["root", "inexact_ratio", "float16"],
)
def test_a_size_that_no_formula_gives_is_read_back(check_sizes, compute):
    def build(length):
        g = Graph()
        x = g.input(g.normal(length), declared=["n"])
        size = g.Cast(compute(g, g.Cast(g.Shape(x), to=TensorProto.FLOAT)), to=TensorProto.INT64)
        return g, [g.Slice(x, g.ints(0), size)]

    assert inspect(check_sizes(build, (50,), (169,), (2051,)))["variants"][0]["readbacks"] == 1


@pytest.mark.parametrize(
    ("varies", "new_axis", "axis"), [(True, 0, 1), (False, 0, 0), (False, 1, 2)]
)
def test_a_loop_of_symbolic_length_builds_a_sequence(check_sizes, varies, new_axis, axis):
    def build(*lengths):
        g = Graph()
        x = g.input(g.normal(3, sum(lengths)), declared=[3, "t"])
        split = [g.input(lengths, np.int64, declared=["parts"])] if varies else []
        parts, empty = g.SplitToSequence(x, *split, axis=1), g.SequenceEmpty()

        def step():
            return g.Identity("go"), g.SequenceInsert("made", g.Softmax(g.SequenceAt(parts, "i")))

        body = graph_of(g, step, "i", "go", "made")
        for declared, kind in zip(body.input, (TensorProto.INT64, TensorProto.BOOL), strict=False):
            declared.CopyFrom(helper.make_tensor_value_info(declared.name, kind, []))
        made = g.Loop(g.SequenceLength(parts), g.const(True), empty, body=body)
        return g, [g.ConcatFromSequence(made, axis=axis, new_axis=new_axis)]

    check_sizes(build, (2, 1, 3), (4,))


def test_a_test_for_no_elements_needs_no_readback(check_sizes):
    def build(limit):
        g = Graph()
        x = g.input(np.arange(9), np.float32)
        kept = g.Compress(x, g.Less(x, g.input(limit, np.float32)))
        is_empty = g.Equal(g.Size(kept), g.const(0))
        nothing = lambda: g.Identity(g.const(np.zeros((1, 0), np.int64)))  # noqa: E731
        return g, [branch(g, is_empty, nothing, lambda: g.NonZero(kept))]

    assert inspect(check_sizes(build, (5,), (-1,), (1,)))["variants"][0]["readbacks"] == 0


def test_nodes_may_come_in_any_order(check):
    g = Graph()
    x = g.Relu(g.random(2, 3))
    y = branch(g, g.input(True, bool), lambda: g.Sin(g.Neg(x)), lambda: g.Abs(x))
    outputs = g.Add(y, x), g.Exp(x)
    expected = oracle(g.model(*outputs), g.feeds)
    for graph in (each.g for node in g.nodes for each in node.attribute if each.HasField("g")):
        graph.node.reverse()
    g.nodes.reverse()
    check(g, *outputs, expected=expected)
    with pytest.raises(onnx.checker.ValidationError):
        onnx.checker.check_model(g.model(*outputs))
