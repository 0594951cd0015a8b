"""Fully convolutional models, run in tiles."""

import numpy as np
import pytest
from harness import Graph, compile_model, inspect, oracle, refusal, run_pack

BUDGET = 200_000


def picture(g, height, width, fixed=False):
    return g.input(g.normal(1, 3, height, width), declared=None if fixed else [1, 3, "h", "w"])


def conv(g, x, inputs, outputs, side=3, **attributes):
    weight = g.const(np.random.default_rng(side).normal(0, 0.2, (outputs, inputs, side, side)), "f")
    return g.Conv(x, weight, **{"pads": [side // 2] * 4, **attributes})


def upscaler(g, x):
    hidden = g.Relu(conv(g, g.Relu(conv(g, x, 3, 16)), 16, 16, dilations=[2, 2], pads=[2] * 4))
    fine = g.DepthToSpace(conv(g, hidden, 16, 12), blocksize=2, mode="CRD")
    return [g.Add(fine, g.Resize(x, "", g.floats(1, 1, 2, 2), mode="nearest"))]


def strided(g, x):
    hidden = g.Relu(conv(g, x, 3, 16, 5, pads=[0, 1, 2, 0]))
    pooled = g.MaxPool(hidden, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    return [conv(g, pooled, 16, 4, strides=[1, 3]), conv(g, hidden, 16, 2, 1)]


def down_and_up(g, x):
    coarse = g.Relu(conv(g, conv(g, x, 3, 16), 16, 8, strides=[2, 2]))
    smooth = g.Resize(coarse, "", g.floats(1, 1, 2, 2), mode="linear")
    weight = g.const(np.linspace(-1, 1, 8 * 8 * 16).reshape(8, 8, 4, 4), "f")
    return [g.Add(smooth, g.ConvTranspose(coarse, weight, strides=[2, 2], pads=[1] * 4))]


def mirrored(g, x):
    padded = g.Pad(conv(g, x, 3, 16), g.ints(0, 0, 2, 2, 0, 0, 2, 2), mode="reflect")
    return [conv(g, padded, 16, 3, 5, pads=[0] * 4)]


@pytest.mark.parametrize("network", [upscaler, strided, down_and_up, mirrored])
def test_tiles_leave_no_seams_at_any_size(check_sizes, network):
    def build(*size):
        g = Graph()
        return g, network(g, picture(g, *size))

    flags = ["--tile-memory", BUDGET]
    pack = check_sizes(build, (97, 130), (9, 201), (8, 8), flags=flags, atol=1e-4)
    assert all(variant["arena_bytes"] <= BUDGET for variant in inspect(pack)["variants"])


@pytest.mark.second_driver
def test_a_fixed_size_is_tiled_too(check):
    g = Graph()
    outputs = upscaler(g, picture(g, 75, 110, fixed=True))
    pack = check(g, *outputs, flags=["--tile-memory", BUDGET], atol=1e-4)
    assert all(variant["arena_bytes"] <= BUDGET for variant in inspect(pack)["variants"])


def test_images_are_tiled(tmp_path, variants):
    g, pixels = Graph(), np.random.default_rng(0).integers(0, 256, (70, 91, 4), np.uint8)
    x = picture(g, 1, 1)
    [y] = upscaler(g, x)
    model = g.model(y)
    [want] = oracle(model, {x: np.float32(pixels[None, ..., :3] / 255).transpose(0, 3, 1, 2)})
    pack = compile_model(model, tmp_path, "--tile-memory", BUDGET, "--image", x, "--image", y)
    for variant in variants:
        [got] = run_pack(pack, [pixels], 1, "--variant", variant)
        np.testing.assert_allclose(
            got[..., :3], want[0].transpose(1, 2, 0).clip(0, 1) * 255, atol=0.6
        )


@pytest.mark.parametrize(
    "whole",
    [
        lambda g, x: g.Mul(x, g.GlobalAveragePool(x)),
        lambda g, x: g.Softmax(x, axis=-1),
        lambda g, x: g.CumSum(x, g.const(2, np.int64)),
        lambda g, x: g.Slice(x, g.ints(-1), g.ints(-(2**62)), g.ints(3), g.ints(-1)),
        lambda g, x: g.Resize(
            x,
            "",
            g.floats(1, 1, 2, 2),
            mode="linear",
            coordinate_transformation_mode="align_corners",
        ),
    ],
)
def test_a_node_that_sees_the_whole_picture_is_refused(tmp_path, whole):
    g = Graph()
    model = g.model(whole(g, conv(g, picture(g, 8, 8), 3, 4)))
    message = refusal(model, tmp_path, "--tile-memory", BUDGET)
    assert "cannot run in tiles" in message and 'node "' in message


def test_a_budget_below_the_receptive_field_is_refused(tmp_path):
    g = Graph()
    model = g.model(*upscaler(g, picture(g, 8, 8)))
    assert "the smallest tile" in refusal(model, tmp_path, "--tile-memory", "1KB")
