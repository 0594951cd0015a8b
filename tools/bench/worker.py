"""The part that the peers' worker processes share."""

import statistics
import time
from collections.abc import Callable

WARM_UP_CALLS = 2


def time_calls(infer: Callable[[], object], runs: int) -> dict[str, float]:
    times = []
    for _ in range(WARM_UP_CALLS + runs):
        start = time.perf_counter()
        infer()
        times.append((time.perf_counter() - start) * 1e3)
    del times[:WARM_UP_CALLS]
    return {"min_ms": min(times), "median_ms": statistics.median(times)}
