"""What the benchmark asks of an engine, and the plumbing that engines share."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
TIMEOUT_S = 1800
MAX_CAUSE_LENGTH = 200


class EngineError(Exception):
    """An engine gave no answer, or a wrong one."""

    def __init__(self, cause: str, log: str = "", status: int | None = None) -> None:
        super().__init__(cause)
        self.log, self.status = log, status


@dataclass(frozen=True)
class Timing:
    """Whole calls, transfers included, by one process."""

    device: str
    settings: str
    min_ms: float
    median_ms: float
    load_ms: float
    peak_bytes: int
    on_cpu: tuple[str, ...] = ()  # the operators that a peer left to its code for the CPU

    @staticmethod
    def of(reply: Mapping[str, Any], settings: str) -> "Timing":
        """From the fields of `vkpack bench --json`, which the workers give too."""
        # Drivers and engines put off work until the first call. That is loading too.
        load_ms = reply["load_ms"] + max(reply["first_run_ms"] - reply["median_ms"], 0)
        times = reply["min_ms"], reply["median_ms"], load_ms
        on_cpu = tuple(reply.get("on_cpu", ()))
        return Timing(reply["device"], settings, *times, reply["peak_bytes"], on_cpu)


# An engine at fixed settings, ready to time the given number of calls. It has checked its answer.
Contender = Callable[[int], Timing]


def cause_in(log: str) -> str:
    lines = re.sub(r"\x1b\[[\d;]*m", "", log).strip().splitlines()
    errors = (line for line in lines if "error:" in line or re.match(r"\w+Error: ", line))
    return next(errors, lines[-1])[:MAX_CAUSE_LENGTH]


def call_logged(
    *command: str | Path,
    cwd: Path = ROOT,
    env: Mapping[str, str] | None = None,
    limit_s: float = TIMEOUT_S,
) -> tuple[str, str]:
    """The command's standard output and standard error."""
    name = Path(command[0]).name
    try:
        process = subprocess.Popen(
            command, cwd=cwd, env={**os.environ, **(env or {})}, stdout=subprocess.PIPE,
            stderr=subprocess.PIPE, errors="replace", start_new_session=True,
        )  # fmt: skip
    except OSError as problem:
        raise EngineError(str(problem)) from None
    with process:
        try:
            output, log = process.communicate(timeout=limit_s)
        except subprocess.TimeoutExpired:
            raise EngineError(f"no answer in {limit_s:g} s") from None
        finally:
            if process.returncode is None:  # its children go too, or they would slow what follows
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    if (status := process.returncode) < 0:
        raise EngineError(f"{name} died of signal {-status}", log, status)
    if status > 0:
        raise EngineError(cause_in(log.strip() or f"{name} exited with {status}"), log, status)
    return output, log


def call(*command: str | Path, **options: Any) -> str:
    return call_logged(*command, **options)[0]


def call_measured(
    *command: str | Path, env: Mapping[str, str] | None = None, limit_s: float = TIMEOUT_S
) -> dict[str, Any]:
    """The JSON object that ends a command's output, with its `peak_bytes` and `log` added."""
    launcher = sys.executable, "-IS", Path(__file__).with_name("peak_memory.py")
    output, log = call_logged(*launcher, *command, env=env, limit_s=limit_s)
    *lines, peak = output.splitlines()
    start = max(i for i, line in enumerate(lines) if line.startswith("{"))
    reply, _ = json.JSONDecoder().raw_decode("".join(lines[start:]))
    return {**reply, "peak_bytes": int(peak), "log": log}


def call_worker(
    module: str,
    request: Mapping[str, Any],
    packages: Path | None = None,
    limit_s: float = TIMEOUT_S,
    env: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Run a peer in a process of its own, so that its crashes and idle threads stay there."""
    env = {**(env or {}), **({"PYTHONPATH": str(packages)} if packages else {})}
    command = sys.executable, "-m", f"tools.bench.{module}", json.dumps(request, default=str)
    return call_measured(*command, env=env, limit_s=limit_s)
