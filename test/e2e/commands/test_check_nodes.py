"""Which nodes the compiler supports, for a host that runs the others itself."""

import numpy as np
import onnx
import pytest
import vkmlc

HEADER = '<ir_version: 10, opset_import: ["": 21, "custom": 1]>'
YES, NO, UNDECIDED, UNUSED = "supported", "unsupported", "undecided", "unused"


def check(graph, **options):
    return vkmlc.check_nodes(onnx.parser.parse_model(HEADER + graph), target="portable", **options)


def supports(verdicts):
    assert all(bool(each.cause) == (each.support in (NO, UNDECIDED)) for each in verdicts)
    return [each.support for each in verdicts]


def test_a_model_that_compiles_is_supported_but_for_what_nothing_needs():
    verdicts = check(
        "g (float[N] x) => (y) { a = Relu (x)  b = custom.Odd (a)  [last] y = Neg (a) }"
    )
    assert supports(verdicts) == [YES, UNUSED, YES]
    assert [(v.name, v.domain, v.op_type) for v in verdicts[1:]] == [
        ("", "custom", "Odd"),
        ("last", "", "Neg"),
    ]


def test_nodes_after_an_unsupported_one_are_judged_by_the_declared_types():
    verdicts = check("""g (float[N, 4] x) => (y) <float[N, 4] b, float[N, 4] d> {
        a = Relu (x)
        b = custom.Odd (a)
        c = Softmax <axis = 1> (b)
        d = Softmax <axis = 5> (c)
        y = Add (d, a)
    }""")
    assert supports(verdicts) == [YES, NO, YES, NO, YES]
    assert verdicts[1].cause == "this operator is not supported" and verdicts[1].way_out
    assert "axis 5" in verdicts[3].cause


def test_a_node_is_undecided_only_until_a_type_is_declared():
    verdicts = check("""g (float[4] x) => (y) <float[4] d> {
        a = custom.Odd (x)
        b = Relu (a)
        c = custom.Odd (b)
        d = Neg (c)
        y = Abs (d)
    }""")
    assert supports(verdicts) == [NO, UNDECIDED, NO, UNDECIDED, YES]
    assert '"a"' in verdicts[1].cause and "value_info" in verdicts[1].way_out


def test_strings_hide_nothing():
    verdicts = check(
        """g (string[N] s, float[N] x) => (y, z) <string[N] t, float[N] n> {
        t = Identity (s)
        n = Cast <to = 1> (t)
        y = Add (n, x)
        z = Neg (x)
    }""",
        dims={"N": (1, 8)},
    )
    assert supports(verdicts) == [NO, NO, YES, YES]
    assert "STRING" in verdicts[0].cause and "STRING" in verdicts[1].cause


def test_an_operand_that_must_be_known_is_not_once_its_node_is_cut():
    graph = """g (float[2, 3] x, int64 k) => (y, z) <int64 a> {
        a = custom.Odd (k)
        y = CumSum (x, a)
        z = CumSum (x, k)
    }"""
    assert supports(check(graph)) == [NO, NO, NO]
    assert supports(check(graph, constants={"k": np.int64(1)})) == [NO, NO, YES]


def test_what_only_the_device_lacks_is_found_too():
    graph = """g (double[1, N, 2] x) => (y) <double[1, N, 2] a, double[1, N, 2] b> {
        a = Neg (x)
        b = DFT (a)
        c = Add (b, b)
        y = Cast <to = 1> (c)
    }"""
    verdicts = check(graph)
    assert supports(verdicts) == [YES, NO, YES, YES] and "float64" in verdicts[1].cause


def test_a_node_answers_for_its_graphs_and_its_function():
    verdicts = check("""g (float[4] x, bool c) => (y) <float[4] b, float[4] d> {
        a = Neg (x)
        b = If (c) <
            then_branch = t () => (p) { p = custom.Odd (a) },
            else_branch = e () => (q) { q = Abs (a) }
        >
        d = custom.Own (b)
        y = Relu (d)
    }
    <domain: "custom", opset_import: ["": 21, "custom": 1]>
    Own (u) => (v) { v = custom.Odd (u) }""")
    assert supports(verdicts) == [YES, NO, NO, YES]
    assert all("custom.Odd" in each.cause for each in verdicts[1:3])


def test_a_sequence_cannot_cross_a_cut():
    verdicts = check("""g (float[4] x) => (y) <seq(float[4]) s, float[4] b> {
        a = Neg (x)
        s = SequenceConstruct (a, a)
        b = custom.Odd (s)
        y = Relu (b)
    }""")
    assert supports(verdicts) == [YES, NO, NO, YES] and "not a tensor" in verdicts[1].cause


def test_nodes_of_one_name_have_their_own_verdicts():
    verdicts = check("""g (float[4] x) => (y) <float[4] b> {
        [same] a = Softmax <axis = 0> (x)
        [same] b = Softmax <axis = 3> (a)
        [same] y = Softmax <axis = 0> (b)
    }""")
    assert supports(verdicts) == [YES, NO, YES] and {each.name for each in verdicts} == {"same"}


def test_a_fault_of_no_node_is_an_error():
    with pytest.raises(vkmlc.CompileError, match="no symbolic dimension"):
        check("g (float[4] x) => (y) { y = Neg (x) }", dims={"N": 1})
