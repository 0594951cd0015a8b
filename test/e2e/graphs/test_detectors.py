"""torchvision's detectors as it exports them, with their resizing and their suppression."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import command, compile_model, inspect, oracle, run_pack
from zoo_models import export_zoo

pytestmark = pytest.mark.full
SCRIPT = Path(__file__).parents[1] / "support/export_detector.py"


def assert_same_detections(got, want):
    """Scores that are all but equal may change places, and then suppress other boxes."""
    distances = np.abs(got[0][:, None] - want[0]).max(axis=2)
    nearest, is_found = distances.argmin(axis=0), distances.min(axis=0) < 0.1
    assert len(want[0]) >= 5 and abs(len(got[0]) - len(want[0])) <= len(want[0]) // 10
    assert is_found.mean() >= 0.9
    for values, wanted in zip(got[1:], want[1:], strict=True):
        assert np.isclose(values[nearest][is_found], wanted[is_found], atol=1e-2).mean() >= 0.99


@pytest.mark.parametrize("name", ["ssdlite", "faster_rcnn", "mask_rcnn"])
def test_a_detector_takes_any_size_and_at_one_size_needs_no_readback(tmp_path, monkeypatch, name):
    monkeypatch.setenv("GALLIVM_PERF", "nopt")
    path, python = tmp_path / "model.onnx", export_zoo("srvgg").parent / "env/bin/python"
    done = command(python, SCRIPT, name, path)
    assert done.returncode == 0, done.stderr[-2000:]
    image = np.random.default_rng(0).random((3, 190, 231), np.float32)
    expected = oracle(onnx.load(path), {"image": image})
    # Masks are pasted in a loop, whose sizes the host must know.
    for flags in [(), *[("--shape", "image=3x190x231")] * (name != "mask_rcnn")]:
        pack = compile_model(path, tmp_path, "--target", "cpu,portable", *flags)
        assert_same_detections(run_pack(pack, [image], len(expected), validate=False), expected)
        assert not flags or {each["readbacks"] for each in inspect(pack)["variants"]} == {0}
