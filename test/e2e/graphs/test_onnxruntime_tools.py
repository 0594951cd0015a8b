"""The zoo as ONNX Runtime's converter, optimisers and quantisers leave it."""

import numpy as np
import onnx
import onnxruntime
import onnxruntime_tools
import pytest
from harness import command, compile_model, oracle, run_pack
from zoo_models import MODELS, export_zoo

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def zoo():
    return export_zoo(*MODELS)


def distance(got, want):
    return np.linalg.norm(got.astype(float) - want) / np.linalg.norm(want)


@pytest.mark.parametrize("tool", onnxruntime_tools.TOOLS)
@pytest.mark.parametrize("name", MODELS)
def test_what_a_tool_writes_agrees_with_onnx_runtime(zoo, tmp_path, monkeypatch, name, tool):
    monkeypatch.setenv("GALLIVM_PERF", "nopt")
    path = tmp_path / "model.onnx"
    python = zoo.parent / "env/bin/python"
    done = command(python, onnxruntime_tools.__file__, tool, zoo / name, path, cwd=tmp_path)
    assert done.returncode == 0, done.stderr[-2000:]
    feeds = onnxruntime_tools.first_inputs(zoo / name)
    try:
        expected = oracle(onnx.load(path), feeds)
    except (
        onnxruntime.capi.onnxruntime_pybind11_state.Fail,
        onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented,
    ) as error:
        pytest.skip(f"ONNX Runtime does not run it: {error}")
    pack = compile_model(path, tmp_path, "--target", "cpu,portable")
    outputs = run_pack(pack, feeds.values(), len(expected), validate=False)
    original = oracle(onnx.load(zoo / name / "model.onnx"), feeds)
    for got, want, unconverted in zip(outputs, expected, original, strict=True):
        assert got.shape == want.shape
        # One tie that rounds the other way changes all later ones, by as much as quantising does.
        bound = {"fp16": 1e-2, "graph": 1e-4, "transformer": 1e-4}.get(tool)
        assert distance(got, want) <= (bound or 1e-4 + 1.5 * distance(unconverted, want))
    for file in tmp_path.iterdir():
        file.unlink()
