"""A size that a model cannot take is refused in words that lead to one that it can."""

import numpy as np
import pytest
from harness import Graph, command, compile_model, failed_run, inspect, refusal, run_pack

SMALL = ("--target", "portable")


def image(g):
    return g.input(g.normal(1, 1, 4, 4), name="image", declared=["batch", 1, "height", "width"])


def zeros(height, width):
    return np.zeros((1, 1, height, width), np.float32)


def sides(g, x):
    return [g.Shape(x, start=axis, end=axis + 1) for axis in (2, 3)]


def doubled(g, x):
    return g.Resize(x, "", g.floats(1, 1, 2, 2))


def pooled(g, x):
    return g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])


def strided(g, x):
    return g.Conv(x, g.weight(1, 1, 3, 3), strides=[2, 2], pads=[1] * 4)


def unet(levels, down=pooled, up=doubled, adds=False):
    g = Graph()

    def level(x, depth):
        if depth == 0:
            return x
        inner = up(g, level(down(g, x), depth - 1))
        return g.Add(x, inner) if adds else g.ReduceMax(g.Concat(x, inner, axis=1), g.ints(1))

    return g.model(level(image(g), levels))


def aligned_unet():
    """Its levels keep the corner pixels, as DeepLab's do."""

    def up(g, x):
        return g.ConvTranspose(x, g.weight(1, 1, 3, 3), strides=[2, 2], pads=[1] * 4)

    return unet(3, strided, up)


def unshuffle():
    g = Graph()
    return g.model(g.SpaceToDepth(image(g), blocksize=2))


def patches(g, size):
    return g.Conv(image(g), g.weight(1, 1, size, size), strides=[size, size])


def windows():
    """Swin's partition into windows of 7, with the batch left to -1."""
    g = Graph()
    x = patches(g, 4)
    rows, columns = (g.Div(side, g.ints(7)) for side in sides(g, x))
    return g.model(g.Reshape(x, g.Concat(g.ints(-1), rows, g.ints(7), columns, g.ints(7), axis=0)))


def positions():
    g = Graph()
    x = g.input(g.normal(3, 2), name="tokens", declared=["length", 2])
    table = g.Slice(g.weight(512, 2), g.ints(0), g.Shape(x, end=1))
    return g.model(g.Add(x, table))


@pytest.mark.parametrize(
    ("build", "bad", "good", "words"),
    [
        (lambda: unet(1), (4, 5), (4, 6), "width must be even"),
        (lambda: unet(5), (48, 32), (64, 32), "height must be a multiple of 32,"),
        (lambda: unet(5), (32, 33), (32, 64), "width must be a multiple of 32,"),
        (lambda: unet(3, strided), (12, 8), (16, 8), "height must be a multiple of 8,"),
        (lambda: unet(3, strided, adds=True), (8, 14), (8, 16), "width must be a multiple of 8,"),
        (aligned_unet, (16, 9), (17, 9), "height must be 1 more than a multiple of 8,"),
        (unshuffle, (4, 5), (4, 6), "width must be even"),
        (windows, (28, 40), (28, 56), "width must be a multiple of 28,"),
    ],
)
def test_a_run_is_told_which_sizes_work(tmp_path, build, bad, good, words):
    pack = compile_model(build(), tmp_path, *SMALL)
    message = failed_run(pack, zeros(*bad))
    axis = 0 if words.startswith("height") else 1
    assert words in message and 'node "' in message and "floor" not in message
    assert f'{words.split()[0]} = {bad[axis]} (axis {axis + 2} of input "image")' in message
    run_pack(pack, [zeros(*good)], 1)


def test_a_size_out_of_range_is_told_the_pattern_too(tmp_path):
    pack = compile_model(unet(5), tmp_path, *SMALL, "--dim", "width=1..100")
    low, high = failed_run(pack, zeros(8, 32)), failed_run(pack, zeros(32, 99))
    assert "height must be a multiple of 32, and at least 32, but is 8 (axis 2" in low
    assert "width must be a multiple of 32, and at most 96, but is 99 (axis 3" in high
    assert inspect(pack)["symbols"][1:] == [
        {"name": "height", "min": 32, "max": 2**23 - 32, "pattern": "a multiple of 32"},
        {"name": "width", "min": 32, "max": 96, "pattern": "a multiple of 32"},
    ]
    listing = command("vkpack", "inspect", pack).stdout
    assert "width: 32..96; must be a multiple of 32" in listing and "floordiv" not in listing


def test_a_table_of_positions_bounds_the_length(tmp_path):
    pack = compile_model(positions(), tmp_path, *SMALL)
    message = failed_run(pack, np.zeros((600, 2), np.float32))
    assert 'length must be at most 512, but is 600 (axis 0 of input "tokens"): node "Add' in message
    assert "length must be at most 512, but is 600" in refusal(
        positions(), tmp_path, "--dim", "length=600"
    )


def test_a_rule_that_ties_sizes_together_is_shown_as_arithmetic(tmp_path):
    g = Graph()
    pack = compile_model(g.model(g.Reshape(patches(g, 16), g.ints(0, 1, 6))), tmp_path, *SMALL)
    assert "floor(height/16)*floor(width/16) must equal 6," in failed_run(pack, zeros(32, 32))
    run_pack(pack, [zeros(33, 50)], 1)


def test_a_size_that_a_run_computes_gets_the_same_words(tmp_path):
    g = Graph()
    x = g.random(6)
    pack = compile_model(g.model(g.Reshape(g.NonZero(x), g.ints(-1, 2))), tmp_path, *SMALL)
    assert " must be even, where " in failed_run(pack, np.float32([1, 1, 1, 0, 0, 0]))


@pytest.mark.parametrize(
    ("flag", "words", "nearest"),
    [
        ("--dim=height=50", "height must be a multiple of 32, but is 50", "32 or 64"),
        ("--dim=height=8", "height must be a multiple of 32, but is 8", "32"),
        ("--dim=width=33..63", "width must be a multiple of 32, but is 33..63", "32 or 64"),
        ("--shape=image=1x1x64x100", "width must be a multiple of 32, but is 100", "96 or 128"),
    ],
)
def test_a_compile_is_told_which_sizes_work(tmp_path, flag, words, nearest):
    error, note = refusal(unet(5), tmp_path, flag).splitlines()
    assert 'error: node "' in error and words in error
    assert note.endswith(f"the nearest {words.split()[0]} that works is {nearest}")


def test_sizes_are_not_blamed_for_another_refusal(tmp_path):
    model = unet(1)
    model.graph.node[-1].op_type = "Unheard"
    message = refusal(model, tmp_path, "--dim=height=4")
    assert "not supported" in message and "must be" not in message


def test_a_pattern_alone_does_not_bound_a_size(tmp_path):
    pack = compile_model(aligned_unet(), tmp_path, *SMALL)
    assert [symbol["max"] for symbol in inspect(pack)["symbols"]] == [None] * 3
