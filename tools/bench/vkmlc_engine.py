"""Our side: compile with vkmlc, check with `vkpack run`, time with `vkpack bench`."""

import json
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tools.bench.case import Case
from tools.bench.decoding import STATE_FLAG
from tools.bench.engine import Contender, Timing, call, call_measured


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


def variants_of(pack: Path) -> list[str]:
    described = json.loads(call("vkpack", "inspect", pack, "--json"))
    return [variant["target"] for variant in described["variants"]]


def check(pack: Path, case: Case, bound: float | None, *flags: str) -> None:
    inputs = file_arguments("--input", case.inputs.values())
    call("vkpack", "run", pack, *inputs, *file_arguments("--output", case.outputs), *flags)
    case.check(bound or case.l2_bound)


def bench(pack: Path, case: Case, runs: int, *flags: str) -> Any:
    inputs = file_arguments("--input", case.inputs.values())
    return call_measured("vkpack", "bench", pack, *inputs, f"--runs={runs}", "--json", *flags)


def compile_for(case: Case, flags: Sequence[str]) -> Path:
    """A decoder keeps its symbolic sizes, as it must in use."""
    return compile_pack(case, [*flags, *([STATE_FLAG] if case.state else fixed_shapes(case))])


def prepare(pack: Path, case: Case, bound: float | None, *flags: str) -> list[Contender]:
    flags = (*flags, f"--cache={tempfile.mkdtemp(dir=case.work)}/pipelines")
    check(pack, case, bound, *flags)  # which saves the cache

    def measure(runs: int) -> Timing:
        reply = bench(pack, case, runs, "--warm-up=1", *flags)
        return Timing.of(reply, reply["variant"])

    return [measure]
