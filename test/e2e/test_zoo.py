"""Stock exports of real architectures."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import command, compile_model, inspect, run_pack

pytestmark = pytest.mark.full

MODELS = ["resnet18", "resnet50", "mobilenet_v2", "efficientnet_b0", "yolov8n", "srvgg"]
MAX_DISPATCHES = {"resnet18": 25, "mobilenet_v2": 57, "yolov8n": 85}
MAX_ARENA_BYTES = {"resnet18": 5.5e6, "mobilenet_v2": 7.5e6}


@pytest.fixture(scope="module")
def zoo():
    done = command(Path(__file__).parents[2] / "dev", "zoo", *MODELS, timeout=1800)
    assert done.returncode == 0, done.stderr
    return Path(done.stdout.splitlines()[-1])


def read(case, name):
    return onnx.numpy_helper.to_array(onnx.load_tensor(case / "test_data_set_0" / name))


@pytest.mark.parametrize("name", MODELS)
def test_model_is_right_on_each_variant_and_within_its_budgets(zoo, tmp_path, variants, name):
    model = zoo / name / "model.onnx"
    pack, want = compile_model(model, tmp_path), read(zoo / name, "output_0.pb")
    for variant in variants:
        (got,) = run_pack(pack, [read(zoo / name, "input_0.pb")], 1, "--variant", variant)
        assert np.linalg.norm(got - want) <= 1e-4 * np.linalg.norm(want), variant

    (portable,) = (v for v in inspect(pack)["variants"] if v["target"] == "portable")
    assert portable["features"] == []
    assert portable["dispatches"] <= MAX_DISPATCHES.get(name, np.inf)
    assert portable["arena_bytes"] <= MAX_ARENA_BYTES.get(name, np.inf)
    code_allowance = 0 if name == "resnet50" else 3e6
    assert pack.stat().st_size <= 1.1 * model.stat().st_size + code_allowance
