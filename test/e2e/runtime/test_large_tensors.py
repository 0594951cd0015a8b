"""Tensors larger than a binding, which the runtime takes in pieces."""

import numpy as np
import onnx
import pytest
from harness import Graph, assert_close, command, compile_model, oracle, run_pack

# Small tensors under a small limit take the same kernels as large ones under the real limit.
SMALL_BINDINGS = {"VKPACK_MAX_BINDING_BYTES": "32768"}


def test_rows_are_cut_to_fit(check_sizes):
    def build(batch, length):
        g = Graph()
        x = g.input(g.normal(batch, length, 40), declared=["batch", "length", 40])
        y = g.LayerNormalization(g.MatMul(x, g.weight(40, 72)), g.weight(72))
        weights = g.Softmax(g.MatMul(y, g.weight(72, 13)))
        return g, [g.Add(g.MatMul(weights, g.weight(13, 40)), x)]

    check_sizes(build, (1, 1001), (5, 333), (700, 1), env=SMALL_BINDINGS, atol=1e-4)


def test_planar_images_are_cut_by_channel_too(check_sizes):
    def build(n, h, w):
        g = Graph()
        x = g.input(g.normal(n, 6, h, w), declared=["N", 6, "H", "W"])
        y = g.Relu(g.Conv(x, g.weight(16, 6, 3, 3), g.weight(16), pads=[1] * 4))
        return g, [g.Conv(y, g.weight(12, 16, 3, 3), pads=[1] * 4), g.ReduceMax(x, g.ints(1))]

    check_sizes(build, (1, 130, 71), (2, 90, 33), env=SMALL_BINDINGS, atol=1e-4)


def test_regions_and_overwritten_rows_are_cut_too(check_sizes):
    def build(n, h, w):
        g = Graph()
        x = g.Conv(
            g.input(g.normal(n, 1, h, w), declared=["N", 1, "H", "W"]), g.weight(24, 1, 1, 1)
        )
        boxes = g.input([[1, 2, 20, 17], [5, 5, 9, 8]], np.float32)
        bins = g.RoiAlign(x, boxes, g.input([1, 0], np.int64), output_height=2, output_width=3)
        line = g.input(g.normal(21001), declared=["length"])
        places = g.input(g.rng.integers(0, 21001, 500))
        return g, [bins, g.ScatterElements(line, places, g.random(500))]

    check_sizes(build, (2, 19, 23), env=SMALL_BINDINGS, atol=1e-4)


@pytest.mark.parametrize("kind", ["instance", "group", "pool"])
def test_the_statistics_of_a_picture_are_cut_too(check_sizes, kind):
    def build(h, w):
        g = Graph(21)
        x = g.Conv(g.input(g.normal(1, 1, h, w), declared=[1, 1, "H", "W"]), g.weight(16, 1, 1, 1))
        y = {
            "instance": lambda: g.InstanceNormalization(x, g.weight(16), g.weight(16)),
            "group": lambda: g.GroupNormalization(x, g.weight(16), g.weight(16), num_groups=4),
            "pool": lambda: g.Mul(x, g.Sigmoid(g.GlobalAveragePool(x))),
        }[kind]()
        return g, [g.Conv(g.Relu(y), g.weight(1, 16, 1, 1))]

    check_sizes(build, (70, 61), env=SMALL_BINDINGS, atol=1e-4)


def test_a_table_is_gathered_from_piece_by_piece(check_sizes):
    def build(rows):
        g = Graph()
        table = g.input(g.normal(rows, 24), declared=["rows", 24])
        picks = g.input(np.append(g.rng.integers(-rows, rows, 50), [0, rows - 1]))
        return g, [g.Relu(g.Gather(table, picks))]

    check_sizes(build, (3000,), (5,), env=SMALL_BINDINGS)


def test_what_cannot_be_cut_is_refused_by_name(tmp_path):
    g = Graph()
    pack = compile_model(g.model(g.Softmax(g.input(g.normal(4), declared=["N"]))), tmp_path)
    np.save(tmp_path / "x.npy", g.normal(20000))
    files = ["--input", "x.npy", "--output", "y.npy"]
    done = command("vkpack", "run", pack, *files, env=SMALL_BINDINGS, cwd=tmp_path)
    assert done.returncode == 1 and "Softmax_0" in done.stderr, done.stderr


def check_large(g, outputs, expected, folder, variants):
    path = folder / "model.onnx"
    onnx.save(g.model(*outputs), path, save_as_external_data=True, location="model.data")
    pack = compile_model(path, folder)
    for variant in variants:
        got = run_pack(pack, g.feeds.values(), len(outputs), "--variant", variant)
        for value, want in zip(got, expected, strict=True):
            assert_close(value, want, variant, atol=1e-3)
    # pytest keeps the folders of its last runs.
    for file in folder.iterdir():
        file.unlink()


def uniform(g, *shape):
    return g.rng.random(shape, np.float32) - np.float32(0.5)


@pytest.mark.full
@pytest.mark.heavy
def test_gather_and_matmul_on_a_weight_of_600_mb(tmp_path, variants):
    g = Graph()
    table, rows = uniform(g, 196_001, 768), np.array([[0, 196_000, -1, 43_690, 43_691, 100_000]])
    shared = g.const(table)
    picked = g.Gather(shared, g.input(rows, declared=[1, "length"]))
    logits = g.MatMul(picked, g.Transpose(shared))
    check_large(g, [picked, logits], [table[rows], table[rows] @ table.T], tmp_path, variants)


@pytest.mark.full
@pytest.mark.heavy
def test_convolution_on_a_symbolic_activation_of_300_mb(tmp_path, variants):
    g = Graph()
    x = g.input(uniform(g, 1, 8, 3001, 3125), declared=["N", 8, "H", "W"])
    y = g.Relu(g.Conv(x, g.weight(8, 8, 3, 3), g.weight(8), pads=[1] * 4))
    y = g.Conv(y, g.weight(8, 1, 3, 3), group=8, pads=[1] * 4)
    check_large(g, [y], oracle(g.model(y), g.feeds), tmp_path, variants)


@pytest.mark.full
@pytest.mark.heavy
def test_model_over_2_gb(tmp_path, variants):
    g = Graph()
    want = g.normal(2, 8192)
    y = g.input(want)
    for _ in range(9):
        weights = uniform(g, 8192, 8192) / np.float32(26)
        y, want = g.Tanh(g.MatMul(y, g.const(weights))), np.tanh(want @ weights)
    check_large(g, [y], [want], tmp_path, variants)
