"""Time the engines in turn, so that a noisy spell hits them all alike."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tools.bench.engine import Contender, EngineError, Timing

# An engine's best timing on a model, or why it has none.
Outcome = Timing | str

TURN_MS = 1000
MIN_CALLS, MAX_CALLS = 2, 200
HEATS = 2  # the rounds after which only an engine's fastest contender goes on
ROUND_S = 8  # an engine's share of the time, which one that is slow uses up in fewer rounds


def calls_in_turn(call_ms: float) -> int:
    return max(min(round(TURN_MS / call_ms), MAX_CALLS), MIN_CALLS)


@dataclass
class Runner:
    contender: Contender
    timings: list[Timing] = field(default_factory=list)

    @property
    def min_ms(self) -> float:
        return min(timing.min_ms for timing in self.timings)

    def take_turn(self, runs: int | None) -> None:
        fitting = calls_in_turn(self.min_ms) if self.timings else MIN_CALLS
        self.timings.append(self.contender(runs or fitting))

    def summary(self) -> Timing:
        return replace(
            self.timings[0],
            min_ms=self.min_ms,
            median_ms=statistics.median(timing.median_ms for timing in self.timings),
            load_ms=min(timing.load_ms for timing in self.timings),
            peak_bytes=min(timing.peak_bytes for timing in self.timings),
        )


def race(
    engines: Mapping[str, Sequence[Contender]],
    rounds: int,
    runs: int | None,
    clock: Callable[[], float] = time.monotonic,
) -> dict[str, Outcome]:
    """Each engine's fastest contender. One that fails in any round has no time at all.

    Without `runs`, a turn has as many calls as fit in TURN_MS.
    """
    teams = {name: list(map(Runner, contenders)) for name, contenders in engines.items()}
    spent = dict.fromkeys(engines, 0.0)
    outcomes: dict[str, Outcome] = {}
    for done in range(rounds):
        for name, team in teams.items():
            if done and spent[name] > ROUND_S * rounds:
                continue
            start = clock()
            for runner in team[:] if done < HEATS else sorted(team, key=lambda r: r.min_ms)[:1]:
                try:
                    runner.take_turn(runs)
                except EngineError as problem:
                    team.remove(runner)
                    outcomes[name] = str(problem)
            spent[name] += clock() - start
    for name, team in teams.items():
        if team:
            outcomes[name] = min(team, key=lambda runner: runner.min_ms).summary()
    return outcomes
