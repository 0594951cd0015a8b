"""Resizes whose scales, regions or numbers of taps only a run knows."""

import numpy as np
import pytest
from harness import Graph, inspect


def image(g, height, width, dtype=np.float32):
    pixels = g.rng.uniform(0, 255, (1, 2, height, width))
    return g.input(pixels, dtype, declared=[1, 2, "h", "w"])


def readbacks(pack):
    return inspect(pack)["variants"][0]["readbacks"]


@pytest.mark.parametrize(
    "attributes",
    [
        {"mode": "nearest"},
        {"mode": "linear", "coordinate_transformation_mode": "align_corners"},
        {"mode": "cubic", "exclude_outside": 1},
        {"mode": "linear", "antialias": 1},
    ],
    ids=str,
)
def test_scales_may_be_data(check_sizes, attributes):
    def build(height, width, *scales):
        g = Graph(18)
        x, given = image(g, height, width), g.input(scales, np.float32)
        all_scales = g.Concat(g.const([1, 1], np.float32), given, axis=0)
        return g, [g.Resize(x, "", all_scales, **attributes)]

    pack = check_sizes(build, (9, 15, 0.5, 0.3), (5, 4, 1.7, 2), (7, 7, 0.2, 1), atol=1e-3)
    assert readbacks(pack) == 1


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_antialiasing_takes_any_size_with_no_readback(check_sizes, mode):
    def build(height, width):
        g = Graph(18)
        x = image(g, height, width)
        return g, [g.Resize(x, "", "", g.ints(1, 2, 8, 6), mode=mode, antialias=1)]

    assert readbacks(check_sizes(build, (37, 301), (5, 6), atol=2e-3)) == 0


@pytest.mark.parametrize("policy", ["not_larger", "not_smaller"])
def test_the_aspect_ratio_is_kept_at_any_size(check_sizes, policy):
    def build(height, width):
        g = Graph(18)
        attributes = {"axes": [2, 3], "mode": "linear", "keep_aspect_ratio_policy": policy}
        return g, [g.Resize(image(g, height, width), "", "", g.ints(8, 9), **attributes)]

    check_sizes(build, (16, 31), (23, 7), atol=1e-3)


def test_a_region_may_be_data(check_sizes):
    def build(*box):
        g = Graph(18)
        x, given = image(g, 9, 11), g.input(box, np.float32)
        starts, ends = g.Split(given, outputs=2, num_outputs=2)
        zeros, ones = (g.const([n, n], np.float32) for n in (0, 1))
        roi = g.Concat(zeros, starts, ones, ends, axis=0)
        crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": -3.0}
        return g, [g.Resize(x, roi, "", g.ints(1, 2, 4, 5), mode="linear", **crop)]

    pack = check_sizes(build, (0.1, 0.2, 0.7, 0.9), (-0.2, 0.9, 0.5, 1.3), atol=1e-3)
    assert readbacks(pack) == 0


def test_bytes_are_interpolated_and_a_flat_picture_stays_flat(check):
    g = Graph(18)
    scales = g.const([1, 1, 1.7, 2.3], np.float32)
    noisy = g.Resize(image(g, 5, 6, np.uint8), "", scales, mode="linear")
    check(g, g.Cast(noisy, to=1), rtol=0, atol=1)
    g = Graph(18)
    flat = g.input(np.arange(256).reshape(1, 256, 1, 1) * np.ones((4, 4)), np.uint8)
    y = g.Resize(flat, "", g.const([1, 1, 1.7, 2.3], np.float32), mode="linear")
    check(
        g, y, expected=[(np.arange(256).reshape(1, 256, 1, 1) * np.ones((6, 9))).astype(np.uint8)]
    )
