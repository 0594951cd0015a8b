"""Operators that move elements, and those that make constants."""

import numpy as np
from harness import Graph
from onnx import numpy_helper

LAST, FIRST = 2**63 - 1, -(2**63)


def test_pad_takes_every_mode_and_negative_pads(check):
    g = Graph()
    x = g.random(2, 5, 6)
    lists = [g.ints(0, 2, 1, 1, 0, 3), g.ints(0, -1, 2, 0, 2, -2), g.ints(-1, 0, -2, 0, -1, -1)]
    modes = ("constant", "reflect", "edge", "wrap")
    crops = [np.s_[:], np.s_[:, 1:, :-2], np.s_[1:, :-1, 2:-1]]
    # The specification does not say whether a crop comes first. It does in ONNX Runtime.
    expected = [
        np.pad(g.feeds[x][crop], g.constants[pads].clip(0).reshape(2, -1).T, mode)
        for mode in modes
        for pads, crop in zip(lists, crops, strict=True)
    ]
    check(g, *(g.Pad(x, pads, mode=mode) for mode in modes for pads in lists), expected=expected)


def test_pad_may_be_longer_than_its_axis(check):
    """As in NumPy, to which the specification points. ONNX Runtime refuses this for reflect."""
    g = Graph()
    x, modes = g.random(1, 3), ("reflect", "wrap")
    expected = [np.pad(g.feeds[x], [(2, 1), (7, 8)], mode) for mode in modes]
    check(g, *(g.Pad(x, g.ints(2, 7, 1, 8), mode=mode) for mode in modes), expected=expected)


def test_pad_takes_axes_and_a_value(check):
    g = Graph()
    x = g.random(2, 3, 4)
    check(
        g,
        g.Pad(x, g.ints(1, 0, 2, 3), g.scalar(-np.inf), g.ints(-1, 0)),
        g.Pad(x, g.ints(1, 1), g.random(), g.ints(1)),
        g.Pad(g.random(0, 2), g.ints(1, 0, 1, 1), g.scalar(7)),
    )


def test_slice_clamps_its_bounds(check):
    g = Graph()
    x = g.random(3, 10)
    bounds = [
        (2, LAST, 3),
        (-3, 99, 1),
        (FIRST, -1, 4),
        (-1, FIRST, -1),
        (LAST, 2, -3),
        (8, -99, -2),
    ]
    bounds += [(5, 5, 1), (7, 2, 1), (2, 7, -1), (10, 20, 1), (1, LAST, LAST), (-2, FIRST, FIRST)]
    outputs = [g.Slice(x, g.ints(a), g.ints(b), g.ints(-1), g.ints(step)) for a, b, step in bounds]
    check(g, *outputs, expected=[g.feeds[x][:, a:b:step] for a, b, step in bounds])


def test_slice_takes_axes_in_any_order_or_not_at_all(check):
    g = Graph()
    x = g.random(4, 5, 6)
    narrow = [g.const(values, np.int32) for values in ([1, -1], [5, 0], [2, 0], [2, -1])]
    check(g, g.Slice(x, *narrow), g.Slice(x, g.ints(1, 2), g.ints(3, 4), "", g.ints(1, 2)))


def test_split_makes_uneven_and_empty_parts(check):
    g = Graph()
    x = g.random(2, 7, 3)
    check(
        g,
        *g.Split(x, axis=1, num_outputs=3, outputs=3),
        *g.Split(x, g.ints(2, 0, 1), axis=-1, outputs=3),
        *g.Split(x, num_outputs=1, outputs=1),
        g.Relu(g.Split(x, g.ints(3, 4), axis=1, outputs=2)[1]),
    )


def test_concat_joins_repeated_constant_and_empty_parts(check):
    g = Graph()
    x, nothing = g.random(2, 3, 2), g.random(2, 0, 2)
    y = g.Relu(x)
    check(
        g,
        g.Concat(nothing, y, g.weight(2, 1, 2), nothing, x, y, axis=1),
        g.Concat(g.Concat(y, x, axis=-1), g.Concat(x, y, axis=2), axis=0),
        g.Concat(nothing, nothing, axis=0),
        g.Concat(x, axis=0),
    )


def test_gather_takes_indices_of_any_rank_and_sign(check):
    g = Graph()
    x = g.random(3, 5, 2)
    lists = [np.int64(-2), np.int32([4, -5, 4]), np.int64([[0, -1], [2, 2]]), np.int64([])]
    outputs = [g.Gather(x, make(picks), axis=1) for picks in lists for make in (g.const, g.input)]
    check(g, *outputs, g.Gather(g.weight(90, 4), g.input([89, 0, -90], np.int64)))


def test_reshape_copies_and_infers_sizes(check):
    g = Graph()
    x, nothing, one = g.random(2, 3, 4), g.random(0, 6), g.random(1, 1)
    check(
        g,
        *(g.Reshape(x, g.ints(*shape)) for shape in [(0, -1), (-1,), (4, 0, -1, 1)]),
        g.Reshape(g.Transpose(x), g.ints(6, 4)),
        g.Reshape(nothing, g.ints(3, 0, 2), allowzero=1),
        g.Reshape(nothing, g.ints(-1, 2)),
        g.Reshape(one, g.ints()),
    )


def test_axes_come_and_go_from_either_end(check):
    g = Graph()
    x, scalar = g.random(1, 3, 1, 2), g.random()
    check(
        g,
        *(g.Flatten(x, axis=axis) for axis in (0, 2, 4, -1, -4)),
        g.Squeeze(x),
        g.Squeeze(x, g.ints(-2)),
        g.Unsqueeze(x, g.ints(-1, 0, 3)),
        g.Unsqueeze(scalar, g.ints(0)),
        g.Transpose(scalar),
    )


def test_expand_and_tile_repeat(check):
    g = Graph()
    x = g.random(3, 1, 2)
    check(
        g,
        *(g.Expand(x, g.ints(*shape)) for shape in [(2, 1, 4, 1), (1,), (), (0, 2)]),
        *(g.Tile(x, g.ints(*counts)) for counts in [(2, 3, 1), (1, 1, 5), (1, 0, 2)]),
    )


def test_blocks_move_between_depth_and_space(check):
    g = Graph()
    x = g.random(2, 18, 3, 6)
    outputs = [g.DepthToSpace(x, blocksize=3, mode=mode) for mode in ("DCR", "CRD")]
    check(g, *outputs, g.SpaceToDepth(x, blocksize=3))


def test_constants_come_in_every_form(check):
    g = Graph()
    x = g.random(2, 3, 4)
    seven = numpy_helper.from_array(np.int32([7]))
    check(
        g,
        g.Constant(value=seven),
        g.Constant(value_int=-(2**40)),
        g.Constant(value_ints=[1, 2]),
        g.Constant(value_float=0.5),
        g.Constant(value_floats=[0.5, 2.0]),
        g.ConstantOfShape(g.Shape(x, start=1), value=seven),
        g.ConstantOfShape(g.ints()),
        g.Shape(x, start=-9, end=-1),
        g.Shape(x, start=2, end=1),
        g.Size(x),
    )


def test_range_counts_in_its_own_type(check):
    g = Graph()
    limits = [np.int64([10, 3, -3]), np.int32([3, 1, 1]), np.float32([0.1, 0.6, 0.5])]
    check(g, *(g.Range(*map(g.const, values)) for values in limits))
