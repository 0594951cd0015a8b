"""Sizes that depend on data."""

import numpy as np
import pytest
from harness import Graph, assert_close, compile_model, failed_run, inspect, run_pack
from onnx import TensorProto

pytestmark = pytest.mark.second_driver
END = 2**63 - 1


def numbers(g, *values):
    return g.input(values, np.int64)


@pytest.mark.parametrize("env", [{}, {"VKPACK_STAGING": "1"}], ids=["direct", "staged"])
def test_nonzero_and_compress_keep_all_some_or_nothing(check_sizes, env):
    def build(rows, edge):
        g = Graph()
        x = g.input(g.normal(rows, 7), declared=["rows", 7])
        mask = g.Greater(x, g.input(edge, np.float32))
        picked = g.GatherND(x, g.Transpose(g.NonZero(mask)))
        first = g.Gather(mask, g.const(0, np.int64), axis=1)
        return g, [
            g.NonZero(g.Relu(g.Where(mask, x, g.scalar(0)))),
            g.Mul(picked, g.ReduceSum(picked)),
            g.MatMul(g.Compress(x, first, axis=0), g.weight(7, 5)),
            g.Compress(mask, first),
        ]

    check_sizes(build, (5, 0), (1, 9), (300, -9), (0, 0), env=env)


def test_nonzero_of_constants_needs_no_readback(check):
    g = Graph()
    x = g.input(g.normal(5), declared=["n"])
    ones = g.Expand(g.floats(1), g.Shape(x))
    pack = check(g, g.NonZero(ones), g.NonZero(g.const(np.arange(3000).reshape(3, -1) % 7, "i")))
    assert inspect(pack)["variants"][0]["readbacks"] == 0


@pytest.mark.parametrize("is_sorted", [0, 1])
def test_unique_elements_and_rows(check_sizes, is_sorted):
    def build(length):
        g = Graph()
        x = g.input(g.rng.integers(-1, 2, (2, length)), np.int64, declared=[2, "length"])
        flat = g.Unique(g.Cast(x, to=TensorProto.FLOAT), sorted=is_sorted, outputs=4)
        return g, [*flat, *g.Unique(x, axis=-1, sorted=is_sorted, outputs=4)]

    check_sizes(build, (40,), (1,), flags=["--dim", "length=1..64"])


def test_reshape_expand_and_others_take_sizes_from_data(check_sizes):
    def build(shape, stretched, k):
        g = Graph()
        x, count = g.random(2, 3, 4), numbers(g, k)
        pads = g.Concat(g.ints(0, 0), g.Sub(count, g.ints(2)), g.ints(0, 1, 0), axis=0)
        return g, [
            g.Reshape(x, numbers(g, *shape)),
            g.Expand(g.random(3, 1), numbers(g, *stretched)),
            *g.TopK(x, count, outputs=2),
            g.Tile(x, g.Concat(g.ints(1), count, g.ints(2), axis=0)),
            g.Pad(x, pads),
            g.ConstantOfShape(count),
            *g.Split(x, g.Concat(count, g.Sub(g.ints(4), count), axis=0), axis=2, outputs=2),
        ]

    check_sizes(
        build, ((0, -1, 2), (2, 1, 5), 3), ((24, 1, 1), (1, 3, 0), 0), ((-1, 0, 0), (1, 1, 1), 4)
    )


def test_the_known_part_of_a_shape_stays_fixed(check):
    g = Graph()
    shape = g.Concat(numbers(g, 6), g.ints(0, -1), axis=0)
    pack = check(g, g.Reshape(g.random(2, 3, 6), shape))
    assert inspect(pack)["outputs"][0]["shape"][1] == 3


def test_slices_take_every_operand_from_data(check_sizes):
    def build(starts, ends, axes, steps):
        g = Graph()
        x = g.random(5, 6, 7)
        starts, ends, axes, steps = (numbers(g, *each) for each in (starts, ends, axes, steps))
        return g, [
            g.Slice(x, starts, ends, axes, steps),
            g.Slice(x, starts, ends),
            g.Slice(x, g.ints(-1, 1), ends, g.ints(2, 0), g.ints(-2, 3)),
        ]

    check_sizes(
        build,
        ((1, -4), (4, END), (0, -1), (1, 2)),
        ((END, 3), (-END, 0), (2, 1), (-3, -1)),
        ((4, -99), (2, 99), (1, 0), (1, END)),
    )


def test_ranges_take_their_operands_from_data(check_sizes):
    def build(whole, real):
        g = Graph()
        return g, [
            g.Range(*(g.input(value, np.int64) for value in whole)),
            g.Range(*(g.input(value, np.float32) for value in real)),
        ]

    check_sizes(
        build,
        ((2**40, 2**40 + 7, 2), (0, 1, 0.01)),
        ((5, -4, -3), (0, 1, 0.1)),
        ((3, 3, 1), (2, -0.5, -4)),
        ((0, 9, -1), (1, 0, 1)),
    )


def test_sizes_that_do_not_fit_fail_the_run(tmp_path):
    g = Graph()
    x = g.random(6)
    pack = compile_model(g.model(g.Reshape(x, numbers(g, 2, 3))), tmp_path)
    assert 'node "Reshape_0"' in failed_run(pack, g.feeds[x], np.int64([2, 2]))
    assert "Reshape_0.shape must be at least 0, but is -3" in failed_run(
        pack, g.feeds[x], np.int64([-3, -2])
    )


@pytest.mark.parametrize("centred", [0, 1])
def test_suppression_of_boxes(check_sizes, centred):
    def build(count, most, least_score):
        g = Graph()
        boxes = g.input(g.rng.uniform(0, 9, (2, count, 4)), "f", declared=[2, "n", 4])
        scores = g.input(g.rng.uniform(0, 1, (2, 3, count)), "f", declared=[2, 3, "n"])
        limits = numbers(g, most), g.floats(0.3), g.input([least_score], "f")
        return g, [g.NonMaxSuppression(boxes, scores, *limits, center_point_box=centred)]

    check_sizes(build, (200, END, 0.2), (30, 3, 0), (9, 9, 2), (0, 5, 0), (9, 0, 0))


def test_state_may_have_a_measured_size(tmp_path, variants):
    g = Graph()
    past, x = g.input(np.zeros(0, "f"), name="past", declared=["n"]), g.input([3, -1, 2], "f")
    joined = g.Concat(past, x, axis=0)
    kept = g.Compress(g.Sub(joined, g.floats(1)), g.Greater(joined, g.floats(1)))
    pack = compile_model(g.model(kept, joined), tmp_path, "--state", f"past={kept}")
    for variant in variants:
        got = run_pack(pack, g.feeds.values(), 2, "--steps", 3, "--variant", variant)
        assert_close(got[0], np.float32([1, 2, 1]), variant)
        assert_close(got[1], np.float32([1, 2, 1, 3, -1, 2]), variant)
