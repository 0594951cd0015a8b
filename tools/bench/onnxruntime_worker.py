"""ONNX Runtime's worker process."""

import os
import time
from typing import Any

import numpy as np
import onnxruntime

from tools.bench.worker import Request, serve, time_calls


def time_model(request: Request) -> dict[str, Any]:
    feed = {name: np.load(file) for name, file in request["inputs"].items()}
    options = onnxruntime.SessionOptions()
    # Its default counts the host's cores, even those that a container may not use.
    options.intra_op_num_threads = threads = len(os.sched_getaffinity(0))
    started = time.perf_counter()
    runtime = onnxruntime.InferenceSession(request["model"], options, ["CPUExecutionProvider"])
    results: list[Any] = []

    def infer() -> None:
        results[:] = runtime.run(None, feed)

    times = time_calls(request, started, infer, lambda: results)
    return {"device": "CPU", "threads": threads, **times}


if __name__ == "__main__":
    serve(lambda: {"version": onnxruntime.__version__}, time_model)
