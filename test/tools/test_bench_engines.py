"""The benchmark's engines on tiny models: which variants are timed, and where the peers run."""

import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

from tools.bench import peers
from tools.bench.case import evaluate, load_case
from tools.bench.comparison import Comparison, Plan, default_variants
from tools.bench.device import chosen_device
from tools.bench.engine import EngineError
from tools.bench.peer import Terms
from tools.bench.report import Report, ours
from tools.bench.webgpu_engine import CAPTURE, OPTIONS, Settings, WebGpu, device_in

CONVOLUTION = """(float[1,4,6,6] x, float[4,4,3,3] w) => (float[1,4,4,4] y) {
    c = Conv(x, w)
    y = Relu(c)
}"""
STEP = """(float[1,8] x, float[3,8] past) => (float[1,8] y, float[4,8] present) {
    present = Concat<axis = 0>(past, x)
    axes = Constant<value = int64[1] {0}>()
    y = ReduceSum(present, axes)
}"""


@pytest.fixture
def write_model(tmp_path):
    def write(graph):
        model = parser.parse_model(f'<ir_version: 10, opset_import: ["": 18]> g {graph}')
        random, feed = np.random.default_rng(0), {}
        for info in model.graph.input:
            shape = [dim.dim_value for dim in info.type.tensor_type.shape.dim]
            feed[info.name] = random.standard_normal(shape, np.float32)
        folder = tmp_path / "tiny"
        (folder / "test_data_set_0").mkdir(parents=True)
        for kind, values in ("input", feed.values()), ("output", evaluate(model, feed)):
            for i, value in enumerate(values):
                file = folder / f"test_data_set_0/{kind}_{i}.pb"
                onnx.save_tensor(numpy_helper.from_array(value), file)
        onnx.save(model, folder / "model.onnx")
        (folder / "data.json").write_text(json.dumps({"l2": 1e-4}))
        return folder

    return write


@pytest.fixture(scope="module")
def device():
    return chosen_device()


def test_cpu_driver_times_the_gpus_variant_too_and_each_under_its_name(device, write_model):
    report = Report()
    variants = default_variants(replace(device, is_cpu=True), [], report)
    plan = Plan([], None, [*variants, "portable"], rounds=1, runs=1)
    Comparison(plan, Terms(device, None, 1, False), [], report).add_model(write_model(CONVOLUTION))
    timings = report.models["tiny"]
    assert variants == ["desktop"]
    assert {ours("desktop"), ours("portable")} <= set(timings)
    assert list(timings) == [ours(timing.settings) for timing in timings.values()]


def test_gpus_variant_is_no_default_on_a_gpu_and_is_named_if_it_cannot_run(device):
    report = Report()
    assert default_variants(replace(device, is_cpu=False), [], report) == []
    assert not report.facts
    assert default_variants(replace(device, is_cpu=True), ["--target=portable"], report) == []
    assert report.facts[ours("desktop")].startswith("skipped: ")


def test_webgpus_device_is_the_one_that_the_loader_opened():
    def opened(*names):
        return "".join(f'LAYER:  Using "{name}" with driver: "lib.so"\n' for name in names)

    assert device_in(opened("A (1)", "A (1)")) == "A (1)"
    assert device_in(opened("A", "B")) == "A and B"
    with pytest.raises(EngineError, match="names no device"):
        device_in("")


@pytest.fixture(scope="module")
def webgpu(device):
    return WebGpu(Terms(device, peers.install(), 300, False))


@pytest.mark.full
@pytest.mark.parametrize(
    ("graph", "state", "settings"),
    [
        (CONVOLUTION, (), Settings(False)),
        (CONVOLUTION, (), Settings(True, tuple(OPTIONS))),
        (STEP, ("past",), Settings(True)),
        (STEP, ("past",), Settings(False, (CAPTURE,))),
    ],
    ids=["plain", "every option", "state in fp16", "captured state"],
)
def test_webgpu_is_right_on_our_device(webgpu, write_model, tmp_path, graph, state, settings):
    case = replace(load_case(write_model(graph), tmp_path), state=state)
    reply = webgpu.run(case, tmp_path, settings, 2)  # which checks the answer
    assert (reply["device"], reply["on_cpu"]) == (webgpu.terms.device.name, [])


@pytest.mark.full
def test_webgpu_names_what_falls_back_to_the_cpu(webgpu, write_model, tmp_path):
    folder = write_model("(float[2,3,3] x) => (float[2] y) { r = Tanh(x) y = Det(r) }")
    reply = webgpu.run(load_case(folder, tmp_path), tmp_path, Settings(False), 1)
    assert reply["on_cpu"] == ["Det"]


@pytest.mark.full
def test_webgpu_has_no_time_if_everything_falls_back(webgpu, write_model, tmp_path):
    folder = write_model("(float[2,3,3] x) => (float[2] y) { y = Det(x) }")
    with pytest.raises(EngineError, match="every node fell back"):
        webgpu.run(load_case(folder, tmp_path), tmp_path, Settings(False), 1)
