"""Our side: compile with vkmlc, check with `vkpack run`, time with `vkpack bench`."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tools.bench.case import Case
from tools.bench.engine import Contender, Timing, call


def file_arguments(flag: str, files: Iterable[Path]) -> list[str]:
    return [word for file in files for word in (flag, str(file))]


def fixed_shapes(case: Case) -> list[str]:
    """The flags that fix a model's symbolic sizes to those of the case."""
    shapes = case.symbolic_shapes.items()
    return [f"--shape={name}={'x'.join(map(str, dims))}" for name, dims in shapes]


def compile_pack(case: Case, flags: Sequence[str]) -> Path:
    pack = case.work / "model.vkpack"
    call("vkmlc", case.model, "-o", pack, *flags)
    return pack


def check(pack: Path, case: Case, bound: float | None) -> None:
    inputs = file_arguments("--input", case.inputs.values())
    call("vkpack", "run", pack, *inputs, *file_arguments("--output", case.outputs))
    case.check(bound or case.l2_bound)


def bench(pack: Path, case: Case, runs: int, *flags: str) -> Any:
    inputs = file_arguments("--input", case.inputs.values())
    return json.loads(call("vkpack", "bench", pack, *inputs, f"--runs={runs}", "--json", *flags))


def prepare(case: Case, flags: Sequence[str], bound: float | None) -> list[Contender]:
    pack = compile_pack(case, [*flags, *fixed_shapes(case)])
    check(pack, case, bound)

    def measure(runs: int) -> Timing:
        reply = bench(pack, case, runs)
        return Timing(reply["device"], reply["variant"], reply["min_ms"], reply["median_ms"])

    return [measure]
