"""PyTorch's worker process. An empty request lists the devices; any other times one model."""

import time
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from tools.bench.worker import Request, serve, time_calls

# Lets the tests run all but the capture on a machine without CUDA.
HOST = "cpu"


def device_names() -> list[str]:
    return [torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count())]


def build(name: str, inputs: list[str]) -> Any:
    """The zoo's network. The export's seed gives the export's weights."""
    from tools.zoo import export_zoo

    torch.manual_seed(zlib.crc32(name.encode()))
    model = export_zoo.ZOO[name].build()
    export_zoo.calibrate(model)
    return export_zoo.Flat(model, inputs).eval()


def capture(step: Callable[[], Any]) -> Callable[[], Any]:
    """A replay of `step` as a CUDA graph, which returns the same tensors each time."""
    # cuDNN must have chosen its algorithms, on a stream other than the default, before a capture.
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = step()

    def replay() -> Any:
        graph.replay()
        return results

    return replay


def time_model(request: Request) -> dict[str, Any]:
    on_gpu = request["device"] != HOST
    if on_gpu:
        torch.cuda.set_device(device_names().index(request["device"]))
    device = "cuda" if on_gpu else HOST
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    # TensorFloat-32 is too coarse for the bound on fp32, and slower than fp16.
    torch.backends.cudnn.allow_tf32 = False
    dtype = torch.float16 if request["fp16"] else torch.float32
    layout = torch.channels_last if request["channels_last"] else torch.contiguous_format
    net = build(request["model"], list(request["inputs"]))
    given = {name: torch.from_numpy(np.load(file)) for name, file in request["inputs"].items()}

    def adapt(x: Any) -> Any:
        x = x.to(dtype) if x.is_floating_point() else x
        return x.contiguous(memory_format=layout) if x.ndim == 4 else x

    started = time.perf_counter()
    net.to(device, dtype).to(memory_format=layout)
    inputs = {name: x.to(device) for name, x in given.items()}
    inputs |= {name: adapt(inputs[name]) for name in request["state"]}
    uploads = {
        n: x.pin_memory() if on_gpu else x for n, x in given.items() if n not in request["state"]
    }
    sent = len(request["outputs"]) - len(request["state"])

    def step() -> list[Any]:
        """Like a pack, it takes and gives the model's own types."""
        results = net(*(adapt(inputs[name]) for name in given))
        return [*(y.float().contiguous() for y in results[:sent]), *results[sent:]]

    run = capture(step) if on_gpu else step
    results = run()
    downloads = [torch.empty(y.shape, pin_memory=on_gpu) for y in results[:sent]]

    def infer() -> None:
        for name, x in uploads.items():
            inputs[name].copy_(x, non_blocking=True)
        for host, y in zip(downloads, run(), strict=False):
            host.copy_(y, non_blocking=True)
        if on_gpu:
            torch.cuda.synchronize()

    def answer() -> list[Any]:
        return [y.cpu().numpy() for y in (*downloads, *results[sent:])]

    times = time_calls(request, started, infer, answer)
    return {"device": torch.cuda.get_device_name() if on_gpu else HOST, **times}


if __name__ == "__main__":
    serve(lambda: {"version": torch.__version__, "devices": device_names()}, time_model)
