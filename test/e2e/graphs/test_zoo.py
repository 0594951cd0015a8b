"""Stock exports of real architectures."""

import itertools

import numpy as np
import pytest
from harness import compile_model, inspect, read_tensors, run_pack, unkind
from zoo_models import MODELS, export_zoo

pytestmark = [pytest.mark.full, pytest.mark.heavy]

MAX_DISPATCHES = {"resnet18": 25, "mobilenet_v2": 57, "yolov8n": 85, "minilm": 52, "vit_tiny": 96}
# A recurrent layer's states stay in fp32: two for each step, direction and unit.
FP32_STATE_BYTES = {"bilstm_tagger": 2 * 64 * 2 * 256 * 4}
MAX_ARENA_BYTES = {"resnet18": 5.5e6, "mobilenet_v2": 7.5e6}


@pytest.fixture(scope="module")
def zoo():
    return export_zoo(*MODELS)


@pytest.mark.parametrize("name", MODELS)
def test_model_is_right_on_each_variant_and_within_its_budgets(zoo, tmp_path, variants, name):
    model = zoo / name / "model.onnx"
    pack = compile_model(model, tmp_path)
    data_sets = sorted((zoo / name).glob("test_data_set_*"))
    assert data_sets
    for data_set, variant in itertools.product(data_sets, variants):
        expected = read_tensors(data_set, "output")
        outputs = run_pack(
            pack, read_tensors(data_set, "input"), len(expected), "--variant", variant
        )
        for got, want in zip(outputs, expected, strict=True):
            assert got.shape == want.shape
            assert np.linalg.norm(got - want) <= 1e-4 * np.linalg.norm(want), (data_set, variant)

    (portable,) = (v for v in inspect(pack)["variants"] if v["target"] == "portable")
    assert portable["features"] == []
    assert portable["dispatches"] <= MAX_DISPATCHES.get(name, np.inf)
    assert name not in MAX_ARENA_BYTES or portable["arena_bytes"] <= MAX_ARENA_BYTES[name]
    model_bytes = sum(file.stat().st_size for file in model.parent.glob("model.onnx*"))
    code_allowance = 0 if name == "resnet50" else 3e6
    assert pack.stat().st_size <= 1.1 * model_bytes + code_allowance


@pytest.mark.parametrize("name", MODELS)
def test_fp16_is_close_at_about_half_the_memory(zoo, tmp_path, name):
    model, data_set = zoo / name / "model.onnx", zoo / name / "test_data_set_0"
    inputs, expected = read_tensors(data_set, "input"), read_tensors(data_set, "output")
    full = inspect(compile_model(model, tmp_path, "--target", "portable"))
    pack = compile_model(model, tmp_path, "--precision", "fp16")
    half = inspect(pack)
    assert half["weight_bytes"] <= 0.55 * full["weight_bytes"]
    if arena_bytes := full["variants"][0]["arena_bytes"]:
        kept = FP32_STATE_BYTES.get(name, 0)
        assert half["variants"][-1]["arena_bytes"] - kept <= 0.55 * (arena_bytes - kept)
    # lavapipe takes minutes over the matrices of the larger models.
    forced = [("--variant", "desktop-coopmat")] if name in ("srvgg", "minilm") else []
    for flags in [(), *forced]:
        for got, want in zip(run_pack(pack, inputs, len(expected), *flags), expected, strict=True):
            assert np.linalg.norm(got - want) <= 1e-2 * np.linalg.norm(want), flags


@pytest.mark.parametrize("name", MODELS)
def test_fp16_is_close_on_an_unkind_gpu_with_real_matrices(zoo, tmp_path, name):
    """The vendors take turns at the models."""
    gpu = ("nvidia", "xe2", "amd", "xe-hpg")[MODELS.index(name) % 4]
    model, data_set = zoo / name / "model.onnx", zoo / name / "test_data_set_0"
    inputs, expected = read_tensors(data_set, "input"), read_tensors(data_set, "output")
    pack = compile_model(model, tmp_path, "--target", "desktop", "--precision", "fp16")
    # That is `desktop-coopmat`, unless the model has no large product.
    flags = "--variant", inspect(pack)["variants"][0]["target"], "--device", "llvmpipe"
    env = unkind(f"default,matrices={gpu}")
    outputs = run_pack(pack, inputs, len(expected), *flags, env=env, timeout=1800)
    for got, want in zip(outputs, expected, strict=True):
        assert np.linalg.norm(got - want) <= 1e-2 * np.linalg.norm(want), gpu


def test_tiled_srvgg_equals_untiled(zoo, tmp_path, variants):
    model, [x] = zoo / "srvgg/model.onnx", read_tensors(zoo / "srvgg/test_data_set_0", "input")
    (tmp_path / "tiled").mkdir()
    whole = compile_model(model, tmp_path)
    budget = inspect(whole)["variants"][-1]["arena_bytes"] // 2
    tiled = compile_model(model, tmp_path / "tiled", "--tile-memory", budget)
    assert all(variant["arena_bytes"] <= budget for variant in inspect(tiled)["variants"])
    for variant in variants:
        [got], [want] = (run_pack(pack, [x], 1, "--variant", variant) for pack in (tiled, whole))
        print(f"largest difference on {variant}: {np.abs(got - want).max():.1e}")
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-5)
