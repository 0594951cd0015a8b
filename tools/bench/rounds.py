"""Time the engines in turn, so that a noisy spell hits them all alike."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace

from tools.bench.engine import Contender, EngineError, Timing

# An engine's best timing on a model, or why it has none.
Outcome = Timing | str


def race(engines: Mapping[str, Sequence[Contender]], rounds: int, runs: int) -> dict[str, Outcome]:
    """Each engine's fastest contender. One that fails in any round has no time at all."""
    timings: dict[tuple[str, Contender], list[Timing]] = {
        (name, contender): [] for name, contenders in engines.items() for contender in contenders
    }
    outcomes: dict[str, Outcome] = {}
    for _ in range(rounds):
        for name, contender in list(timings):
            try:
                timings[name, contender].append(contender(runs))
            except EngineError as problem:
                del timings[name, contender]
                outcomes[name] = str(problem)
    for (name, _contender), series in timings.items():
        best = min(series, key=lambda timing: timing.min_ms)
        rival = outcomes.get(name)
        if not isinstance(rival, Timing) or best.min_ms < rival.min_ms:
            outcomes[name] = replace(best, median_ms=statistics.median(t.median_ms for t in series))
    return outcomes
