"""Measure what symbolic sizes cost: in a run, in binding a shape, in memory and in decoding."""

import statistics
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tools.bench import onnxruntime_engine, vkmlc_engine
from tools.bench.case import Array, Case, load_case
from tools.bench.decoding import DECODER, STATE_FLAG, decoder_feed
from tools.bench.sizes_report import FIXED, STATIC, SYMBOLIC, Figures, SizesReport

ENCODER, STATIC_ENCODER = "minilm_dynamic", "minilm"
MODELS = [ENCODER, STATIC_ENCODER, DECODER]
PROMPT_LENGTHS = (256, 512, 1024, 2048, 2560)
PAST_LENGTHS = (16, 256, 2048)


def take_turns(turns: Mapping[Any, Callable[[], Any]], rounds: int) -> dict[Any, list[Any]]:
    """Each one's results. They alternate, so that a noisy spell hits them all alike."""
    results = [{key: turn() for key, turn in turns.items()} for _ in range(rounds)]
    return {key: [result[key] for result in results] for key in turns}


def summarise(replies: Sequence[Mapping[str, Any]]) -> Figures:
    """Join what `vkpack bench --json` said in each round."""
    return Figures(
        min_ms=min(reply["min_ms"] for reply in replies),
        bind_ms=statistics.median(reply["bind_ms"] for reply in replies),
        host_copied_bytes=max(reply["host_copied_bytes"] for reply in replies),
        device_copied_bytes=max(reply["device_copied_bytes"] for reply in replies),
    )


@dataclass(frozen=True)
class Study:
    """Every pack's answer is checked at every size that is measured."""

    zoo: Path
    work: Path
    flags: Sequence[str]
    bound: float | None

    def run(self, rounds: int, runs: int, facts: dict[str, str]) -> SizesReport:
        encoders = self.encoders()
        steps = {past: self.decoder_case(past, 1) for past in PAST_LENGTHS}
        decoder = self.compile(steps[PAST_LENGTHS[0]], STATE_FLAG)
        turns: dict[Any, Callable[[], Any]] = {}
        for name, (pack, case) in encoders.items():
            turns[name] = self.enter(pack, case, runs)
        for past, case in steps.items():
            turns[past] = self.enter(decoder, case, runs)
            turns[past, "yardstick"] = partial(onnxruntime_engine.prepare(case)[0], runs)
        print("timing", file=sys.stderr)
        results = take_turns(turns, rounds)
        first = results[SYMBOLIC][0]
        return SizesReport(
            facts | {"Vulkan device": first["device"]},
            variant=first["variant"],
            encoders={name: summarise(results[name]) for name in encoders},
            steps={past: summarise(results[past]) for past in steps},
            yardstick_step_ms={p: min(t.min_ms for t in results[p, "yardstick"]) for p in steps},
            arena_bytes={length: self.arena_bytes(decoder, length) for length in PROMPT_LENGTHS},
        )

    def encoders(self) -> dict[str, tuple[Path, Case]]:
        """Three packs of one architecture, and the same inputs for each."""
        static = self.case(STATIC_ENCODER)
        feed = {name: np.load(file) for name, file in static.inputs.items()}
        symbolic, fixed = self.case(ENCODER, feed), self.case(ENCODER, feed)
        return {
            SYMBOLIC: (self.compile(symbolic), symbolic),
            FIXED: (self.compile(fixed, *vkmlc_engine.fixed_shapes(fixed)), fixed),
            STATIC: (self.compile(static), static),
        }

    def arena_bytes(self, decoder: Path, length: int) -> int:
        print(f"a prompt of {length} tokens", file=sys.stderr)
        turn = self.enter(decoder, self.decoder_case(0, length), 1, "--warm-up=0")
        return int(turn()["arena_bytes"])

    def case(self, model: str, feed: Mapping[str, Array] | None = None) -> Case:
        return load_case(self.zoo / model, Path(tempfile.mkdtemp(dir=self.work)), feed)

    def decoder_case(self, past: int, length: int) -> Case:
        return self.case(DECODER, decoder_feed(self.zoo / DECODER, past, length))

    def compile(self, case: Case, *flags: str) -> Path:
        print(f"compiling {case.name}", file=sys.stderr)
        return vkmlc_engine.compile_pack(case, [*self.flags, *flags])

    def enter(self, pack: Path, case: Case, runs: int, *flags: str) -> Callable[[], Any]:
        vkmlc_engine.check(pack, case, self.bound)
        return partial(vkmlc_engine.bench, pack, case, runs, *flags)
