"""Operators that read images at positions that are data."""

import itertools

import numpy as np
from harness import Graph


def test_grid_sample_pads_in_every_mode(check):
    g = Graph(opset=20)
    x, grid = g.random(2, 3, 4, 5), g.input(g.normal(2, 6, 7, 2, scale=1.5))
    cases = itertools.product(("nearest", "linear", "cubic"), ("zeros", "border", "reflection"))
    outputs = [
        g.GridSample(x, grid, mode=mode, padding_mode=padding, align_corners=number % 2)
        for number, (mode, padding) in enumerate(cases)
    ]
    check(g, *outputs, atol=1e-4)


def test_sampling_follows_symbolic_sizes(check_sizes):
    def build(batch, height, width, count):
        g = Graph(opset=20)
        x = g.input(g.normal(batch, 3, height, width), declared=["n", 3, "h", "w"])
        theta = g.input(g.normal(batch, 2, 3), declared=["n", 2, 3])
        # Regions from under a pixel to larger than the image, and partly outside it.
        starts = g.rng.uniform(-8, 16, (count, 2))
        corners = np.hstack([starts, starts + np.geomspace(0.3, 70, count * 2).reshape(-1, 2)])
        images = g.rng.integers(0, batch, count)
        rois = g.input(corners, "f", declared=["r", 4])
        indices = g.input(images, np.int64, declared=["r"])
        tagged = g.input(np.column_stack([images, corners]), "f", declared=["r", 5])
        bins = {"output_height": 3, "output_width": 2, "spatial_scale": 0.5}
        return g, [
            g.GridSample(x, g.AffineGrid(theta, g.Shape(x))),
            g.RoiAlign(x, rois, indices, **bins),
            g.RoiAlign(x, rois, indices, sampling_ratio=2, **bins),
            g.MaxRoiPool(x, tagged, pooled_shape=[2, 4], spatial_scale=0.5),
        ]

    check_sizes(build, (2, 9, 12, 30), (1, 5, 3, 2), atol=1e-4)


def test_deformable_convolution_has_groups_of_both_kinds(check):
    g = Graph(opset=22)
    x, offsets, mask = g.random(2, 12, 6, 7), g.random(2, 36, 3, 6), g.random(2, 18, 3, 6)
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 1]}
    filters, bias = g.weight(4, 6, 3, 2), g.weight(4)
    check(g, g.DeformConv(x, filters, offsets, bias, mask, group=2, offset_group=3, **window))


def test_a_maximum_takes_as_many_samples_as_its_bin_has_pixels(check):
    g = Graph(16)
    boxes = g.input(
        [[0.5, 1, 14, 17], [3, 2, 3.4, 2.2], [-2, -1, 25, 22], [5, 5, 5, 9]], np.float32
    )
    x, images = g.random(2, 3, 10, 12), g.input([0, 1, 1, 0], np.int64)
    sizes = {"output_height": 3, "output_width": 2, "spatial_scale": 0.5}
    check(g, g.RoiAlign(x, boxes, images, mode="max", **sizes))


def test_bins_of_many_channels_take_regions_far_larger_than_the_image(check):
    g = Graph(16)
    boxes = [[-900, -300, 800, 700], [2, 3, 9, 7.5], [50, 50, 90, 90], [4, 4, 4, 4], [-9, 1, 3, 30]]
    x = g.Conv(g.random(2, 3, 10, 12), g.weight(20, 3, 1, 1))
    regions = g.input(boxes, np.float32), g.input([0, 1, 1, 0, 1], np.int64)
    sizes = {"output_height": 2, "output_width": 3}
    check(g, *(g.RoiAlign(x, *regions, mode=mode, **sizes) for mode in ("avg", "max")))
