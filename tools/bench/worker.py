"""The part that the peers' worker processes share."""

import ctypes
import json
import shutil
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

Request = dict[str, Any]


def load_vulkan() -> None:
    """The peers open the loader by name, and must get the one that vkpack uses."""
    for prefix in Path(shutil.which("vkpack") or "").parent.parent, Path(sys.prefix):
        if (loader := prefix / "lib" / "libvulkan.so.1").exists():
            ctypes.CDLL(str(loader))
            return


def time_calls(
    request: Request,
    started: float,
    infer: Callable[[], object],
    answer: Callable[[], Iterable[Any]],
) -> dict[str, float]:
    """Time a first call and the request's runs, then save the answer that the last one left.

    `started` is the perf_counter at which loading began.
    """
    load_ms = (time.perf_counter() - started) * 1e3
    times, processor_times = [], []
    for _ in range(1 + request["runs"]):
        start, processor_start = time.perf_counter(), time.process_time()
        infer()
        times.append((time.perf_counter() - start) * 1e3)
        processor_times.append((time.process_time() - processor_start) * 1e3)
    for file, value in zip(request["outputs"], answer(), strict=True):
        np.save(file, value)
    return {
        "load_ms": load_ms,
        "first_run_ms": times[0],
        "min_ms": min(times[1:]),
        "median_ms": statistics.median(times[1:]),
        "processor_ms": min(processor_times),
    }


def serve(
    describe: Callable[[], Mapping[str, Any]], work: Callable[[Request], Mapping[str, Any]]
) -> None:
    """Answer the request on the command line. An empty one asks for the version and devices."""
    request = json.loads(sys.argv[1])
    print(json.dumps(work(request) if request else describe()), flush=True)
