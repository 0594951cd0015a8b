"""Packs in an app's own command buffers, and the examples that need no download."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import BUILD, Graph, command, compile_model, input_arguments, inspect, oracle, succeed
from PIL import Image

pytestmark = [pytest.mark.unkind, pytest.mark.own_driver]
EXAMPLES = BUILD / "docs/examples"
RECORD = BUILD / "test/runtime/record-pack"


@pytest.fixture(scope="module")
def upscaler(tmp_path_factory):
    g = Graph()
    x = g.input(g.normal(1, 3, 8, 8), declared=[1, 3, "h", "w"])
    hidden = g.Relu(g.Conv(x, g.weight(16, 3, 3, 3), pads=[1] * 4))
    detail = g.Conv(hidden, g.weight(12, 16, 3, 3, scale=0.03), pads=[1] * 4)
    y = g.Add(g.DepthToSpace(detail, blocksize=2), g.Resize(x, "", g.floats(1, 1, 2, 2)))
    model, folder = g.model(y), tmp_path_factory.mktemp("upscaler")
    return model, compile_model(model, folder, "--image", x, "--image", y)


def test_renderer_matches_onnx_runtime_within_one_step(upscaler, tmp_path):
    model, pack = upscaler
    succeed(EXAMPLES / "renderer", pack, cwd=tmp_path)
    screens = [np.asarray(Image.open(file)) for file in tmp_path.glob("frame-*.ppm")]
    assert len(screens) == 2 and not np.array_equal(*screens)
    for screen in screens:
        drawn, result = screen[:120, :160], screen[:, 160:]
        assert len(np.unique(drawn)) > 200
        [want] = oracle(model, {"x0": np.float32(drawn[None] / 255).transpose(0, 3, 1, 2)})
        np.testing.assert_allclose(result, want[0].transpose(1, 2, 0).clip(0, 1) * 255, atol=1)


def test_renderers_frames_copy_and_allocate_nothing(upscaler):
    _, pack = upscaler
    seen = json.loads(succeed(BUILD / "test/runtime/watch-renderer", pack, validate=False))
    assert seen["allocations"] == 0
    assert seen["calls"]["vkCmdDispatch"] >= seen["frames"]
    kinds = "BindDescriptorSets", "BindPipeline", "Dispatch", "PipelineBarrier", "PushConstants"
    assert seen["calls"].keys() <= {f"vkCmd{kind}" for kind in kinds}


def test_the_library_leaves_nothing_to_a_static_destructor():
    """By then a driver may be unloaded, and NVIDIA's crashes when it is called."""
    imports = command("nm", "--dynamic", "--undefined-only", BUILD / "lib/libvkpack.so").stdout
    assert "dlopen" in imports and "__cxa_atexit" not in imports


def detector(least_score):
    """Boxes and scores from a convolution, then suppression, then the rows that it kept."""
    g = Graph()
    head = g.Reshape(g.Conv(g.random(1, 3, 12, 12), g.weight(7, 3, 1, 1)), g.ints(1, 7, -1))
    corners, scores = g.Split(g.Sigmoid(head), g.ints(4, 3), axis=1, outputs=2)
    boxes = g.Transpose(corners, perm=[0, 2, 1])
    limits = g.ints(20), g.floats(0.3), g.input([least_score], "f")
    kept = g.NonMaxSuppression(boxes, scores, *limits)
    numbers = g.Gather(kept, g.const(2, np.int64), axis=1)
    return g, g.model(kept, g.Mul(g.Gather(boxes, numbers, axis=1), g.scalar(640)))


@pytest.mark.parametrize(("least_score", "chunks"), [(0.7, 1), (0.1, 3), (2, 1)])
def test_a_detector_with_suppression_is_recorded(tmp_path, least_score, chunks):
    g, model = detector(least_score)
    pack = compile_model(model, tmp_path)
    assert all(variant["readbacks"] == 0 for variant in inspect(pack)["variants"])
    succeed(RECORD, pack, chunks, *input_arguments(pack, g.feeds.values())[1::2], cwd=tmp_path)
    expected = oracle(model, g.feeds)
    assert np.fromfile(tmp_path / "counts.bin", np.int32).tolist() == [len(expected[0])]
    for number, want in enumerate(expected):
        got = np.fromfile(tmp_path / f"{number}.bin", want.dtype, want.size)
        np.testing.assert_allclose(got, want.ravel(), rtol=1e-5)


def test_a_pack_with_a_readback_says_so(tmp_path):
    g = Graph()
    pack = compile_model(g.model(g.Expand(g.random(1), g.input([3], np.int64))), tmp_path)
    done = command(RECORD, pack, 1, *input_arguments(pack, g.feeds.values())[1::2], cwd=tmp_path)
    assert "status 10: a run must wait midway" in done.stderr


def test_ten_lines_of_c_read_a_digit():
    lines = succeed(EXAMPLES / "read-digit", EXAMPLES / "digits.vkpack").splitlines()
    assert np.argmax([float(line.split()[1]) for line in lines]) == 1


def test_five_lines_of_python_read_a_digit():
    script = Path(__file__).parents[3] / "docs/examples/digits/read.py"
    assert succeed(sys.executable, script).startswith("5 (")
