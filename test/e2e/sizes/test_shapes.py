"""Symbolic sizes, shape chains, and the options that fix them."""

import re

import numpy as np
import pytest
from harness import Graph, command, compile_model, inspect, refusal
from onnx import TensorProto, save


def image_graph():
    g = Graph()
    return g, g.input(g.normal(2, 3, 8, 6), name="image", declared=["N", 3, "H", "W"])


def size(g, x, axis):
    return g.Unsqueeze(g.Gather(g.Shape(x), g.const(axis, np.int64)), g.ints(0))


def chains(g, x):
    """What exporters make of x.view(n, -1), x[..., : w // 2] and the like."""
    n, h, w = (size(g, x, axis) for axis in (0, 2, 3))
    target = g.Concat(n, g.ints(-1, -1, -1), axis=0)
    ones = g.ConstantOfShape(g.Shape(target))
    kept = g.Where(g.Equal(target, g.ints(-1)), g.Cast(g.Exp(ones), to=TensorProto.INT64), target)
    return [
        g.Reshape(x, g.Concat(n, g.ints(-1), axis=0)),
        g.Reshape(x, g.Concat(g.ints(0, 3), g.Mul(h, w), axis=0)),
        g.Slice(x, g.ints(0), g.Div(w, g.ints(2)), g.ints(3)),
        g.Expand(g.weight(1, 2, 1, 1), kept),
        g.Conv(x, g.weight(4, 3, 3, 3), strides=[2, 1], pads=[1, 0, 1, 0]),
    ]


def emit(g, outputs, folder, *flags):
    save(g.model(*outputs), folder / "model.onnx")
    done = command("vkmlc", folder / "model.onnx", *flags)
    assert done.returncode == 0, done.stderr
    assert command("vkmlc-opt", input=done.stdout).returncode == 0
    return next(line for line in done.stdout.splitlines() if "func.func" in line)


@pytest.mark.parametrize(
    "flags",
    [
        "--dim N=2 --dim H=8 --dim W=6",
        "--shape image=2x3x8x6",
        "--shape image=2x3x8x6 --dim N=1..4",
    ],
)
def test_shape_chains_fold_once_sizes_are_fixed(check, flags):
    g, x = image_graph()
    check(g, *chains(g, x), flags=flags.split())


def test_sizes_may_pass_through_floats_and_ranges(check):
    g, x = image_graph()
    scaled = g.Floor(g.Mul(g.Cast(g.Shape(x), to=TensorProto.FLOAT), g.floats(1, 1, 1.5, 0.5)))
    width = g.Squeeze(size(g, x, 3))
    columns = g.Range(g.const(0, np.int64), width, g.const(1, np.int64))
    check(
        g,
        g.Resize(x, "", "", g.Cast(scaled, to=TensorProto.INT64)),
        g.Add(x, g.Cast(columns, to=TensorProto.FLOAT)),
        flags=["--shape", "image=2x3x8x6"],
    )


@pytest.mark.parametrize("stage", ["import", "simplify"])
def test_early_stages_keep_sizes_as_expressions(tmp_path, stage):
    g, x = image_graph()
    signature = re.sub(r"\{\d+ to \d+\}", "", emit(g, chains(g, x), tmp_path, "--emit", stage))
    for shape in [
        "[N, 3, H, W]",
        "[N, 3*H*W]",
        "[N, 3, H*W]",
        "[N, 2, 1, 1]",
        "[N, 4, floordiv(H + 1, 2), W - 2]",
    ]:
        assert shape in signature


def test_a_range_stays_with_its_symbol(tmp_path):
    g, x = image_graph()
    flags = ["--emit", "simplify", "--dim", "N=1..4", "--dim", "H=8"]
    assert "[N{1 to 4}, 24*W]" in emit(g, [g.Flatten(x)], tmp_path, *flags)


def test_a_shape_fixes_the_dimensions_that_other_inputs_share(check):
    g, x = image_graph()
    scale = g.input(g.normal(2, 1, 1, 1), declared=["N", 1, 1, 1])
    check(g, g.Mul(x, scale), flags=["--shape", "image=2x3x8x6", "--dim", "N=1..4"])


def test_unnamed_dimensions_and_missing_shapes_can_be_fixed(check):
    g = Graph()
    rows = g.input(g.normal(2, 3), name="a=b", declared=[None, -1])
    check(g, g.Relu(rows), flags=["--dim", "a=b[0]=2", "--dim", "a=b[1]=3"])


def test_an_input_with_no_shape_needs_one(tmp_path):
    g = Graph()
    model = g.model(g.Relu(g.random(2)))
    model.graph.input[0].type.tensor_type.ClearField("shape")
    assert "--shape" in refusal(model, tmp_path)
    done = command("vkmlc", "model.onnx", "--shape", "x0=4x5", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert inspect(tmp_path / "model.vkpack")["outputs"][0]["shape"] == [4, 5]


def test_const_takes_an_input_out_of_the_signature(tmp_path):
    g = Graph()
    model = g.model(g.Reshape(g.random(2, 6), g.input([3, -1], np.int64, name="sizes")))
    assert inspect(compile_model(model, tmp_path))["variants"][0]["readbacks"] == 1

    np.save(tmp_path / "sizes.npy", g.feeds["sizes"])
    assert (
        command("vkmlc", "model.onnx", "--const", "sizes=sizes.npy", cwd=tmp_path).returncode == 0
    )
    report = inspect(tmp_path / "model.vkpack")
    assert [each["name"] for each in report["inputs"]] == ["x0"]
    assert report["outputs"][0]["shape"] == [3, 4] and report["variants"][0]["readbacks"] == 0


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--dim batch=1", 'it has "H", "N", "W"'),
        ("--shape picture=1x3x8x6", 'no input named "picture"'),
        ("--shape image=1x4x8x6", "declared as [N, 3, H, W], so it cannot have shape [1, 4, 8, 6]"),
        ("--shape image=3x8x6", "cannot have shape [3, 8, 6]"),
        ("--shape image=2x3x8x6 --dim N=1", 'has 2 for dimension "N", which --dim rules out'),
        ("--shape image=2000000000x3x2000000000x2000000000", "too large"),
        ("--shape image=1x3x50000x50000", "more than a kernel can index"),
        ("--const image={}/doubles.npy", "is float32, but its constant is float64"),
        ("--const image={}/line.npy", "cannot have shape [5]"),
        ("--const image={}/line.npy --shape image=5", "both --const and --shape"),
        ("--const image={}/absent.npy", "No such file"),
        ("--const image={}/model.onnx", "cannot read"),
    ],
)
def test_sizes_that_do_not_fit_are_explained(tmp_path, flags, cause):
    g, x = image_graph()
    np.save(tmp_path / "doubles.npy", np.zeros((1, 3, 1, 1)))
    np.save(tmp_path / "line.npy", np.zeros(5, np.float32))
    flags = [flag.format(tmp_path) for flag in flags.split()]
    assert cause in refusal(g.model(g.Relu(x)), tmp_path, *flags)


def test_a_symbolic_size_that_must_be_known_points_to_dim(tmp_path):
    g, x = image_graph()
    assert "--dim" in refusal(g.model(g.ReduceMax(x, size(g, x, 0))), tmp_path)
