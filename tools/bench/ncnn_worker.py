"""ncnn's worker process. An empty request lists the devices; any other times one model."""

import ctypes
import importlib.util
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from tools.bench.ncnn_settings import Settings
from tools.bench.worker import Request, load_vulkan, serve, time_calls

load_vulkan()

import ncnn  # noqa: E402

KNOWN_LAYOUT = "1.0.20261020"  # the version whose option.h unbound_options follows
OPTION_BYTES = 112  # no more than sizeof(ncnn::Option)
NO_BATCH_AXIS = 233


def unbound_options(option: Any) -> tuple[ctypes.c_bool, ctypes.c_bool]:
    """use_shader_local_memory and use_cooperative_matrix, which ncnn's Python module lacks.

    In ncnn's option.h they are the two bytes before use_winograd23_convolution, which it has.
    """
    # A pybind11 object starts with the pointer to its C++ value.
    start = ctypes.c_void_p.from_address(id(option) + object.__basicsize__).value
    assert start is not None
    before = ctypes.string_at(start, OPTION_BYTES)
    option.use_winograd23_convolution ^= True
    after = ctypes.string_at(start, OPTION_BYTES)
    option.use_winograd23_convolution ^= True
    [landmark] = (start + i for i in range(OPTION_BYTES) if before[i] != after[i])
    return ctypes.c_bool.from_address(landmark - 2), ctypes.c_bool.from_address(landmark - 1)


def load(folder: Path, device_index: int, settings: Settings) -> Any:
    net = ncnn.Net()
    option = net.opt
    option.use_vulkan_compute = True
    net.set_vulkan_device(device_index)
    option.use_fp16_packed = option.use_fp16_storage = settings.fp16
    option.use_fp16_arithmetic = settings.fp16 and settings.fp16_arithmetic
    option.use_winograd_convolution = settings.winograd
    option.use_winograd43_convolution = settings.winograd43
    option.use_sgemm_convolution = settings.sgemm
    option.use_subgroup_ops = settings.subgroup_ops
    if ncnn.__version__ == KNOWN_LAYOUT:
        local_memory, cooperative_matrix = unbound_options(option)
    elif settings.cooperative_matrix and not settings.flip_local_memory:
        local_memory = cooperative_matrix = ctypes.c_bool()  # its defaults stand
    else:
        sys.exit("these options cannot be reached in this version")
    cooperative_matrix.value = settings.cooperative_matrix
    if net.load_param(str(folder / "model.ncnn.param")) != 0:
        sys.exit("it cannot load the graph that pnnx made")
    local_memory.value ^= settings.flip_local_memory  # load_param has just chosen it
    if net.load_model(str(folder / "model.ncnn.bin")) != 0:
        sys.exit("it cannot load the weights that pnnx made")
    if not option.use_vulkan_compute:
        sys.exit("it fell back to its CPU code")
    return net


def read_input(file: str, batch_axis: int) -> Any:
    value = np.load(file)
    value = value.astype(np.int32) if value.dtype == np.int64 else value
    return ncnn.Mat(value, batch_index=batch_axis).clone()


def device_names() -> list[str]:
    return [ncnn.get_gpu_info(i).device_name() for i in range(ncnn.get_gpu_count())]


def time_model(request: Request) -> dict[str, Any]:
    inputs = {
        f"in{i}": read_input(file, request["batch_axes"].get(f"in{i}", NO_BATCH_AXIS))
        for i, file in enumerate(request["inputs"].values())
    }
    started = time.perf_counter()
    device_index = device_names().index(request["device"])
    net = load(Path(request["folder"]), device_index, Settings(**request["settings"]))
    results: list[tuple[int, Any]] = []

    def infer() -> None:
        with net.create_extractor() as extractor:
            for name, value in inputs.items():
                extractor.input(name, value)
            results[:] = [extractor.extract(f"out{i}") for i in range(len(request["outputs"]))]
        if any(status != 0 for status, _ in results):
            sys.exit("inference failed")

    on_cpu = sorted({layer.type for layer in net.layers() if not layer.support_vulkan})
    return {
        **time_calls(request, started, infer, lambda: [value.numpy() for _, value in results]),
        "device": net.vulkan_device().info().device_name(),
        "on_cpu": on_cpu,
    }


def describe() -> dict[str, Any]:
    # Found, not imported: its Python side wants PyTorch.
    package = importlib.util.find_spec("pnnx")
    pnnx = package and package.origin and str(Path(package.origin).with_name("pnnx"))
    return {"version": ncnn.__version__, "devices": device_names(), "pnnx": pnnx}


if __name__ == "__main__":
    serve(describe, time_model)
