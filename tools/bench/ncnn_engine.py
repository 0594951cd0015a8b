"""ncnn on Vulkan: convert with pnnx, then enter its fastest settings that answer rightly."""

import re
import sys
from dataclasses import asdict
from functools import partial
from math import inf

from tools.bench import peers
from tools.bench.case import Case
from tools.bench.engine import Contender, EngineError, Timing, call, call_worker
from tools.bench.ncnn_settings import Settings, search

# Looser than ours, so that rounding alone does not cost the peer its fastest settings.
FP32_BOUND = 1e-3
FP16_BOUND = 3e-2
SEARCH_RUNS = 4


class Ncnn:
    def __init__(self, device: str | None) -> None:
        """Install ncnn and find `device` by its name, or take ncnn's choice."""
        self.packages = peers.install()
        found = call_worker("ncnn_worker", {}, self.packages)
        self.version: str = found["version"]
        names: list[str] = found["devices"]
        if not names or (device and device not in names):
            raise EngineError(f"it does not find {device or 'a Vulkan device'}")
        self.device_index: int = names.index(device) if device else found["default"]
        self.device = names[self.device_index]

    def convert(self, case: Case) -> dict[str, int]:
        """Write ncnn's files to the work folder, and return the batch axis of each input."""
        # pnnx writes beside the model, and weights may lie there in files of their own.
        for file in case.model.parent.glob("model.onnx*"):
            (case.work / file.name).symlink_to(file)
        inputs = ",".join(file.name for file in case.inputs.values())
        pnnx = self.packages / "pnnx" / "pnnx"
        call(pnnx, case.model.name, "fp16=0", f"input={inputs}", cwd=case.work)
        example = case.work / "model_ncnn.py"
        if not example.exists():
            raise EngineError("pnnx made no model")
        axes = re.findall(r'input\("(\w+)".*batch_index=(\d+)', example.read_text())
        return {name: int(axis) for name, axis in axes}

    def prepare(self, case: Case) -> list[Contender]:
        request = {
            "folder": case.work,
            "inputs": list(case.inputs.values()),
            "batch_axes": self.convert(case),
            "outputs": case.outputs,
            "device_index": self.device_index,
        }
        problems: list[EngineError] = []

        def measure(settings: Settings, runs: int) -> Timing:
            details = {"settings": asdict(settings), "runs": runs}
            reply = call_worker("ncnn_worker", {**request, **details}, self.packages)
            case.check(FP16_BOUND if settings.fp16 else FP32_BOUND)
            if reply["device"] != self.device:
                raise EngineError(f"it ran on {reply['device']}")
            on_cpu = f"; {', '.join(kinds)} on the CPU" if (kinds := reply["cpu_layers"]) else ""
            return Timing(self.device, f"{settings}{on_cpu}", reply["min_ms"], reply["median_ms"])

        def try_out(settings: Settings) -> float:
            try:
                ms = measure(settings, SEARCH_RUNS).min_ms
            except EngineError as problem:
                problems.append(problem)
                print(f"  ncnn, {settings}: {problem}", file=sys.stderr)
                return inf
            print(f"  ncnn, {settings}: {ms:.1f} ms", file=sys.stderr)
            return ms

        finalists = search(try_out)
        if not finalists:
            raise problems[0]
        return [partial(measure, settings) for settings in finalists]
