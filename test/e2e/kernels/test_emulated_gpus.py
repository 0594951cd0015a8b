"""GPU kernels at real matrix shapes and subgroup sizes, which the unkind layer emulates."""

import numpy as np
import pytest
from harness import Graph, assert_close, command, compile_model, oracle, run_pack, unkind

pytestmark = pytest.mark.unkind
# With `bounds`, an access beyond an array shows even if its value is never used.
UNKIND = "default,bounds"
LAVAPIPE = ("--device", "llvmpipe")


@pytest.fixture(scope="module", autouse=True)
def lavapipe():
    if "llvmpipe" not in command("vkpack", "devices").stdout:
        pytest.skip("the emulation runs on lavapipe")


def matmul():
    g = Graph()
    return g, [g.Add(g.MatMul(g.random(70, 41), g.weight(41, 45)), g.weight(45))]


def convolution():
    g = Graph()
    w = g.weight(37, 18, 3, 3, scale=0.1)
    return g, [g.Conv(g.random(1, 18, 43, 37), w, g.weight(37), pads=[1] * 4)]


def attention():
    g = Graph(opset=23)
    return g, [g.Attention(g.random(1, 34, 45, 20), g.random(1, 1, 77, 20), g.random(1, 1, 77, 27))]


def rows():
    g = Graph()
    x = g.random(3, 1003)
    norm = g.LayerNormalization(x, g.weight(1003), g.weight(1003))
    extremes = g.ReduceMin(x, g.ints(1)), g.ReduceMax(g.random(2, 777), g.ints(1))
    return g, [g.Softmax(x), norm, *extremes, g.ReduceMean(g.random(1, 5001), g.ints(1))]


def matvecs():
    g = Graph()
    x = g.random(1, 2050)
    across = g.MatMul(x, g.weight(2050, 5, scale=0.03))
    return g, [across, g.Gemm(x, g.input(g.normal(3, 2050, scale=0.03)), transB=1)]


def assert_kernels_use(instruction, pack, *flags):
    emitted = command("vkmlc", pack.with_suffix(".onnx"), *flags, "--emit", "spirv")
    assert instruction in emitted.stdout, emitted.stderr


def pair(builds, choices):
    """Each with each. The quick tests take as few pairs as have every one of both."""
    return [
        pytest.param(build, choice, marks=() if i == j else pytest.mark.full)
        for i, build in enumerate(builds)
        for j, choice in enumerate(choices)
    ]


@pytest.mark.parametrize(
    ("build", "gpu"), pair([matmul, convolution, attention], ["xe2", "amd", "nvidia", "xe-hpg"])
)
def test_matrix_kernels_are_right_at_each_vendors_shape(tmp_path, build, gpu):
    g, outputs = build()
    model, flags = g.model(*outputs), ("--target", "desktop", "--precision", "fp16")
    pack = compile_model(model, tmp_path, *flags)
    assert_kernels_use("OpCooperativeMatrixMulAddKHR", pack, *flags)
    env = unkind(f"{UNKIND},matrices={gpu}")
    [got] = run_pack(pack, g.feeds.values(), 1, *LAVAPIPE, "--variant", "desktop-coopmat", env=env)
    [want] = oracle(model, g.feeds)
    assert_close(got, want, gpu, rtol=1e-2, atol=1e-2 * np.abs(want).mean())


@pytest.mark.parametrize(("build", "size"), pair([rows, matvecs], [64, 32]))
def test_subgroup_kernels_are_right_in_wide_subgroups(tmp_path, build, size):
    g, outputs = build()
    model, flags = g.model(*outputs), ("--target", "desktop")
    pack = compile_model(model, tmp_path, *flags)
    assert_kernels_use("OpGroupNonUniformFAdd", pack, *flags)
    env = unkind(f"{UNKIND},subgroup={size}")
    got = run_pack(pack, g.feeds.values(), len(outputs), *LAVAPIPE, env=env)
    for name, value, want in zip(outputs, got, oracle(model, g.feeds), strict=True):
        assert_close(value, want, name)
