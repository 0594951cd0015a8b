"""The WebGPU provider's worker process. An empty request opens the device; others time a model."""

import importlib.metadata
import os
import sys
import time
from typing import Any

import numpy as np
import onnxruntime
import onnxruntime_ep_webgpu as plugin

from tools.bench.worker import Request, load_vulkan, serve, time_calls

NUMPY_NAMES = {"float": "float32", "double": "float64"}


def open_session(model: str | bytes, provider_options: dict[str, str]) -> Any:
    load_vulkan()
    onnxruntime.register_execution_provider_library("webgpu", plugin.get_library_path())
    offered = [d for d in onnxruntime.get_ep_devices() if d.ep_name == plugin.get_ep_name()]
    if not offered:
        sys.exit("it finds no device")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    # Threads that spin for the CPU's nodes would take the cores from a CPU driver.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    options.add_provider_for_devices(offered[:1], provider_options)
    # With its fallback, a session that fails starts again on the CPU provider.
    return onnxruntime.InferenceSession(model, options, enable_fallback=False)


def operators_on_cpu(session: Any) -> list[str]:
    parts = session.get_provider_graph_assignment_info()
    on_cpu = [part for part in parts if part.ep_name != plugin.get_ep_name()]
    if len(on_cpu) == len(parts):
        sys.exit("every node fell back to the CPU provider")
    return sorted({node.op_type for part in on_cpu for node in part.get_nodes()})


def dtype_of(info: Any) -> Any:
    name = info.type.removeprefix("tensor(").removesuffix(")")
    return np.dtype(NUMPY_NAMES.get(name, name))


def time_model(request: Request) -> dict[str, Any]:
    given = {name: np.load(file) for name, file in request["inputs"].items()}
    started = time.perf_counter()
    session = open_session(request["model"], request["options"])
    on_cpu = operators_on_cpu(session)
    binding = session.io_binding()
    # A captured graph reads and writes only the device's buffers.
    capture, state = request["capture"], request["state"]

    def on_device(like: Any) -> Any:
        return session.create_ortvalue_from_shape_and_type(like.shape, like.dtype.type, "webgpu")

    feed = {info.name: given[info.name].astype(dtype_of(info)) for info in session.get_inputs()}
    resident = {name: on_device(x) for name, x in feed.items() if capture or name in state}
    for name, value in resident.items():
        value.update_inplace(feed[name])
        binding.bind_ortvalue_input(name, value)
    uploads = {name: x for name, x in feed.items() if name not in state}

    outputs = list(zip(session.get_outputs(), request["output_shapes"], strict=True))
    arrays = [np.zeros(shape, dtype_of(info)) for info, shape in outputs]
    hosts = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in arrays]
    sent = len(outputs) - len(state)
    results = [on_device(y) if capture or i >= sent else hosts[i] for i, y in enumerate(arrays)]
    for (info, _), value in zip(outputs, results, strict=True):
        binding.bind_ortvalue_output(info.name, value)

    def infer() -> None:
        for name, x in uploads.items():
            if capture:
                resident[name].update_inplace(x)
            else:
                binding.bind_cpu_input(name, x)
        session.run_with_iobinding(binding)
        if capture:
            onnxruntime.copy_tensors(results[:sent], hosts[:sent])

    def answer() -> list[Any]:
        if state:
            onnxruntime.copy_tensors(results[sent:], hosts[sent:])
        return [value.numpy() for value in hosts]

    return {**time_calls(request, started, infer, answer), "on_cpu": on_cpu}


def describe() -> dict[str, Any]:
    from onnx import parser  # not above, where it would count in the peak memory

    model = '<ir_version: 10, opset_import: ["": 18]> g (float[1] x) => (float[1] y) {y = Relu(x)}'
    operators_on_cpu(open_session(parser.parse_model(model).SerializeToString(), {}))
    version = importlib.metadata.version("onnxruntime-ep-webgpu")
    return {"version": f"{version} in ONNX Runtime {onnxruntime.__version__}"}


if __name__ == "__main__":
    serve(describe, time_model)
