"""Our side: compile with vkmlc, check with `vkpack run`, time with `vkpack bench`."""

import json
from collections.abc import Sequence

from tools.bench.case import Case
from tools.bench.engine import Contender, Timing, call


def prepare(case: Case, flags: Sequence[str], bound: float | None) -> list[Contender]:
    pack = case.work / "model.vkpack"
    shapes = [f"{name}={'x'.join(map(str, dims))}" for name, dims in case.symbolic_shapes.items()]
    call("vkmlc", case.model, "-o", pack, *flags, *(f"--shape={shape}" for shape in shapes))
    inputs = [word for file in case.inputs.values() for word in ("--input", str(file))]
    outputs = [word for file in case.outputs for word in ("--output", str(file))]
    call("vkpack", "run", pack, *inputs, *outputs)
    case.check(bound or case.l2_bound)

    def measure(runs: int) -> Timing:
        reply = json.loads(call("vkpack", "bench", pack, *inputs, "--runs", str(runs), "--json"))
        return Timing(reply["device"], reply["variant"], reply["min_ms"], reply["median_ms"])

    return [measure]
