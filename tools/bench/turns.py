"""Times calls that take turns in one process, so that a slow spell falls on all of them."""

import timeit
from collections.abc import Callable, Mapping


def fastest_ms(runs: Mapping[str, Callable[[], object]], calls: int) -> dict[str, float]:
    fastest = dict.fromkeys(runs, float("inf"))
    for _ in range(calls):
        for name, run in runs.items():
            fastest[name] = min(fastest[name], 1000 * timeit.timeit(run, number=1))
    return fastest
