"""Runs that are cut into submissions, so that no driver's watchdog resets the GPU."""

import json

import numpy as np
import pytest
from harness import (
    BUILD,
    ONE_RUN,
    Graph,
    assert_close,
    command,
    compile_model,
    input_arguments,
    oracle,
    run_pack,
    succeed,
)


def bound(work):
    return {"VKPACK_MAX_SUBMISSION_WORK": str(work)}


def pieces(pack, inputs, variant, env=None):
    """Of each dispatch, by its kernel."""
    flags = *ONE_RUN, "--profile", "--json", "--variant", variant
    done = command("vkpack", "bench", pack, *input_arguments(pack, inputs), *flags, env=env)
    assert done.returncode == 0, done.stderr
    return [(row["kernel"], row["pieces"]) for row in json.loads(done.stdout)["profile"]]


def layers(g):
    x = g.input(g.normal(2, 8, 31, 29), declared=["N", 8, "H", "W"])
    y = g.Relu(g.Conv(x, g.weight(24, 8, 3, 3), pads=[1] * 4))
    return [g.MaxPool(y, kernel_shape=[3, 3]), g.ReduceMean(y, g.ints(2, 3))]


def transformer(g):
    x = g.input(g.normal(2, 301, 32), declared=["batch", "length", 32])
    scores = g.MatMul(g.MatMul(x, g.weight(32, 32, scale=0.05)), g.Transpose(x, perm=[0, 2, 1]))
    return [g.LayerNormalization(g.MatMul(g.Softmax(scores), x), g.weight(32))]


def searches(g):
    x = g.input(g.normal(40, 64), declared=["rows", 64])
    values, order = g.TopK(x, g.ints(64), outputs=2)
    return [values, g.ScatterElements(x, order, values, axis=1, reduction="add")]


def suppression(g):
    boxes = g.input(np.sort(g.rng.random((1, 60, 4), "f")), declared=[1, "boxes", 4])
    scores = g.input(g.rng.random((1, 9, 60), "f"), declared=[1, 9, "boxes"])
    return [g.NonMaxSuppression(boxes, scores, g.ints(5), g.floats(0.3))]


@pytest.mark.parametrize(
    ("build", "flags"),
    [
        (layers, []),
        (transformer, []),
        (transformer, ["--precision=fp16"]),
        (searches, []),
        (suppression, []),
    ],
)
def test_slices_give_the_same_bits(tmp_path, all_variants, build, flags):
    g = Graph()
    outputs = build(g)
    pack, inputs = compile_model(g.model(*outputs), tmp_path, *flags), g.feeds.values()
    small = bound(3_000_000)
    for variant in all_variants:
        whole = run_pack(pack, inputs, len(outputs), "--variant", variant)
        cut = run_pack(pack, inputs, len(outputs), "--variant", variant, env=small)
        for got, want in zip(cut, whole, strict=True):
            np.testing.assert_array_equal(got, want, variant)
        assert max(count for _, count in pieces(pack, inputs, variant, small)) > 2


def product(g):
    return g.MatMul(g.random(1024, 512), g.weight(512, 1024))


def traffic(g):
    """It has no arithmetic at all."""
    return g.Expand(g.random(1, 4096), g.ints(4200, 4096))


def sort(g):
    return g.TopK(g.random(1 << 20), g.ints(1 << 20), outputs=2)[0]


@pytest.mark.parametrize("build", [product, traffic, sort])
def test_a_long_dispatch_of_fixed_sizes_is_sliced(tmp_path, variants, build):
    g = Graph()
    model = g.model(build(g))
    pack, inputs, small = compile_model(model, tmp_path), g.feeds.values(), bound(1 << 28)
    [got] = run_pack(pack, inputs, 1, "--variant", variants[0], env=small)
    assert_close(got, oracle(model, g.feeds)[0], "y", atol=1e-3)
    assert max(count for _, count in pieces(pack, inputs, variants[0], small)) > 4


def test_a_short_kernel_is_given_no_constant(tmp_path):
    g = Graph()
    compile_model(g.model(g.MatMul(g.random(256, 256), g.weight(256, 256))), tmp_path)
    done = command("vkmlc", tmp_path / "model.onnx", "--target=portable", "--emit=glsl", "-o", "-")
    assert "void main" in done.stdout and "push_constant" not in done.stdout


def test_the_loop_of_one_workgroup_is_cut(tmp_path):
    g = Graph()
    a, b = g.input(g.rng.integers(0, 2, (6000, 1), "i")), g.input(g.rng.integers(0, 2, 6000, "i"))
    model = g.model(g.ReduceSum(g.Mul(a, b), keepdims=0))
    pack, inputs = compile_model(model, tmp_path, "--target=portable"), g.feeds.values()
    [total] = run_pack(pack, inputs, 1, env=bound(1 << 26))
    assert total == g.feeds[a].sum() * g.feeds[b].sum()
    [(_, count)] = pieces(pack, inputs, "portable", bound(1 << 26))
    assert count > 4


def test_a_frames_chunks_divide_one_dispatch(tmp_path):
    g = Graph()
    model = g.model(product(g))
    pack = compile_model(model, tmp_path)
    files = input_arguments(pack, g.feeds.values())[1::2]
    succeed(BUILD / "test/runtime/record-pack", pack, 7, *files, cwd=tmp_path)
    [want] = oracle(model, g.feeds)
    assert_close(np.fromfile(tmp_path / "0.bin", "f").reshape(want.shape), want, "y", atol=1e-3)
