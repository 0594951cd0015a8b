"""Run every engine that the machine has on each model."""

import re
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any

from tools.bench import decoding, onnxruntime_engine, product, vkmlc_engine
from tools.bench.case import Case, load_case
from tools.bench.engine import Contender, EngineError, call
from tools.bench.iree_engine import Iree
from tools.bench.ncnn_engine import Ncnn
from tools.bench.peer import Peer, Terms
from tools.bench.report import OURS, YARDSTICK, Report
from tools.bench.rounds import Outcome, race
from tools.bench.torch_engine import Torch

PEERS: dict[str, type[Peer[Any]]] = {"ncnn": Ncnn, "iree": Iree, "pytorch": Torch}
# The names that --peers takes.
RIVALS = (*PEERS, "onnxruntime")


@dataclass(frozen=True)
class Plan:
    flags: Sequence[str]  # for vkmlc
    bound: float | None  # on its error, if not the zoo's
    variants: Sequence[str]  # to time beside the one that the runtime chooses
    rounds: int
    runs: int | None


def chosen_device(work: Path) -> str:
    """The name of the device that vkpack uses."""
    case = product.make_case(work)
    return str(vkmlc_engine.bench(vkmlc_engine.compile_for(case, []), case, 1)["device"])


def describe_device(device: str) -> str:
    described = re.search(rf"{re.escape(device)}.*\n\s*(.*)", call("vkpack", "devices"))
    return described[1] if described else "unknown"


class Comparison:
    def __init__(self, plan: Plan, terms: Terms, rivals: Sequence[str], report: Report) -> None:
        self.plan, self.report = plan, report
        self.peers: list[Peer[Any]] = []
        self.has_yardstick = False
        report.facts |= {"Vulkan device": terms.device, "Driver": describe_device(terms.device)}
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
            try:
                rate = product.measure(Path(work), self.plan.flags, self.plan.bound)
            except EngineError as problem:
                rate = f"failed: {problem}"
        self.report.facts[product.NAME] = rate

    def add_model(self, folder: Path) -> None:
        print(folder.name, file=sys.stderr)
        load = decoding.load_step if folder.name == decoding.DECODER else load_case
        with tempfile.TemporaryDirectory() as work:
            case = load(folder, Path(work))
            entered = self.enter_ours(case) | self.enter_rivals(case)
            ready = {name: each for name, each in entered.items() if not isinstance(each, str)}
            raced = race(ready, self.plan.rounds, self.plan.runs)
        outcomes: dict[str, Outcome] = {
            name: each if isinstance(each, str) else raced[name] for name, each in entered.items()
        }
        self.report.models[folder.name] = outcomes

    def enter_ours(self, case: Case) -> dict[str, list[Contender] | str]:
        try:
            pack = vkmlc_engine.compile_for(case, self.plan.flags)
        except EngineError as problem:
            return {OURS: str(problem)}
        forced = [name for name in vkmlc_engine.variants_of(pack) if name in self.plan.variants]
        choices = {OURS: [], **{f"{OURS}, {name}": [f"--variant={name}"] for name in forced}}
        entered: dict[str, list[Contender] | str] = {}
        for name, flags in choices.items():
            try:
                entered[name] = vkmlc_engine.prepare(pack, case, self.plan.bound, *flags)
            except EngineError as problem:
                entered[name] = str(problem)
        return entered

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
