"""ONNX Runtime on the CPU, the yardstick. Run as a module, this is its worker process."""

import json
import os
import sys
from typing import Any

import numpy as np
import onnxruntime

from tools.bench.case import Case
from tools.bench.engine import Contender, Timing, call_worker
from tools.bench.worker import time_calls

VERSION: str = onnxruntime.__version__


def prepare(case: Case) -> list[Contender]:
    def measure(runs: int) -> Timing:
        request = {"model": case.model, "inputs": case.inputs, "outputs": case.outputs}
        reply = call_worker("onnxruntime_engine", {**request, "runs": runs})
        case.check(case.l2_bound)
        return Timing(**reply)

    return [measure]


def serve(request: dict[str, Any]) -> dict[str, Any]:
    options = onnxruntime.SessionOptions()
    # Its default counts the host's cores, even those that a container may not use.
    options.intra_op_num_threads = threads = len(os.sched_getaffinity(0))
    runtime = onnxruntime.InferenceSession(request["model"], options, ["CPUExecutionProvider"])
    feed = {name: np.load(file) for name, file in request["inputs"].items()}
    for file, value in zip(request["outputs"], runtime.run(None, feed), strict=True):
        np.save(file, value)
    times = time_calls(lambda: runtime.run(None, feed), request["runs"])
    return {"device": "CPU", "settings": f"{threads} threads", **times}


if __name__ == "__main__":
    print(json.dumps(serve(json.loads(sys.argv[1]))))
