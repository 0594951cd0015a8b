"""What the peers on a device have in common: they enter their fastest settings that are right."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from tools.bench.cache import Cache
from tools.bench.case import Case
from tools.bench.device import Device
from tools.bench.engine import Contender, EngineError, Timing, call_worker
from tools.bench.search import search

# Looser than ours, so that rounding alone does not cost a peer its fastest settings.
FP32_BOUND = 1e-3
FP16_BOUND = 3e-2
# No option has been seen to gain this much, so a peer that starts so far behind cannot be the best.
HOPELESS = 5


class HasPrecision(Protocol):
    @property
    def fp16(self) -> bool: ...


Settings = TypeVar("Settings", bound=HasPrecision)


@dataclass(frozen=True)
class Terms:
    device: Device
    packages: Path | None  # None takes what this Python has
    limit_s: float  # for each conversion, and for each process that times calls
    search_again: bool


@dataclass(frozen=True)
class Entry:
    contenders: list[Contender]
    trial_ms: float


class Peer(ABC, Generic[Settings]):
    name: str
    worker: str

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.found = self.ask({})
        self.version: str = self.found["version"]
        self.device = self.choose_device(self.found["devices"])
        self.on_lavapipe = self.device.startswith("llvmpipe")

    def choose_device(self, names: list[str]) -> str:
        if (name := self.terms.device.name) not in names:
            raise EngineError(f"it does not find {name}")
        return name

    def environment(self) -> dict[str, str]:
        """Variables for the worker."""
        return {}

    @abstractmethod
    def starts(self, case: Case) -> Sequence[Settings]: ...

    @abstractmethod
    def changes(self, case: Case) -> Sequence[Callable[[Settings], Settings]]: ...

    @abstractmethod
    def details(self, case: Case, folder: Path, settings: Settings) -> dict[str, Any]:
        """Convert the model into `folder`, unless it is there, and say what the worker needs."""

    def tidy(self, folder: Path, finalists: Sequence[Settings]) -> None:
        """Remove what only the other settings need."""
        return

    def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        terms = self.terms
        return call_worker(self.worker, request, terms.packages, terms.limit_s, self.environment())

    def run(self, case: Case, folder: Path, settings: Settings, runs: int) -> dict[str, Any]:
        details = self.details(case, folder, settings)
        reply = self.ask({**case.request(runs), "device": self.device, **details})
        case.check(FP16_BOUND if settings.fp16 else FP32_BOUND)
        if reply["device"] != self.device:
            raise EngineError(f"it ran on {reply['device']}")
        return reply

    def prepare(self, case: Case, rival_ms: float = inf) -> Entry:
        """`rival_ms` is another peer's best trial."""
        cache = Cache(case, self.name, self.version, self.device, fresh=self.terms.search_again)
        trials: dict[Settings, float | str] = {}

        def try_out(settings: Settings) -> float:
            # The choice is kept, so other jobs must not sway it. They add no processor time.
            reply = self.run(case, cache.folder, settings, 1 if self.on_lavapipe else 20)
            return float(reply["processor_ms" if self.on_lavapipe else "min_ms"])

        def time_ms(settings: Settings) -> float:
            trials[settings] = result = cache.trial(repr(settings), partial(try_out, settings))
            text = result if isinstance(result, str) else f"{result:.1f} ms"
            print(f"  {self.name}, {settings}: {text}", file=sys.stderr)
            return inf if isinstance(result, str) else result

        def measure(settings: Settings, runs: int) -> Timing:
            reply = self.run(case, cache.folder, settings, runs)
            return Timing.of(reply, f"{settings}{cut_short}")

        finalists = search(self.starts(case), self.changes(case), time_ms, HOPELESS * rival_ms)
        self.tidy(cache.folder, finalists)
        if not finalists:
            raise EngineError(str(next(iter(trials.values()))))
        best_ms = float(trials[finalists[0]])
        cut_short = "; search cut short" if best_ms > HOPELESS * rival_ms else ""
        return Entry([partial(measure, settings) for settings in finalists], best_ms)
