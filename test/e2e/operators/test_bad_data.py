"""Data that breaks a node's rule fails the run and names the node. Nothing else does."""

import numpy as np
import onnx
import pytest
import vkmlc
from harness import (
    BUILD,
    VALIDATION,
    Graph,
    assert_close,
    command,
    compile_model,
    failed_run,
    input_arguments,
    inspect,
    oracle,
    run_pack,
    runnable_variants,
)

HALF = ("--precision", "fp16")
MICROSOFT = {"domain": "com.microsoft"}


def ints(g, *shape):
    return g.input(np.ones(shape, np.int64))


def short_ints(g, *shape):
    return g.input(np.ones(shape, np.int32))


def picked_sequence(g):
    return g.SequenceAt(g.SequenceConstruct(g.random(2), g.random(2)), ints(g))


def regions(g, **attributes):
    boxes = g.input([[0, 0, 3, 3], [1, 1, 4, 4]], np.float32)
    return g.RoiAlign(g.random(2, 1, 5, 5), boxes, ints(g, 2), **attributes)


def grouped_attention(g):
    q, k, v = (g.random(1, 1, 16) for _ in range(3))
    past = [g.random(1, 1, 3, 16) for _ in range(2)]
    lengths, total = g.input([3], np.int32), g.const(4, np.int32)
    heads = {"num_heads": 1, "kv_num_heads": 1, **MICROSOFT}
    return g.GroupQueryAttention(q, k, v, *past, lengths, total, outputs=3, **heads)[0]


# A graph whose last node reads the last input, and wrong values for the last element there.
RULES = {
    "Gather": (lambda g: g.Gather(g.weight(10, 8), ints(g, 3, 7)), [10, -11, 2**32, -(2**40)]),
    "GatherElements": (lambda g: g.GatherElements(g.random(3, 4), ints(g, 3, 2), axis=1), [4, -5]),
    "GatherND": (lambda g: g.GatherND(g.random(9, 4), ints(g, 5, 2)), [4, -5]),
    "ScatterElements": (
        lambda g: g.ScatterElements(g.weight(5), ints(g, 3), g.weight(3), reduction="add"),
        [5, -6, 2**33],
    ),
    "ScatterND": (lambda g: g.ScatterND(g.weight(9, 4), ints(g, 1, 2), g.weight(1)), [4, -5]),
    "MaxUnpool": (
        lambda g: g.MaxUnpool(g.random(1, 1, 1), ints(g, 1, 1, 1), kernel_shape=[2]),
        [2],
    ),
    "TensorScatter": (
        lambda g: g.TensorScatter(g.random(2, 1, 4, 2), g.random(2, 1, 2, 2), ints(g, 2)),
        [3, -1],
    ),
    "RotaryEmbedding": (
        lambda g: g.RotaryEmbedding(
            g.random(1, 2, 3, 4), g.weight(6, 2), g.weight(6, 2), ints(g, 1, 3)
        ),
        [6, -1],
    ),
    "RotaryEmbedding-from-a-start": (
        lambda g: g.RotaryEmbedding(
            g.random(1, 2, 3, 4), ints(g, 1), g.weight(6, 2), g.weight(6, 2), **MICROSOFT
        ),
        [4],
    ),
    "GroupQueryAttention": (grouped_attention, [4, -1]),
    "Attention": (
        lambda g: g.Attention(*(g.random(1, 1, 2, 4) for _ in range(3)), "", "", "", ints(g, 1)),
        [3],
    ),
    "RoiAlign": (lambda g: regions(g, sampling_ratio=2), [2, -1]),
    "RoiAlign-adaptive": (regions, [2]),
    "ReverseSequence": (lambda g: g.ReverseSequence(g.random(3, 2), ints(g, 2)), [4, -1]),
    "RNN": (
        lambda g: g.RNN(
            g.random(3, 2, 1),
            *(g.weight(1, 1, 1) for _ in "wr"),
            "",
            short_ints(g, 2),
            hidden_size=1,
        ),
        [4],
    ),
    "NegativeLogLikelihoodLoss": (
        lambda g: g.NegativeLogLikelihoodLoss(g.random(2, 3), ints(g, 2), ignore_index=7),
        [3, -1],
    ),
    "SequenceAt": (picked_sequence, [2]),
    "ArrayFeatureExtractor": (
        lambda g: g.ArrayFeatureExtractor(g.random(2, 3), ints(g, 2), domain="ai.onnx.ml"),
        [3, -1],
    ),
    "Div": (lambda g: g.Div(g.input([7, 8, 9]), ints(g, 3)), [0]),
    "Mod": (lambda g: g.Mod(g.const([7, 8, 9], np.int32), short_ints(g, 1)), [0]),
}


@pytest.mark.parametrize("rule", RULES)
def test_a_value_out_of_range_fails_the_run(rule, tmp_path, variants):
    build, wrong_values = RULES[rule]
    # The newest that ONNX Runtime has these kernels for.
    g = Graph(24 if rule in ("TensorScatter", "RotaryEmbedding", "Attention") else 19)
    model = g.model(build(g))
    pack, [want] = compile_model(model, tmp_path), oracle(model, g.feeds)
    assert all(variant["readbacks"] == 0 for variant in inspect(pack)["variants"])
    *others, last = g.feeds.values()
    for variant in variants:
        assert_close(run_pack(pack, [*others, last], 1, "--variant", variant)[0], want, variant)
        for value in wrong_values:
            wrong = last.copy()
            wrong.flat[-1] = value
            said = failed_run(pack, *others, wrong, flags=["--variant", variant])
            assert f'node "{g.nodes[-1].name}"' in said, (value, variant)


@pytest.mark.second_driver
def test_the_first_failure_is_named_and_a_check_costs_no_dispatch(tmp_path):
    g = Graph()
    table = g.const(np.arange(10) * 100)
    y = g.Gather(g.weight(1000, 3), g.Gather(table, g.input([1, 2])))
    pack = compile_model(g.model(g.Relu(y)), tmp_path)
    assert {variant["dispatches"] for variant in inspect(pack)["variants"]} == {2}
    said = failed_run(pack, np.int64([1, 10]))
    assert 'node "Gather_0" (Gather, opset 19): an index is outside the range from -10 to 9' in said


def test_an_index_that_is_folded_late_is_checked_too(tmp_path):
    g = Graph()
    indices = g.Add(g.const(np.arange(2000)), g.ints(1))
    pack = compile_model(g.model(g.Gather(g.random(2000), indices)), tmp_path)
    assert 'node "Gather_1"' in failed_run(pack, *g.feeds.values())


def parse(graph):
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + graph)


def test_a_branch_fails_only_if_it_is_taken(tmp_path, variants):
    model = parse(
        """g (bool outer, bool inner, float[4] x, int64[2] i) => (float[2] y) {
            y = If (outer) <
                then_branch = t () => (a) { [first] a = Gather (x, i) },
                else_branch = e () => (b) {
                    b = If (inner) <
                        then_branch = u () => (c) { c = Cast <to = 1> (i) },
                        else_branch = f () => (d) { [second] d = GatherElements (x, i) }>
                }>
        }"""
    )
    pack, x, wrong = compile_model(model, tmp_path), np.float32([1, 2, 3, 4]), np.int64([0, 4])
    assert inspect(pack)["variants"][0]["readbacks"] == 0
    for variant in variants:
        flags = "--variant", variant
        assert run_pack(pack, [False, True, x, wrong], 1, *flags)[0].tolist() == [0, 4]
        assert run_pack(pack, [True, False, x, [3, -4]], 1, *flags)[0].tolist() == [4, 1]
        assert 'node "first"' in failed_run(pack, True, False, x, wrong, flags=flags)
        assert 'node "second"' in failed_run(pack, False, False, x, wrong, flags=flags)


def test_a_failure_ends_a_loop_that_data_would_not(tmp_path):
    model = parse(
        """g (int64[3] next, int64 start, bool go) => (int64 end) {
            zero = Constant <value = int64 {0}> ()
            end = Loop ("", go, start) <
                body = b (int64 n, bool on, int64 at) => (bool more, int64 to) {
                [follow] to = Gather (next, at)
                more = Greater (to, zero)
            }>
        }"""
    )
    pack = compile_model(model, tmp_path)
    assert run_pack(pack, [[0, 2, 0], 1, True], 1)[0] == 0
    assert 'node "follow"' in failed_run(pack, [0, 2, 7], 1, True)


def overflow_before_a_class(g, x):
    large = g.MatMul(x, g.weight(64, 67, scale=100))
    return g.MatMul(large, g.weight(67, 64))


@pytest.mark.second_driver
def test_an_overflow_in_fp16_fails_and_an_infinity_does_not(tmp_path):
    g = Graph()
    y = overflow_before_a_class(g, g.random(41, 64))
    pack = compile_model(g.model(g.ArgMax(y, axis=1), y), tmp_path, *HALF)
    x = g.feeds["x0"]
    for variant in runnable_variants(pack):
        flags = "--variant", variant
        for row, scale in (0, 1000), (40, 1e5):
            large = x.copy()
            large[row] *= scale
            said = failed_run(pack, large, flags=flags)
            assert 'node "MatMul_0"' in said and "overflows float16" in said, variant
        x[7, 7] = np.inf
        finite = np.isfinite(run_pack(pack, [x], 2, *flags)[1])
        assert not finite[7].any() and np.delete(finite, 7, 0).all()
        x[7, 7] = 0


def test_a_branch_that_is_not_taken_does_not_overflow(tmp_path):
    model = parse(
        """g (bool c, float[64, 64] x) => (float[64, 64] y) {
            y = If (c) <
                then_branch = t () => (a) { p = MatMul (x, x) a = MatMul (p, x) },
                else_branch = e () => (b) { b = Neg (x) }>
        }"""
    )
    pack, x = compile_model(model, tmp_path, *HALF), np.full((64, 64), 1000, np.float32)
    for variant in runnable_variants(pack):
        assert_close(run_pack(pack, [False, x], 1, "--variant", variant)[0], -x, variant)


def test_a_session_goes_on_after_bad_data_with_its_cache_whole(tmp_path):
    g = Graph()
    past = g.input(np.zeros((0, 2), np.float32), name="past", declared=["length", 2])
    table = g.const([[0, 1], [2, 3]], np.float32)
    present = g.Concat(past, g.Gather(table, g.input([0], name="token")), axis=0)
    model = g.model(g.ReduceSum(present, g.ints(0), keepdims=0), present)
    session = vkmlc.InferenceSession(compile_model(model, tmp_path, "--state", f"past={present}"))
    assert session.run(None, {"token": np.int64([1])})[0].tolist() == [2, 3]
    with pytest.raises(vkmlc.RunError, match='node "Gather_0"'):
        session.run(None, {"token": np.int64([2])})
    assert session.run(None, {"token": np.int64([0])})[0].tolist() == [2, 4]


def test_a_copied_state_must_be_reset_after_bad_data(tmp_path):
    g = Graph()
    total = g.Add(
        g.input([0], np.float32, "total"), g.Gather(g.floats(1, 2), g.input([0], name="i"))
    )
    pack = compile_model(g.model(g.Neg(total), total), tmp_path, "--state", f"total={total}")
    session = vkmlc.InferenceSession(pack)
    with pytest.raises(vkmlc.RunError, match='node "Gather_0"'):
        session.run(None, {"i": np.int64([2])})
    with pytest.raises(vkmlc.RunError, match="reset"):
        session.run(None, {"i": np.int64([0])})
    session.reset_states()
    assert session.run(None, {"i": np.int64([0])})[0] == -1


@pytest.mark.parametrize("chunks", [1, 3])
def test_a_recorded_frame_has_a_status(tmp_path, chunks):
    def record(pack, token):
        arguments = chunks, *input_arguments(pack, [np.int64([token])])[1::2]
        program = BUILD / "test/runtime/record-pack"
        done = command(program, pack, *arguments, cwd=tmp_path, env=VALIDATION)
        assert "Validation Error" not in done.stdout + done.stderr
        return done, np.fromfile(tmp_path / "status.bin", np.uint32).tolist()

    g = Graph()
    token = g.input([0])
    pack = compile_model(
        g.model(g.MatMul(g.Gather(g.weight(4, 8), token), g.weight(8, 8))), tmp_path
    )
    done, status = record(pack, 3)
    assert (done.returncode, status) == (0, [0])
    done, status = record(pack, 4)
    assert (done.returncode, status) == (1, [1])
    assert 'status 11: node "Gather_0"' in done.stderr and 'word: node "Gather_0"' in done.stdout
    done, status = record(compile_model(g.model(g.Neg(token)), tmp_path), 4)
    assert (done.returncode, status) == (0, [0])
