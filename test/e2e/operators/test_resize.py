"""Resize. Where ONNX Runtime strays from ONNX's reference evaluator, each test says which wins."""

import itertools

import numpy as np
import pytest
from harness import Graph, refusal
from onnx.reference import ReferenceEvaluator

TRANSFORMS = (
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
)
ROUNDINGS = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")


def reference(g, *outputs):
    return ReferenceEvaluator(g.model(*outputs)).run(None, g.feeds)


def test_nearest_takes_every_transform_and_rounding(check):
    g = Graph()
    x, sizes = g.random(1, 2, 5, 8), g.ints(1, 2, 10, 3)
    outputs = [
        g.Resize(x, "", "", sizes, coordinate_transformation_mode=transform, nearest_mode=rounding)
        for transform, rounding in itertools.product(TRANSFORMS, ROUNDINGS)
    ]
    check(g, *outputs, rtol=0, atol=0)


def nearest_rows(g, transform, length, declared, scales=(), sizes=()):
    """Each element is its row's number. `sizes` holds names of shapes."""
    x = g.input(np.arange(length), "f", declared=[declared])
    operands = [(g.floats(scale),) for scale in scales] + [("", size) for size in sizes]
    return [
        g.Resize(x, "", *given, coordinate_transformation_mode=transform, nearest_mode=rounding)
        for given, rounding in itertools.product(operands, ROUNDINGS)
    ]


# Old and new lengths. In the first seven, float32 puts a position on the other side of a tie.
TIES = [(14, 2), (14, 4), (14, 19), (14, 38), (14, 39), (7, 38), (3, 11), (7, 7), (5, 1), (1, 3)]


@pytest.mark.parametrize("transform", [*TRANSFORMS, "tf_half_pixel_for_nn"])
@pytest.mark.parametrize("count", [0, pytest.param(60, marks=pytest.mark.full)])
def test_nearest_ties_fall_as_in_float32_at_symbolic_sizes(check_sizes, transform, count):
    def build(length, new_length):
        g = Graph()
        like = g.input(np.zeros(new_length), "f", declared=["new"])
        return g, nearest_rows(g, transform, length, "old", sizes=[g.Shape(like)])

    drawn = np.random.default_rng(count).integers(1, 400, (count, 2)).tolist()
    check_sizes(build, *TIES, *drawn, (4099, 8190), rtol=0, atol=0)


@pytest.mark.parametrize("transform", [*TRANSFORMS, "tf_half_pixel_for_nn"])
def test_nearest_ties_fall_as_in_float32_at_fixed_sizes(check, transform):
    g = Graph()
    outputs = [nearest_rows(g, transform, old, old, sizes=[g.ints(new)]) for old, new in TIES]
    check(g, g.Concat(*itertools.chain(*outputs), axis=0), rtol=0, atol=0)


@pytest.mark.parametrize("transform", [*TRANSFORMS, "tf_half_pixel_for_nn"])
def test_nearest_ties_fall_as_in_float32_for_any_scale(check_sizes, transform):
    shrinking = [] if transform == "align_corners" else [1 / 3, 0.6, 1 / 7]

    def build(length):
        g = Graph()
        return g, nearest_rows(g, transform, length, "old", scales=[*shrinking, 1.2, 1.5, 3])

    check_sizes(build, (8,), (83,), (166,), (1001,), rtol=0, atol=0)


def test_nearest_only_copies_if_no_axis_grows(check_sizes):
    def build(height):
        g = Graph()
        x, fixed = g.input(g.normal(height, 3), declared=["h", 3]), g.random(4, 3)
        floor = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return g, [
            g.Resize(image, "", g.floats(*scales), **floor)
            for image in (x, fixed)
            for scales in [(1.25, 1.2), (1.2, 1), (1.2, 2)]
        ]

    check_sizes(build, (3,), (4,), (5,), rtol=0, atol=0)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_interpolation_takes_every_transform(check, mode):
    g = Graph()
    x, sizes = g.random(1, 2, 5, 8), g.ints(1, 2, 9, 3)
    modes = [{"coordinate_transformation_mode": transform} for transform in TRANSFORMS]
    check(g, *(g.Resize(x, "", "", sizes, mode=mode, **transform) for transform in modes))


def test_fractional_scales_keep_their_fraction(check):
    g = Graph()
    x, scales = g.random(1, 1, 5, 8), g.floats(1, 1, 1.7, 0.6)
    outputs = [
        g.Resize(x, "", scales, mode="linear", coordinate_transformation_mode=transform)
        for transform in TRANSFORMS
        if transform != "align_corners"
    ]
    check(g, *outputs, expected=reference(g, *outputs))


def aligned(g, scale):
    x, scales = g.random(1, 1, 5, 8), g.floats(1, 1, scale, 0.5)
    return g.Resize(x, "", scales, mode="linear", coordinate_transformation_mode="align_corners")


def test_corners_align_with_the_rounded_length(check):
    """As ONNX's text says and ONNX Runtime does, but not the reference evaluator."""
    g = Graph()
    check(g, aligned(g, 1.7))


def test_shrinking_to_a_fraction_with_aligned_corners_is_refused(tmp_path):
    g = Graph()
    assert "sizes in place of scales" in refusal(g.model(aligned(g, 0.5)), tmp_path)


def test_an_axis_resizes_to_and_from_one_element(check):
    g = Graph()
    x, sizes = g.random(1, 2, 1, 6), g.ints(1, 2, 4, 1)
    modes = [{"coordinate_transformation_mode": transform} for transform in TRANSFORMS]
    check(g, *(g.Resize(x, "", "", sizes, mode="linear", **transform) for transform in modes))


def test_filters_take_antialias_exclude_outside_and_a_coefficient(check):
    g = Graph()
    x, sizes = g.random(1, 1, 12, 5), g.ints(1, 1, 5, 7)
    outputs = [
        g.Resize(x, "", "", sizes, mode="linear", antialias=1),
        g.Resize(x, "", "", sizes, mode="cubic", antialias=1),
        g.Resize(x, "", "", sizes, mode="cubic", cubic_coeff_a=-0.5, exclude_outside=1),
    ]
    check(g, *outputs, expected=reference(g, *outputs))


def test_axes_and_aspect_policies_choose_the_sizes(check):
    g = Graph()
    x, sizes = g.random(2, 4, 6), g.ints(9, 3)
    outputs = [
        g.Resize(x, "", "", sizes, axes=[2, 1], keep_aspect_ratio_policy=policy)
        for policy in ("stretch", "not_larger", "not_smaller")
    ]
    check(g, *outputs, g.Resize(x, "", g.floats(2), axes=[0]))


def test_crop_and_resize_extrapolates_outside_the_image(check):
    """ONNX Runtime does not crop an axis that keeps its length."""
    g = Graph()
    x, roi = g.random(1, 2, 6, 7), g.floats(0, 0, -0.21, 0.9, 1, 1, 1.3, 0.15)
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    sizes = g.ints(1, 2, 6, 4)
    outputs = [g.Resize(x, roi, "", sizes, mode=mode, **crop) for mode in ("nearest", "linear")]
    check(g, *outputs, expected=reference(g, *outputs))


def test_resize_works_on_lines_volumes_and_integers(check):
    g = Graph()
    check(
        g,
        g.Resize(g.random(1, 2, 3, 4, 2), "", g.floats(1, 1, 2, 1.5, 3), mode="linear"),
        g.Resize(g.random(2, 3, 5), "", g.floats(1, 1, 3)),
        g.Resize(g.input(np.arange(6).reshape(2, 3), np.int32), "", g.floats(2, 2)),
        g.Resize(g.random(2, 3), "", g.floats(1, 1), mode="cubic"),
    )


def test_opset_11_takes_empty_tensors_for_roi_and_scales(check):
    g = Graph(opset=11)
    x, nothing = g.random(1, 2, 3, 4), g.floats()
    shifted = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "floor"}
    check(
        g,
        g.Resize(x, nothing, nothing, g.ints(1, 2, 7, 5), **shifted),
        g.Resize(x, nothing, g.floats(1, 1, 2, 2), mode="linear"),
    )


@pytest.mark.parametrize(("opset", "kind"), [(9, "Upsample"), (10, "Resize")])
def test_early_forms_are_asymmetric(check, opset, kind):
    g = Graph(opset)
    x, scales = g.random(1, 2, 5, 7), g.floats(1, 1, 2.5, 1.5 if kind == "Upsample" else 0.6)
    check(g, *(getattr(g, kind)(x, scales, mode=mode) for mode in ("nearest", "linear")))


@pytest.mark.parametrize("opset", [1, 7, 13])
def test_upsample_finds_its_scales_in_every_opset(check, opset):
    g = Graph(opset)
    x = g.random(1, 2, 3, 4)
    if opset == 1:
        y = g.Upsample(x, height_scale=2.0, width_scale=3.0)
    elif opset == 7:
        y = g.Upsample(x, scales=[1.0, 1.0, 2.0, 3.0])
    else:
        y = g.Upsample(x, g.floats(1, 1, 2, 3))
    check(g, y, expected=[g.feeds[x].repeat(2, 2).repeat(3, 3)])
