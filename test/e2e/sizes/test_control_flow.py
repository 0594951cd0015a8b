"""Functions, branches, loops, sequences and optionals, in ONNX's text form."""

import numpy as np
import onnx
import pytest
from harness import assert_close, compile_model, failed_run, inspect, oracle, refusal, run_pack

HEADER = '<ir_version: 10, opset_import: ["": 21, "local": 1]>'
FUNCTION = '<domain: "local", opset_import: ["": 21, "local": 1]>'


def parse(graph, *functions):
    return onnx.parser.parse_model(HEADER + graph + "".join(FUNCTION + f for f in functions))


def readbacks(pack):
    return inspect(pack)["variants"][0]["readbacks"]


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@pytest.fixture
def check_runs(tmp_path, variants):
    """Compiles once, and compares with ONNX Runtime for each list of inputs."""

    def run(model, *runs, flags=()):
        pack = compile_model(model, tmp_path, *flags)
        for inputs in runs:
            feeds = {i.name: np.asarray(v) for i, v in zip(model.graph.input, inputs, strict=True)}
            expected = oracle(model, feeds)
            for variant in variants:
                got = run_pack(pack, feeds.values(), len(expected), "--variant", variant)
                for output, value, want in zip(model.graph.output, got, expected, strict=True):
                    assert_close(value, want, f"{output.name} on {variant}")
        return pack

    return run


def test_functions_nest_and_pass_on_attributes_and_omissions(check_runs):
    model = parse(
        """g (float[N, 3] x) => (float[N, 3] a, float[N, 3] b, float[N, 3] c) {
            top = Constant <value = float {0.5}> ()
            a = local.Outer <slope = 0.5> (x, top)
            b = local.Outer (x)
            c = local.Inner (x)
        }""",
        """Outer <slope: float = 0.25> (x, top) => (y) {
            a = local.Inner <alpha: float = @slope> (x)
            y = Clip (a, "", top)
        }""",
        """Inner <alpha> (x) => (y) {
            yes = Constant <value = bool {1}> ()
            y = If (yes) <
                then_branch = t () => (a) { a = LeakyRelu <alpha: float = @alpha> (x) },
                else_branch = e () => (b) { b = Neg (x) }>
        }""",
    )
    check_runs(model, [normal(4, 3)])


def test_branches_are_chosen_by_constants_sizes_and_data(check_runs):
    model = parse("""g (float[N, 3] x, int32 k) => (float[N, 3] a, float[N, 3] b, float[M] c)
        <int64 zero = {0}, int64 one = {1}, int64 two = {2}> {
        shape = Shape (x)
        rank = Size (shape)
        is_matrix = Equal (rank, two)
        a = If (is_matrix) <
            then_branch = t () => (p) { p = Relu (x) },
            else_branch = e () => (q) { q = Concat <axis = 0> (x, x) }>
        given = Cast <to = 9> (k)
        rows = Gather (shape, zero)
        is_single = Equal (rows, one)
        b = If (given) <
            then_branch = t () => (p) {
                p = If (is_single) <
                    then_branch = t () => (r) { r = Neg (a) },
                    else_branch = e () => (s) { s = Sqrt (a) }>
            },
            else_branch = e () => (q) <float w = {3}> { q = Mul (x, w) }>
        length = If (is_single) <
            then_branch = t () => (p) { p = Constant <value_ints = [5]> () },
            else_branch = e () => (q) { q = Shape <end = 1> (x) }>
        total = ReduceSum <keepdims = 0> (x)
        c = Expand (total, length)
    }""")
    check_runs(model, *([normal(n, 3), np.int32(k)] for n, k in [(1, 1), (2, 1), (2, 0)]))


def test_a_branch_may_be_invalid_at_sizes_that_do_not_take_it(check_runs):
    model = parse("""g (float[N, 3] x) => (float[3] y, float[N, 3] z)
        <int64[1] zero = {0}, int64[1] one = {1}, int64 third = {2}> {
        rows = Shape <end = 1> (x)
        is_single = Equal (rows, one)
        y, z = If (is_single) <
            then_branch = t () => (p, q) {
                p = Squeeze (x, zero)
                q = Neg (x)
            },
            else_branch = e () => (p, q) {
                p = Gather (x, third)
                q = Add (x, p)
            }>
    }""")
    pack = check_runs(model, [normal(1, 3)], [normal(4, 3)])
    message = failed_run(pack, normal(2, 3))
    assert 'node "p" (Gather' in message and "N = 2" in message
    assert readbacks(pack) == 0


def test_shapes_may_agree_only_given_the_condition(check_runs):
    model = parse("""g (float[N] x) => (float[4] y) <int64[1] zero = {0}, int64[1] four = {4}> {
        length = Shape (x)
        is_short = Less (length, four)
        y = If (is_short) <
            then_branch = t () => (p) {
                missing = Sub (four, length)
                pads = Concat <axis = 0> (missing, zero)
                p = Pad (x, pads)
            },
            else_branch = e () => (q) { q = Slice (x, zero, four) }>
    }""")
    check_runs(model, [normal(1)], [normal(4)], [normal(7)])


def test_an_invalid_branch_fails_only_if_data_takes_it(check_runs):
    model = parse("""g (float[N] x, bool c) => (float y) <float[4] w = {1, 2, 3, 4}> {
        y = If (c) <
            then_branch = t () => (p) { p = MatMul (x, w) },
            else_branch = e () => (q) { q = ReduceSum <keepdims = 0> (x) }>
    }""")
    pack = check_runs(model, [normal(4), True], [normal(2), False], [normal(9), False])
    assert 'node "p" (MatMul' in failed_run(pack, normal(9), True)
    assert readbacks(pack) == 1


def test_a_rank_that_depends_on_a_size_takes_a_pack_for_each_side(check_runs):
    model = parse(f"""g (float[3, N] x) => (y) <int64[1] one = {{1}}> {{
        length = Shape <start = 1> (x)
        c = Equal (length, one)
        {branch("p = Squeeze (x, one)", "q = Identity (x)")}
    }}""")
    message = failed_run(check_runs(model, [normal(3, 2)], [normal(3, 5)]), normal(3, 1))
    assert 'input "x"' in message and "N other than 1" in message and "--dim" in message
    check_runs(model, [normal(3, 1)], flags=["--dim", "N=1"])


def test_harmless_branches_need_no_readback(check_runs):
    model = parse(f"g (float[N] x, bool c) => (y) {{ {branch('p = Neg (x)', 'q = Exp (x)')} }}")
    assert readbacks(check_runs(model, [normal(3), True], [normal(2), False])) == 0


def test_branches_may_differ_in_shape_and_hold_loops(check_runs):
    model = parse("""g (float[N] x, bool c, int64 n) => (float[?] y, float[?] z) {
        u, v = If (c) <
            then_branch = t () => (p, q) {
                p = Concat <axis = 0> (x, x)
                q = Neg (p)
            },
            else_branch = e () => (p, q) {
                p = Loop (n, "", x) <body = b (int64 i, bool d, w) => (more, longer) {
                    more = Identity (d)
                    longer = Concat <axis = 0> (w, x)
                }>
                q = Abs (p)
            }>
        y = Add (u, v)
        z = Softmax (v)
    }""")
    check_runs(
        model, *([normal(3), c, np.int64(n)] for c, n in [(True, 1), (False, 0), (False, 4)])
    )


def test_nested_loops_swap_values_and_stack_narrow_ones(check_runs):
    model = parse("""g (float[3] x, float[3] z, int64 n) => (float[3] a, float[3] b, bool[?, 3] s,
                                                            float[?, ?] t)
        <int64[1] zero = {0}, int64[1] one = {1}, bool yes = {1}> {
        a, b, s, t = Loop (n, yes, x, z) <body = b (int64 i, bool c, p, q)
            => (d, r, p2, less, part) {
            d = Identity (c)
            p2 = Identity (p)
            r = Loop (i, yes, q) <body = b (int64 j, bool e, v) => (f, w) {
                f = Identity (e)
                w = Add (v, p)
            }>
            less = Less (p, q)
            first = Unsqueeze (i, zero)
            last = Add (first, one)
            part = Slice (x, first, last)
        }>
    }""")
    pack = check_runs(model, *([normal(3), -normal(3), np.int64(n)] for n in (1, 3)))
    assert "must have one shape" in failed_run(pack, normal(3), normal(3), np.int64(4))


def test_a_long_loop_has_few_kernels_and_no_readback(check_runs):
    model = parse("""g (float[N, 2] x, float[2] s) => (float[2] total, float[N, 2] sums) {
        total, sums = Scan (s, x) <num_scan_inputs = 1, scan_input_directions = [1],
            scan_output_directions = [1], body = b (state, row) => (next, copy) {
            next = Add (state, row)
            copy = Identity (next)
        }>
    }""")
    pack = check_runs(
        model, [normal(1, 2), normal(2)], [np.round(normal(3000, 2)), np.ones(2, "f")]
    )
    assert readbacks(pack) == 0 and inspect(pack)["variants"][0]["dispatches"] < 8


def test_segments_share_their_weights(tmp_path, check_runs):
    model = parse(f"""g (float[N, 256] x, bool c) => (y) {{
        {branch("p = MatMul (x, w)", "twice = Concat <axis = 0> (x, x) q = MatMul (twice, w)")}
    }}""")
    weight = normal(256, 256) / 16
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    pack = check_runs(model, [normal(2, 256), True], [normal(3, 256), False])
    assert inspect(pack)["weight_bytes"] < 1.5 * weight.nbytes


def test_loops_grow_values_and_stop_on_data(check_runs):
    model = parse("""g (float[2] x, float limit) => (float[M] grown, float[3, 2] rows, float[2] y,
                                                     int64 count, float[0, 2] none)
        <int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 five = {5}, bool yes = {1},
         float small = {0}> {
        grown, rows = Loop ("", yes, x) <body = b (int64 i, bool c, v) => (more, longer, row) {
            factor = Cast <to = 1> (i)
            row = Mul (x, factor)
            longer = Concat <axis = 0> (v, row)
            more = Less (i, two)
        }>
        starts = Greater (limit, small)
        y, count = Loop (five, starts, x, zero) <body = b (int64 i, bool c, v, n) => (more, w, m) {
            w = Add (v, v)
            m = Add (n, one)
            total = ReduceSum <keepdims = 0> (w)
            differs = Equal (total, limit)
            more = Not (differs)
        }>
        none = Loop (zero, yes) <body = b (int64 i, bool c) => (bool d, float[2] row) {
            d = Identity (c)
            row = Neg (x)
        }>
    }""")
    check_runs(model, *([np.float32([1, 2]), np.float32(limit)] for limit in (12, 7, -1)))


def test_scan_takes_any_axes_and_directions(check_runs):
    model = parse("""g (float[N] s, float[N, 3] x, float[3, N] z) =>
                       (float[N] last, float[N, 3] a, float[3, N] b) {
        last, a, b = Scan (s, x, z) <num_scan_inputs = 2, scan_input_axes = [-1, 0],
            scan_input_directions = [1, 0], scan_output_axes = [-1, 0],
            scan_output_directions = [0, 1], body = b (state, p, q) => (next, u, v) {
            u = Mul (state, p)
            next = Add (u, q)
            v = Neg (next)
        }>
    }""")
    check_runs(model, *([normal(n), normal(n, 3), normal(3, n)] for n in (2, 5)))


def test_sequences_and_optionals(check_runs):
    model = parse("""g (float[N, 5] x, int64 k) => (float[N, M] joined, float[N] column,
                                                    float[N, 2, 5] pair, int64 n, int32 has)
        <int64 two = {2}, int64 back = {-2}, bool yes = {1}> {
        chunks = SplitToSequence <axis = 1> (x, two)
        fewer = SequenceErase (chunks, back)
        more = SequenceInsert (fewer, x, back)
        scale = Cast <to = 1> (k)
        mapped = SequenceMap (more, scale) <
            body = b (float[?, ?] p, float q) => (float[?, ?] r) { r = Mul (p, q) }>
        held = Optional (mapped)
        taken = OptionalGetElement (held)
        joined = ConcatFromSequence <axis = -1> (taken)
        columns = SplitToSequence <axis = 1, keepdims = 0> (x)
        column = SequenceAt (columns, k)
        n = SequenceLength (columns)
        empty = SequenceEmpty ()
        filled = Loop (two, yes, empty) <body = b (int64 i, bool c, s) => (d, t) {
            d = Identity (c)
            shift = Cast <to = 1> (i)
            shifted = Add (x, shift)
            same = Identity (s)
            t = SequenceInsert (same, shifted)
        }>
        pair = ConcatFromSequence <axis = -2, new_axis = 1> (filled)
        nothing = Optional <type = float[1]> ()
        found = OptionalHasElement (nothing)
        has = Cast <to = 6> (found)
    }""")
    check_runs(model, [normal(2, 5), np.int64(-2)], [normal(3, 5), np.int64(1)])


def test_a_loop_stores_its_weights_once(tmp_path):
    model = parse("""g (float[1, 256] x) => (float[1, 256] y) <int64 n = {8}> {
        y = Loop (n, "", x) <body = b (i, c, v) => (c, next) {
            turned = Transpose (w)
            next = MatMul (v, turned)
        }>
    }""")
    weight = normal(256, 256)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    assert inspect(compile_model(model, tmp_path))["weight_bytes"] < 2 * weight.nbytes


def branch(then, otherwise):
    graphs = f"then_branch = t () => (p) {{{then}}}, else_branch = e () => (q) {{{otherwise}}}"
    return f"y = If (c) <{graphs}>"


def loop(operands, results="y", body="d = Identity (b) w = Neg (v)", outputs="d, w"):
    return f"{results} = Loop ({operands}) <body = b (i, b, v) => ({outputs}) {{{body}}}>"


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        (branch("p = Neg (x)", "q = Flatten (x)"), "either shape [2] or [2, 1], of another rank"),
        (branch("p = Neg (x)", "q = Reshape (x, huge)"), "else_branch cannot be compiled"),
        (branch("p = Neg (x)", "q = Neg (p)"), 'it reads "p" before'),
        (loop('"", yes, x'), "it never ends"),
        (loop("k, yes, x", body="d = Identity (b) w = Flatten (v)"), "changes the rank"),
        (
            "s = SequenceConstruct (x) "
            + loop("k, yes, s", "t", "d = Identity (b) w = SequenceInsert (v, x)")
            + " y = ConcatFromSequence <axis = 0> (t)",
            "it carries a sequence",
        ),
        (loop('two, "", x', body="d = Not (b) w = Neg (v)"), "it has no condition"),
        (loop("two, yes, x", outputs="d"), "must have 2 outputs, not 1"),
        ("y = SequenceConstruct (x)", 'output "y" is not a tensor'),
        ("s = SequenceConstruct (x) y = Neg (s)", "does not allow a sequence"),
        ("s = SequenceConstruct (x) y = SequenceAt (s, two)", "out of range for a sequence of 1"),
        ("s = Optional <type = float> () y = OptionalGetElement (s)", "optional is empty"),
        ("y = local.Endless (x)", "calls itself"),
        ("y = local.F30 (x)", "expand to more than 131072 nodes"),
    ],
)
def test_refusals(tmp_path, nodes, cause):
    model = parse(
        f"""g (float[2] x, bool c, int64 k) => (y)
            <int64 two = {{2}}, int64 huge = {{99999999999}}, bool yes = {{1}}> {{ {nodes} }}""",
        "Endless (x) => (y) { y = local.Endless (x) }",
        "F0 (x) => (y) { y = Identity (x) }",
        *(f"F{i + 1} (x) => (y) {{ a = local.F{i} (x) y = local.F{i} (a) }}" for i in range(30)),
    )
    assert cause in refusal(model, tmp_path)
