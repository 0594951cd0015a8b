"""Each skeleton and kind of tile, at sizes that leave an edge on every axis."""

import os
import re

import numpy as np
import pytest
from harness import Graph, assert_close, command, compile_model, inspect, oracle, refusal, run_pack

pytestmark = pytest.mark.second_driver


def glsl_of(pack, target):
    return command("vkmlc", pack.with_suffix(".onnx"), "--emit", "glsl", "--target", target).stdout


def shared_tiles(pack):
    """The rows and columns of each kernel's tile in shared memory."""
    return set(re.findall(r"// shared tile=(\d+x\d+)x", glsl_of(pack, "portable")))


def test_tiles_of_many_shapes_are_right_at_their_edges(check):
    g = Graph()
    sizes = [(1211, 37, 509), (6133, 20, 93), (95, 50, 1403), (1403, 9, 95), (17003, 33, 14)]
    sizes += [(1373, 8, 61), (93, 17, 733), (45, 70, 30), (29, 19, 45)]
    sizes += [(29, 33, 9001), (61, 40, 6133), (31, 130, 2003), (16, 9, 9001), (3001, 20, 14)]
    outputs = [g.Add(g.MatMul(g.random(m, k), g.weight(k, n)), g.weight(n)) for m, k, n in sizes]
    assert len(shared_tiles(check(g, *outputs))) >= 7


def test_shared_tiles_convolve_with_padding_groups_and_a_residual(check):
    g = Graph()
    x = g.Conv(g.random(2, 3, 37, 29), g.weight(64, 3, 3, 3), pads=[1, 1, 1, 1])
    residual = g.Add(g.Conv(x, g.weight(64, 64, 3, 3, scale=0.05), pads=[0, 2, 2, 0]), x)
    grouped = g.Conv(g.Relu(residual), g.weight(64, 32, 1, 3, scale=0.1), group=2, strides=[2, 1])
    pack = check(g, grouped, atol=1e-4)
    assert glsl_of(pack, "portable").count("// shared tile") == 3


@pytest.mark.parametrize("channels", [1, 7, 8, 20, 58, 67])
def test_channels_need_not_fill_a_vector(check, channels):
    g = Graph()
    x = g.Conv(g.random(1, 5, 13, 11), g.weight(channels, 5, 1, 1), g.weight(channels))
    depthwise = g.Conv(x, g.weight(channels, 1, 3, 3), group=channels, pads=[1, 1, 1, 1])
    dense = g.Conv(g.Relu(depthwise), g.weight(channels, channels, 3, 3, scale=0.05), pads=[1] * 4)
    gated = g.Mul(g.Add(dense, x), g.Sigmoid(g.GlobalAveragePool(dense)))
    check(g, g.MaxPool(gated, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), atol=1e-4)


def test_invocations_share_long_loops(check):
    g = Graph()
    x = g.random(3, 1003)
    outputs = [g.Softmax(x), g.ReduceMax(x, g.ints(1)), g.MatMul(x, g.weight(1003, 5, scale=0.03))]
    pack = check(g, *outputs, g.ReduceMean(g.random(7, 9, 11, 13), keepdims=0))
    assert glsl_of(pack, "portable").count("shared float shares") == 4
    assert "subgroupShuffleXor" in glsl_of(pack, "cpu")


@pytest.mark.parametrize("bits", ["128", "256"])
def test_subgroups_of_any_size_combine_their_shares(tmp_path, all_variants, bits):
    if "cpu" not in all_variants:
        pytest.skip("only lavapipe has a choice of subgroup sizes")
    g = Graph()
    x = g.random(3, 1003)
    model = g.model(g.Softmax(x), g.ReduceMin(x, g.ints(1)))
    pack = compile_model(model, tmp_path, "--target", "desktop")
    assert "subgroupAdd" in glsl_of(pack, "desktop")
    got = run_pack(pack, g.feeds.values(), 2, env={"LP_NATIVE_VECTOR_WIDTH": bits})
    for value, want in zip(got, oracle(model, g.feeds), strict=True):
        assert_close(value, want, bits)


@pytest.mark.parametrize("bits", ["128", "512"])
def test_the_cpu_schedules_run_on_subgroups_of_4_and_16(tmp_path, all_variants, bits):
    if "cpu" not in all_variants or os.environ.get("VKMLC_DRIVER"):
        pytest.skip("only lavapipe has a choice of subgroup sizes")
    g = Graph(opset=23)
    x, wide, keys = g.random(1, 8, 9, 11), g.random(3, 1003), g.random(1, 2, 70, 16)
    outputs = [g.Conv(x, g.weight(24, 8, 3, 3), pads=[1] * 4), g.Softmax(wide), g.Cast(x, to=10)]
    outputs += [g.ArgMax(wide, axis=1), g.MatMul(wide, g.weight(1003, 6, scale=0.03)), g.Neg(wide)]
    outputs += [g.Attention(g.random(1, 4, rows, 16), keys, keys) for rows in (1, 3, 20)]
    model = g.model(*outputs)
    pack = compile_model(model, tmp_path, "--target", "cpu", "--precision", "fp32")
    assert "barrier" in glsl_of(pack, "cpu")
    got = run_pack(pack, g.feeds.values(), len(outputs), env={"LP_NATIVE_VECTOR_WIDTH": bits})
    for name, value, want in zip(outputs, got, oracle(model, g.feeds), strict=True):
        assert_close(value, want, name)


@pytest.mark.parametrize(("height", "width", "pads"), [(28, 24, [1] * 4), (16, 13, [0, 2, 0, 1])])
def test_winograd_takes_padding_batches_and_epilogues(check, height, width, pads):
    g = Graph()
    x = g.Relu(
        g.Conv(g.random(2, 40, height, width), g.weight(48, 40, 3, 3, scale=0.05), pads=pads)
    )
    y = g.Conv(x, g.weight(48, 48, 3, 3, scale=0.05), g.weight(48), pads=[1] * 4)
    pack = check(g, g.Add(y, x), atol=1e-4)
    assert " transform_" in glsl_of(pack, "cpu") and " transform_" not in glsl_of(pack, "portable")


@pytest.mark.parametrize(
    ("declared", "sizes"),
    [
        (["N", 32, "H", "W"], [(2, 9, 14), (1, 1, 2), (1, 31, 24)]),
        pytest.param(["N", 32, 24, 24], [(1, 24, 24), (3, 24, 24)], marks=pytest.mark.full),
        pytest.param([1, 32, "H", 24], [(1, 5, 24), (1, 32, 24)], marks=pytest.mark.full),
        pytest.param([1, 32, 8, "W"], [(1, 8, 3), (1, 8, 70)], marks=pytest.mark.full),
    ],
)
def test_winograd_takes_symbolic_sizes_in_pieces(check_sizes, declared, sizes):
    def build(batch, height, width):
        g = Graph()
        w, bias = g.weight(32, 32, 3, 3, scale=0.05), g.weight(32)
        x = g.input(g.normal(batch, 32, height, width), declared=declared)
        return g, [g.Add(g.Conv(x, w, bias, pads=[1] * 4), x)]

    pack = check_sizes(build, *sizes, env={"VKPACK_MAX_BINDING_BYTES": "196608"}, atol=2e-5)
    assert " transform_" in glsl_of(pack, "cpu")


@pytest.mark.full
@pytest.mark.heavy
@pytest.mark.parametrize(
    ("precision", "channels", "declared", "error"),
    [
        ("fp32", (256, 256), None, 1e-5),
        ("fp32", (256, 256), ["N", 256, "H", "W"], 1e-5),
        ("fp16", (1024, 320), None, 2e-3),
    ],
)
def test_winograd_on_a_gpu_takes_inputs_up_to_the_largest_fp16(
    tmp_path, all_variants, precision, channels, declared, error
):
    if "desktop" not in all_variants:
        pytest.skip("the device cannot run desktop")
    g, (depth, width) = Graph(), channels
    size = (13, 10) if declared else (32, 32)
    x = g.input(g.rng.uniform(-65000, 65000, (1, depth, *size)), np.float32, declared=declared)
    w = g.weight(width, depth, 3, 3, scale=0.01)
    model = g.model(g.Conv(g.Neg(x), w, g.weight(width), pads=[1] * 4))
    pack = compile_model(model, tmp_path, "--target=desktop", "--precision", precision)
    assert inspect(pack)["variants"][-1]["load_dispatches"] == 1
    [got] = run_pack(pack, g.feeds.values(), 1, "--variant", "desktop")
    [want] = oracle(model, g.feeds)
    np.testing.assert_allclose(got, want, 0, error * abs(want).max())


def test_a_sum_of_a_million_equal_terms_stays_accurate(check):
    g = Graph()
    mean = g.ReduceMean(g.input(np.full((1, 1000, 1000), 0.1), np.float32), keepdims=0)
    check(g, mean, expected=[np.float32(0.1)], rtol=1e-4, atol=0)


def test_grids_beyond_65535_workgroups_spill_onto_a_second_axis(check):
    g = Graph()
    pack = check(g, g.Sub(g.random(3001, 1), g.random(1, 3011)))
    assert "gl_WorkGroupID.y" in glsl_of(pack, "portable")
    assert "gl_WorkGroupID.y" in glsl_of(pack, "cpu")


def test_padding_keeps_its_own_value_under_a_convolutions_zeros(check):
    g = Graph()
    x, pads = g.Relu(g.random(1, 8, 5, 6)), g.ints(0, 0, 1, 2, 0, 0, 2, 1)
    padded = [g.Pad(x, pads, fill) for fill in (g.scalar(0), g.scalar(2), g.input(3, np.float32))]
    check(g, *(g.Conv(y, g.weight(16, 8, 3, 3), pads=[1] * 4) for y in padded))


def test_infinities_beside_padding_and_ragged_edges_do_not_leak(check):
    g = Graph()
    image = g.normal(1, 12, 9, 9)
    image[0, 11, 8, 8] = np.inf
    x = g.Neg(g.input(image))
    check(g, g.Conv(x, g.weight(12, 1, 3, 3), group=12, pads=[1] * 4), g.ReduceSum(x, g.ints(1)))


def test_equal_layers_share_one_kernel(check):
    g = Graph()
    x = g.random(1, 16, 9, 9)
    for _ in range(6):
        x = g.Relu(g.Conv(x, g.weight(16, 16, 3, 3, scale=0.1), g.weight(16), pads=[1] * 4))
    for variant in inspect(check(g, x))["variants"]:
        # The first reads, and the last writes, the caller's layout.
        assert (variant["dispatches"], variant["kernels"]) == (6, 3)


def test_long_chains_of_views_are_cut_into_kernels(check):
    g = Graph()
    padded = shuffled = g.random(2, 3, 4, 5)
    for i in range(40):
        padded = g.Pad(padded, g.ints(0, 0, 1, 1, 0, 0, 0, 1), mode="reflect")
        turned = g.Transpose(shuffled, perm=[3, 0, 2, 1])
        shuffled = g.Neg(g.Reshape(turned, g.ints(*np.roll([2, 3, 4, 5], i))))
    check(g, padded, shuffled)


def test_a_reduction_too_long_to_index_is_refused(tmp_path):
    g = Graph()
    total = g.ReduceSum(g.ConstantOfShape(g.ints(2**16, 2**16)))
    assert "more than a kernel can index" in refusal(g.model(total), tmp_path)
