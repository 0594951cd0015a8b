"""What the benchmark asks of an engine, and the plumbing that engines share."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
# lavapipe takes minutes to compile ncnn's cooperative-matrix shaders for a large model.
TIMEOUT_S = 1800


class EngineError(Exception):
    """An engine gave no answer, or a wrong one."""


@dataclass(frozen=True)
class Timing:
    """Whole calls, transfers included, by one process."""

    device: str
    settings: str
    min_ms: float
    median_ms: float


# An engine at fixed settings, ready to time the given number of calls. It has checked its answer.
Contender = Callable[[int], Timing]


def call(*command: str | Path, cwd: Path = ROOT, env: Mapping[str, str] | None = None) -> str:
    name = Path(command[0]).name
    try:
        done = subprocess.run(
            command, cwd=cwd, env={**os.environ, **(env or {})}, capture_output=True,
            errors="replace", timeout=TIMEOUT_S, check=False,
        )  # fmt: skip
    except (OSError, subprocess.TimeoutExpired) as problem:
        raise EngineError(str(problem)) from None
    if done.returncode < 0:
        raise EngineError(f"{name} died of signal {-done.returncode}")
    if done.returncode > 0:
        lines = done.stderr.strip().splitlines() or [f"{name} exited with {done.returncode}"]
        raise EngineError(next((line for line in lines if "error:" in line), lines[-1]))
    return done.stdout


def call_worker(module: str, request: Mapping[str, Any], packages: Path | None = None) -> Any:
    """Run a peer in a process of its own, so that its crashes and idle threads stay there."""
    env = {"PYTHONPATH": str(packages)} if packages else {}
    text = json.dumps(request, default=str)
    reply = call(sys.executable, "-m", f"tools.bench.{module}", text, env=env)
    return json.loads(reply.splitlines()[-1])
