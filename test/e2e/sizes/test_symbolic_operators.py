"""Each family of operators on symbolic sizes, and the chains that exporters compute sizes by."""

import numpy as np
import pytest
from harness import Graph, command, compile_model, refusal
from onnx import TensorProto, helper

FLOAT, DOUBLE, INT64 = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64
END = 2**63 - 1


def rows(count, opset=19):
    """A graph, an input of `count` rows, and that count as a list of one size."""
    g = Graph(opset)
    x = g.input(g.normal(count, 6), declared=["N", 6])
    return g, x, g.Gather(g.Shape(x), g.ints(0))


def image(height, width, opset=19):
    g = Graph(opset)
    return g, g.input(g.normal(1, 2, height, width), declared=[1, 2, "H", "W"])


@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_slices_clamp_at_every_length(check_sizes, step):
    def build(count):
        g, x, n = rows(count)
        ends = [g.ints(-END - 1), g.ints(-2), g.ints(3), g.Sub(n, g.ints(4))]
        pairs = [(a, b) for a in ends for b in ends if a != b]
        pairs += [(a, g.ints(END)) if step > 0 else (g.ints(END), a) for a in ends]
        return g, [g.Slice(x, a, b, g.ints(0), g.ints(step)) for a, b in pairs]

    check_sizes(build, (9,), (1,), (3,), (4,), (0,))


def test_a_table_is_sliced_by_sizes(check_sizes):
    def build(count):
        g, x, n = rows(count)
        table = g.const(np.arange(48).reshape(8, 6), np.float32)
        last = g.Slice(table, g.Neg(n), g.ints(END))
        return g, [g.Slice(table, g.ints(0), n), g.Slice(table, n, g.Add(n, n)), last, g.Neg(x)]

    check_sizes(build, (3,), (1,), (5,), (11,))


def test_shapes_are_rearranged(check_sizes):
    def build(count):
        g, x, n = rows(count)
        return g, [
            g.Reshape(x, g.ints(0, -1, 2)),
            g.Reshape(x, g.ints(4, -1)),
            g.Reshape(x, g.Concat(g.ints(-1), n, axis=0)),
            g.Reshape(x, g.ReduceProd(g.Shape(x))),
            g.Squeeze(g.Slice(x, g.ints(-1), g.ints(END)), g.ints(0)),
            g.Tile(x, g.Concat(g.ints(2), n, axis=0)),
            *g.Split(x, g.Concat(g.ints(1), g.Sub(n, g.ints(1)), axis=0), outputs=2),
            *g.Split(
                g.Concat(x, x, g.Slice(x, g.ints(0), g.ints(1)), axis=0), num_outputs=2, outputs=2
            ),
        ]

    check_sizes(build, (4,), (2,), (10,))


def test_an_empty_input_keeps_its_zero_through_reshapes(check_sizes):
    def build(count):
        g, x, n = rows(count)
        same, moved = g.Concat(n, g.ints(2, 3), axis=0), g.Concat(g.ints(6), n, axis=0)
        return g, [g.Reshape(x, same), g.Reshape(x, moved, allowzero=1), g.Tile(x, g.ints(2, 1))]

    check_sizes(build, (3,), (0,))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pads_round_a_length_up(check_sizes, mode):
    def build(count):
        g, x, n = rows(count)
        missing = g.Mod(g.Neg(n), g.ints(4))
        return g, [g.Pad(x, g.Concat(g.ints(2, 0), missing, g.ints(1), axis=0), mode=mode)]

    check_sizes(build, (5,), (8,), (3,))


def test_expand_takes_minus_one_as_pytorch_spells_it(check_sizes):
    def build(count):
        g, x, n = rows(count)
        asked = g.Concat(n, g.ints(-1, -1), axis=0)
        ones = g.ConstantOfShape(g.Shape(asked), value=helper.make_tensor("", INT64, [1], [1]))
        shape = g.Where(g.Equal(asked, g.Mul(ones, g.ints(-1))), ones, asked)
        chosen = g.Where(g.Less(n, g.ints(3)), g.ints(5), n)
        return g, [g.Expand(x, shape), g.ConstantOfShape(g.Concat(chosen, n, axis=0))]

    check_sizes(build, (4,), (1,), (3,), (0,))


def test_ranges_count_in_either_direction(check_sizes):
    def build(count):
        g, _, n = rows(count)
        n, real = g.Squeeze(n), g.Cast(g.Squeeze(n), to=FLOAT)
        two, back = g.const(2, np.int64), g.const(-3, np.int64)
        positions = g.Range(two, g.Mul(n, two), two)
        return g, [
            positions,
            g.Range(n, two, back),
            g.Range(g.scalar(1), real, g.scalar(1)),
            g.Mul(positions, g.const(2**40, np.int64)),
            g.Cast(g.Less(g.Unsqueeze(positions, g.ints(1)), positions), to=FLOAT),
        ]

    check_sizes(build, (7,), (0,), (2,), (40,))


@pytest.mark.parametrize("real", [FLOAT, DOUBLE])
def test_sizes_pass_through_floats_as_floats_round(check_sizes, real):
    def build(count):
        g, _, n = rows(count)
        size = g.Cast(n, to=real)

        def number(value):
            return g.const([value], helper.tensor_dtype_to_np_dtype(real))

        chains = [
            g.Floor(g.Mul(size, number(0.7 if real == FLOAT else 0.2))),
            g.Ceil(g.Div(size, number(3))),
            g.Mul(g.Add(size, number(0.5)), number(1.5)),
            g.Floor(g.Add(g.Div(g.Sub(size, number(2)), number(5)), number(1))),
            g.Div(g.Mul(size, number(7)), g.Add(size, number(1))),
        ]
        return g, [g.ConstantOfShape(g.Cast(chain, to=INT64)) for chain in chains]

    check_sizes(build, *((count,) for count in (10, 0, 1, 6, 7, 30, 90, 171)))


def test_a_size_is_also_data(check_sizes):
    def build(count):
        g, x, n = rows(count)
        quotient = g.Div(g.Sub(n, g.ints(5)), g.ints(2))
        return g, [g.Div(x, g.Sqrt(g.Cast(n, to=FLOAT))), quotient, g.Shape(x)]

    check_sizes(build, (2,), (9,))


@pytest.mark.parametrize(
    "options",
    [
        {"strides": [2, 3], "pads": [1, 0, 1, 1]},
        {"strides": [2, 3], "auto_pad": "SAME_UPPER"},
        {"strides": [2, 2], "auto_pad": "SAME_LOWER"},
        {"strides": [2, 2], "auto_pad": "VALID"},
    ],
)
def test_windows_fit_any_size(check_sizes, options):
    def build(height, width):
        g, x = image(height, width)
        filters = g.const(np.linspace(-1, 1, 54).reshape(3, 2, 3, 3), np.float32)
        pool = {"kernel_shape": [3, 3], **options}
        outputs = [g.Conv(x, filters, **options), g.MaxPool(x, **pool), g.AveragePool(x, **pool)]
        if "pads" in options:
            outputs.append(g.MaxPool(x, ceil_mode=1, **pool))
            outputs.append(g.AveragePool(x, ceil_mode=1, count_include_pad=1, **pool))
        return g, outputs

    check_sizes(build, (7, 9), (3, 3), (8, 4), (6, 11))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(
    "transform",
    ["asymmetric", "half_pixel", "pytorch_half_pixel", "half_pixel_symmetric", "align_corners"],
)
def test_resize_takes_scales_and_symbolic_sizes(check_sizes, mode, transform):
    def build(height, width, new_height):
        g, x = image(height, width)
        like = g.input(g.normal(1, 2, new_height, 8), declared=[1, 2, "new", 8])
        options = {"mode": mode, "coordinate_transformation_mode": transform}
        scales = g.floats(1, 1, 2, 4 if transform == "align_corners" else 0.5)
        return g, [
            g.Resize(x, "", scales, **options),
            g.Resize(x, "", "", g.Shape(like), **options),
        ]

    check_sizes(build, (4, 5, 9), (8, 2, 2), (1, 16, 4), atol=1e-4)


def test_resize_rounds_and_filters_as_asked(check_sizes):
    def build(height, width):
        g, x = image(height, width)
        scales = g.floats(1, 1, 4, 0.5)
        roundings = ("floor", "ceil", "round_prefer_ceil")
        return g, [
            *(g.Resize(x, "", scales, nearest_mode=rounding) for rounding in roundings),
            g.Resize(x, "", g.floats(1, 1, 0.5, 0.25), mode="linear", antialias=1),
            g.Resize(x, "", g.floats(1, 1, 1.5, 2), mode="cubic", exclude_outside=1),
        ]

    check_sizes(build, (4, 8), (7, 13), atol=1e-4)


@pytest.mark.parametrize(
    ("make", "count", "rule"),
    [
        (lambda g, x, n: g.Reshape(x, g.ints(4, -1)), 3, "N must be even"),
        (lambda g, x, n: g.Reshape(x, g.Concat(g.ints(6), n, axis=0)), 0, "must not be 0"),
        (lambda g, x, n: g.Squeeze(x, g.ints(0)), 2, ""),
        (lambda g, x, n: g.Gather(x, g.ints(0, 4)), 4, "index 4 is out of range"),
        (lambda g, x, n: g.Gather(x, g.const(-3, np.int64)), 2, "index -3 is out of range"),
        (lambda g, x, n: g.Slice(g.weight(9), g.Neg(n), g.ints(END)), 0, "counts from the end"),
        (lambda g, x, n: g.Expand(g.weight(4), n), 3, "N must be 1 or 4"),
        (lambda g, x, n: g.Split(x, g.ints(1, 2), outputs=2)[0], 4, ""),
    ],
)
def test_a_size_that_breaks_an_operators_rule_is_refused_when_bound(tmp_path, make, count, rule):
    g, x, n = rows(count)
    pack = compile_model(g.model(make(g, x, n)), tmp_path)
    np.save(tmp_path / "x.npy", g.feeds[x])
    done = command(
        "vkpack", "run", pack, "--input", tmp_path / "x.npy", "--output", tmp_path / "y.npy"
    )
    assert done.returncode == 1 and rule in done.stderr, done.stderr


def test_a_symbolic_step_is_refused_with_a_way_out(tmp_path):
    g, x, n = rows(2)
    message = refusal(g.model(g.Slice(x, g.ints(0), n, g.ints(0), n)), tmp_path)
    assert "needs a fixed size" in message and "--dim" in message


def test_a_scale_that_is_no_simple_fraction_is_applied_on_the_device(check_sizes):
    def build(count):
        g, x, _ = rows(count)
        return g, [g.Resize(x, "", g.floats(1.2345678, 1), mode="linear")]

    check_sizes(build, (5,), (81,))
