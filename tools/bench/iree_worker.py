"""IREE's worker process. An empty request lists the devices; any other times one model."""

import importlib.metadata
import time
from typing import Any

import numpy as np

from tools.bench.worker import Request, load_vulkan, serve, time_calls

load_vulkan()

from iree import runtime  # noqa: E402


def name_of(device: dict[str, Any]) -> str:
    """Vulkan's name for it. IREE appends the driver's, in brackets that may hold more."""
    name: str = device["name"]
    depth = 0
    for i in reversed(range(len(name))):
        depth += (name[i] == ")") - (name[i] == "(")
        if depth == 0:
            return name[:i].rstrip() if name[i] == "(" else name
    return name


class Download:
    """Copies a result to the host. DeviceArray.to_host breaks Vulkan's rule on alignment."""

    def __init__(self, device: Any) -> None:
        self.device, self.staging = device, None

    def __call__(self, result: Any) -> Any:
        source = result._buffer_view.get_buffer()
        staging = self.staging = self.staging or self.device.allocator.allocate_buffer(
            memory_type=int(runtime.MemoryType.HOST_LOCAL | runtime.MemoryType.DEVICE_VISIBLE),
            allowed_usage=int(
                runtime.BufferUsage.TRANSFER_TARGET | runtime.BufferUsage.MAPPING_SCOPED
            ),
            allocation_size=source.byte_length(),
        )
        semaphore = self.device.create_semaphore(0)
        begun, done = (runtime.HalFence.create_at(semaphore, value) for value in (0, 1))
        self.device.queue_copy(source, staging, wait_semaphores=begun, signal_semaphores=done)
        done.wait()
        return staging.map().asarray(result.shape, result.dtype).copy()


def time_model(request: Request) -> dict[str, Any]:
    inputs = {name: np.load(file) for name, file in request["inputs"].items()}
    started = time.perf_counter()
    driver = runtime.get_driver("vulkan")
    chosen = next(d for d in driver.query_available_devices() if name_of(d) == request["device"])
    device = driver.create_device(chosen)
    config = runtime.Config(device=device)
    module = runtime.VmModule.mmap(config.vm_instance, request["module"])
    [entry] = (name for name in module.function_names if name[:2] != "__" and "$" not in name)
    function = runtime.load_vm_module(module, config)[entry]
    inputs |= {name: runtime.asdevicearray(device, inputs[name]) for name in request["state"]}
    downloads = [Download(device) for _ in request["outputs"]]
    results: list[Any] = []

    def download(count: int) -> list[Any]:
        return [downloads[i](results[i]) for i in range(count)]

    def infer() -> None:
        results.clear()
        returned = function(*inputs.values())
        results.extend(returned if len(downloads) > 1 else [returned])
        download(len(results) - len(request["state"]))

    times = time_calls(request, started, infer, lambda: download(len(results)))
    return {"device": name_of(chosen), **times}


def describe() -> dict[str, Any]:
    versions = (importlib.metadata.version(f"iree-base-{part}") for part in ("compiler", "runtime"))
    devices = runtime.get_driver("vulkan").query_available_devices()
    return {"version": "/".join(dict.fromkeys(versions)), "devices": list(map(name_of, devices))}


if __name__ == "__main__":
    serve(describe, time_model)
