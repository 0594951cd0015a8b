"""Run every engine that the machine has on each model."""

import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any, TypeVar

from tools.bench import decoding, onnxruntime_engine, product, vkmlc_engine
from tools.bench.case import Case, load_case
from tools.bench.device import Device, describe_driver
from tools.bench.engine import Contender, EngineError
from tools.bench.iree_engine import Iree
from tools.bench.ncnn_engine import Ncnn
from tools.bench.peer import Peer, Terms
from tools.bench.report import OURS, YARDSTICK, Report, ours
from tools.bench.rounds import Outcome, race
from tools.bench.torch_engine import Torch
from tools.bench.webgpu_engine import WebGpu

Result = TypeVar("Result")

PEERS: dict[str, type[Peer[Any]]] = {"ncnn": Ncnn, "iree": Iree, "webgpu": WebGpu, "pytorch": Torch}
# The names that --peers takes.
RIVALS = (*PEERS, "onnxruntime")
# The variant of the default pack that a desktop GPU runs.
GPU_VARIANT = "desktop"


@dataclass(frozen=True)
class Plan:
    flags: Sequence[str]  # for vkmlc
    bound: float | None  # on its error, if not the zoo's
    variants: Sequence[str]  # to time beside the one that the runtime chooses
    rounds: int
    runs: int | None


def default_variants(device: Device, flags: Sequence[str], report: Report) -> list[str]:
    """A CPU driver picks kernels that no GPU runs, so a GPU's are timed beside them."""
    if not device.is_cpu:
        return []
    with tempfile.TemporaryDirectory() as work:
        case = product.make_case(Path(work))
        reason = vkmlc_engine.refusal(vkmlc_engine.compile_for(case, flags), case, GPU_VARIANT)
    if reason:
        report.facts[ours(GPU_VARIANT)] = f"skipped: {reason}"
    return [] if reason else [GPU_VARIANT]


class Comparison:
    def __init__(self, plan: Plan, terms: Terms, rivals: Sequence[str], report: Report) -> None:
        self.plan, self.report = plan, report
        self.peers: list[Peer[Any]] = []
        self.has_yardstick = False
        report.facts |= {
            "Vulkan device": terms.device.name,
            "Driver": describe_driver(terms.device),
        }
        for key in (key for key in RIVALS if key in rivals):
            name = PEERS[key].name if key in PEERS else YARDSTICK
            try:
                if key in PEERS:
                    self.peers.append(peer := PEERS[key](terms))
                    report.facts[name] = f"{peer.version}, on {peer.device}"
                else:
                    report.facts[name] = f"{onnxruntime_engine.version()}, on the CPU"
                    self.has_yardstick = True
            except EngineError as problem:
                report.facts[name] = f"skipped: {problem}"

    def add_product(self) -> None:
        with tempfile.TemporaryDirectory() as work:
            case = product.make_case(Path(work))
            rates = self.on_each_variant(case, product.measure)
        self.report.facts |= {f"{product.NAME}, {name}": rate for name, rate in rates.items()}

    def add_model(self, folder: Path) -> None:
        print(folder.name, file=sys.stderr)
        load = decoding.load_step if folder.name == decoding.DECODER else load_case
        with tempfile.TemporaryDirectory() as work:
            case = load(folder, Path(work))
            entered = self.on_each_variant(case, vkmlc_engine.prepare) | self.enter_rivals(case)
            ready = {name: each for name, each in entered.items() if not isinstance(each, str)}
            raced = race(ready, self.plan.rounds, self.plan.runs)
        outcomes: dict[str, Outcome] = {
            name: each if isinstance(each, str) else raced[name] for name, each in entered.items()
        }
        self.report.models[folder.name] = outcomes

    def on_each_variant(
        self, case: Case, use: Callable[[Path, Case, float | None, str], Result]
    ) -> dict[str, Result | str]:
        """What `use` makes of the case's pack, or why it failed, by our engines' names."""
        try:
            pack = vkmlc_engine.compile_for(case, self.plan.flags)
            variants = vkmlc_engine.variants_to_time(pack, case, self.plan.variants)
        except EngineError as problem:
            return {OURS: str(problem)}
        results: dict[str, Result | str] = {}
        for variant in variants:
            try:
                results[ours(variant)] = use(pack, case, self.plan.bound, variant)
            except EngineError as problem:
                results[ours(variant)] = str(problem)
        return results

    def enter_rivals(self, case: Case) -> dict[str, list[Contender] | str]:
        entered: dict[str, list[Contender] | str] = {}
        best_ms = inf
        for peer in self.peers:
            try:
                entry = peer.prepare(case, best_ms)
            except EngineError as problem:
                entered[peer.name] = str(problem)
            else:
                entered[peer.name], best_ms = entry.contenders, min(best_ms, entry.trial_ms)
        if self.has_yardstick:
            entered[YARDSTICK] = onnxruntime_engine.prepare(case)
        return entered
