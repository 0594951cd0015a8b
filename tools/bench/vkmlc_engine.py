"""Our side: compile with vkmlc, check with `vkpack run`, time with `vkpack bench`."""

import json
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tools.bench.case import Case
from tools.bench.decoding import STATE_FLAG
from tools.bench.engine import Contender, EngineError, Timing, call, call_measured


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


def variants_to_time(pack: Path, case: Case, others: Sequence[str]) -> list[str]:
    """The variant that the runtime picks, then those of `others` that the pack has."""
    picked = bench(pack, case, 1, "--warm-up=0")["variant"]
    return list(dict.fromkeys([picked, *(name for name in variants_of(pack) if name in others)]))


def refusal(pack: Path, case: Case, variant: str) -> str | None:
    """Why the runtime will not load the variant. A crash is no refusal."""
    try:
        bench(pack, case, 1, "--warm-up=0", f"--variant={variant}")
    except EngineError as problem:
        if problem.status == 1 and "variant" in str(problem):
            return str(problem)
    return None


def prepare(pack: Path, case: Case, bound: float | None, variant: str) -> list[Contender]:
    flags = f"--variant={variant}", f"--cache={tempfile.mkdtemp(dir=case.work)}/pipelines"
    check(pack, case, bound, *flags)  # which saves the cache

    def measure(runs: int) -> Timing:
        reply = bench(pack, case, runs, "--warm-up=1", *flags)
        return Timing.of(reply, reply["variant"])

    return [measure]
