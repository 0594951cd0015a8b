"""Models that run in tiles, which are exact or blended."""

import numpy as np
import pytest
from harness import Graph, compile_model, inspect, oracle, refusal, run_pack
from pictures import conv, doubled, named, picture, pixels, psnr, smooth

BUDGET = 200_000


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
    g, given = Graph(), pixels(70, 91)
    x = picture(g, 1, 1)
    [y] = upscaler(g, x)
    model = g.model(y)
    [want] = oracle(model, {x: np.float32(given[None, ..., :3] / 255).transpose(0, 3, 1, 2)})
    pack = compile_model(model, tmp_path, "--tile-memory", BUDGET, "--image", x, "--image", y)
    for variant in variants:
        [got] = run_pack(pack, [given], 1, "--variant", variant)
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
    assert "--tile-overlap" in message


def test_a_budget_below_the_receptive_field_is_refused(tmp_path):
    g = Graph()
    model = g.model(*upscaler(g, picture(g, 8, 8)))
    assert "the smallest tile" in refusal(model, tmp_path, "--tile-memory", "1KB")


def normalising(g, x):
    ones = g.const(np.ones(8), "f")
    hidden = g.InstanceNormalization(conv(g, x, 3, 8), ones, ones)
    return g.Add(doubled(g, conv(g, hidden, 8, 3, scale=0.001)), doubled(g, x))


def run_each(pack, variants, *inputs, outputs=1, flags=()):
    return [run_pack(pack, inputs, outputs, "--variant", name, *flags) for name in variants]


@pytest.mark.parametrize("size", [(97, 130), (9, 201), (8, 8)])
def test_blended_tiles_come_near_the_whole_picture(tmp_path, variants, size):
    g = Graph()
    model, x = g.model(normalising(g, picture(g, name="x"))), smooth(*size, speed=9)[None]
    pack = compile_model(model, tmp_path, "--tile-memory", BUDGET, "--tile-overlap", 8)
    assert all(variant["arena_bytes"] <= BUDGET for variant in inspect(pack)["variants"])
    [want] = oracle(model, {"x": x})
    for [got] in run_each(pack, variants, x):
        assert got.shape == want.shape and psnr(got, want) > (100 if size == (8, 8) else 45)


@pytest.mark.second_driver
def test_a_fixed_model_takes_any_size_and_fades_from_tile_to_tile(tmp_path, variants):
    g = Graph()
    x = picture(g, 32, 32, fixed=True)
    mean = g.Expand(g.GlobalAveragePool(x), g.ints(1, 3, 32, 32))
    pack = compile_model(g.model(doubled(g, x), mean), tmp_path, "--tile-overlap", 16)
    for size in (45, 75), (5, 64):
        ramp = np.float32(np.broadcast_to(np.arange(size[1]), (1, 3, *size)))
        for same, means in run_each(pack, variants, ramp, outputs=2):
            np.testing.assert_allclose(same, ramp.repeat(2, 2).repeat(2, 3), atol=1e-4)
            # Neighbours' means are 16 apart, and meet in the middle half of what they share.
            rise = [1, 3, 5, 7, 9, 11, 13, 15]
            want = 15.5 + np.r_[[0] * 20, rise, [16] * 8, np.add(rise, 16), [32] * 8]
            np.testing.assert_allclose(means[0, 1, -1, :52], want, atol=1e-4)


def test_labels_are_not_blended(tmp_path, variants):
    g = Graph()
    x = picture(g, 16, 16, fixed=True)
    labels = g.ArgMax(g.Add(x, g.ReduceMax(x)), axis=1)
    pack = compile_model(g.model(labels), tmp_path, "--tile-overlap", 4)
    given = np.float32(np.argsort(g.normal(1, 3, 30, 41), axis=1))
    for [got] in run_each(pack, variants, given):
        np.testing.assert_array_equal(got[:, 0], given.argmax(1))


def test_exact_tiles_are_kept_if_they_overlap_no_more(check):
    g = Graph()
    outputs = upscaler(g, picture(g, 75, 110))
    check(g, *outputs, flags=["--tile-memory", BUDGET, "--tile-overlap", 16], atol=1e-4)


@pytest.mark.parametrize(
    "options", [("resize", ""), ("", "resize,area"), ("letterbox", "letterbox")], ids="-".join
)
def test_tiles_work_with_resizing(tmp_path, variants, options):
    g, given = Graph(), pixels(60, 131)
    [y] = upscaler(g, picture(g, name="x"))
    model = g.model(named(g, y))
    flags = [f"--image={name}={form}" for name, form in zip("xy", options, strict=True)]
    flags += ["--shape=x=1x3x80x96"] * (options[0] != "")
    [want] = run_pack(compile_model(model, tmp_path, *flags), [given], 1)
    pack = compile_model(model, tmp_path, *flags, "--tile-memory", BUDGET)
    assert all(variant["arena_bytes"] <= BUDGET for variant in inspect(pack)["variants"])
    for [got] in run_each(pack, variants, given):
        np.testing.assert_allclose(got, np.int32(want), atol=1)


@pytest.mark.parametrize("overlap", [False, True])
@pytest.mark.parametrize("kind", ["f4", "f2"])
def test_tiles_work_with_state(tmp_path, variants, overlap, kind):
    g = Graph()
    x = picture(g, 70, 90, name="x")
    past = g.input(np.zeros((1, 8, 35, 45), kind), name="past", declared=[1, 8, "a", "b"])
    seen = g.Add(conv(g, x, 3, 8, strides=[2, 2]), conv(g, g.Cast(past, to=1), 8, 8, scale=0.05))
    if overlap:
        seen = g.Add(seen, g.Mul(g.GlobalMaxPool(seen), g.scalar(0)))
    state = named(g, g.Cast(seen, to=1 if kind == "f4" else 10), "next")
    model, feeds = g.model(doubled(g, conv(g, seen, 8, 3)), state), dict(g.feeds)
    for _ in range(3):
        want, feeds["past"] = oracle(model, feeds)
    flags = (
        "--state=past=next",
        "--tile-memory",
        80_000,
        *(["--tile-overlap", 24] if overlap else []),
    )
    pack = compile_model(model, tmp_path, *flags)
    for [got] in run_each(pack, variants, feeds["x"], flags=("--steps", 3)):
        np.testing.assert_allclose(got, want, atol=1e-4 if kind == "f4" else 1e-2)


def test_what_cannot_be_blended_is_refused(tmp_path):
    g = Graph()
    x = picture(g, 16, 16, fixed=True)
    model = g.model(normalising(g, x))
    assert "at most half a tile" in refusal(model, tmp_path, "--tile-overlap", 12)
    model = g.model(g.GlobalAveragePool(x))
    assert "is no whole multiple or fraction" in refusal(model, tmp_path, "--tile-overlap", 4)
    g = Graph()
    model = g.model(normalising(g, picture(g)))
    assert "give --tile-memory too" in refusal(model, tmp_path, "--tile-overlap", 4)


@pytest.mark.parametrize("channels", [2, 8, 16, 21])
def test_a_fixed_model_with_channels_last_gives_tensors_of_any_depth(tmp_path, channels):
    g = Graph()
    weights = g.normal(3, channels)
    model = g.model(g.MatMul(g.input(g.normal(1, 16, 16, 3), name="x"), g.const(weights)))
    given = pixels(30, 37)
    [got] = run_pack(compile_model(model, tmp_path, "--image=x", "--tile-overlap=4"), [given], 1)
    np.testing.assert_allclose(got, given[None, ..., :3] / 255 @ weights, atol=1e-5)


def shuffled(g, x, channels, factor):
    return g.DepthToSpace(conv(g, x, channels, 3 * factor**2, 1), blocksize=factor)


def trimming(g, x, border):
    return conv(g, x, 3, 4, dilations=[border] * 2, pads=[0] * 4)


@pytest.mark.parametrize(
    "network",
    [
        lambda g, x: trimming(g, x, 8),
        lambda g, x: shuffled(g, trimming(g, x, 8), 4, 2),
        lambda g, x: shuffled(g, trimming(g, x, 4), 4, 4),
        lambda g, x: g.Slice(normalising(g, x), g.ints(0, 0), g.ints(32, 32), g.ints(2, 3)),
        lambda g, x: g.Slice(x, g.ints(-1), g.ints(-99), g.ints(3), g.ints(-1)),
        lambda g, x: g.Transpose(x, perm=[0, 1, 3, 2]),
    ],
    ids=["as_if_halved", "as_if_kept", "as_if_tripled", "corner", "mirrored", "turned"],
)
def test_a_fixed_model_that_only_seems_to_scale_is_refused(tmp_path, network):
    g = Graph()
    model = g.model(network(g, picture(g, 32, 32, fixed=True)))
    assert "trimmed, mirrored or turned" in refusal(model, tmp_path, "--tile-overlap", 8)


def test_a_mirror_is_not_blended(tmp_path):
    g = Graph()
    y = g.Slice(normalising(g, picture(g)), g.ints(-1), g.ints(-(2**62)), g.ints(2), g.ints(-1))
    flags = "--tile-memory", BUDGET, "--tile-overlap", 8
    assert "trimmed, mirrored or turned" in refusal(g.model(y), tmp_path, *flags)


def test_a_fixed_model_that_trims_is_tiled_at_other_sizes(tmp_path, variants):
    def build(**size):
        g = Graph()
        return g.model(shuffled(g, trimming(g, picture(g, name="x", **size), 4), 4, 4))

    flags = "--tile-memory", BUDGET, "--tile-overlap", 16
    pack = compile_model(build(height=32, width=32, fixed=True), tmp_path, *flags)
    given = smooth(50, 71, speed=9)[None]
    [want] = oracle(build(), {"x": given})
    for [got] in run_each(pack, variants, given):
        np.testing.assert_allclose(got, want, atol=1e-4)


def coarse(g, x, mode):
    cells = g.AveragePool(x, kernel_shape=[8, 8], strides=[8, 8])
    return g.Resize(cells, "", "", g.ints(1, 3, 32, 32), mode=mode)


def rolled(g, x, shift):
    parts = (g.Slice(x, g.ints(a), g.ints(b), g.ints(2)) for a, b in [(shift, 32), (0, shift)])
    return g.Concat(*parts, axis=2)


@pytest.mark.parametrize(
    "network",
    [
        lambda g, x: upscaler(g, x)[0],
        lambda g, x: down_and_up(g, x)[0],
        lambda g, x: mirrored(g, x)[0],
        lambda g, x: g.MaxPool(x, kernel_shape=[16, 16], strides=[16, 16]),
        lambda g, x: coarse(g, x, "linear"),
        lambda g, x: coarse(g, x, "cubic"),
        lambda g, x: g.Add(x, rolled(g, conv(g, rolled(g, x, 12), 3, 3), 20)),
        lambda g, x: g.Softmax(g.MatMul(x, g.weight(32, 32)), axis=2),
    ],
    ids=["shuffle", "transposed", "padded", "pooled", "linear", "cubic", "rolled", "mixed"],
)
def test_a_fixed_model_that_covers_its_tile_is_taken(check, network):
    g = Graph()
    check(g, network(g, picture(g, 32, 32, fixed=True)), flags=["--tile-overlap", 0], atol=1e-4)
