"""ONNX Runtime on the CPU, the yardstick."""

from tools.bench.case import Case
from tools.bench.engine import Contender, Timing, call_worker


def version() -> str:
    return str(call_worker("onnxruntime_worker", {})["version"])


def prepare(case: Case) -> list[Contender]:
    def measure(runs: int) -> Timing:
        reply = call_worker("onnxruntime_worker", {**case.request(runs), "model": case.model})
        case.check(case.l2_bound)
        return Timing.of(reply, f"{reply['threads']} threads")

    return [measure]
