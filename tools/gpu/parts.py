"""The parts of a run, and the summary that each adds to as it ends."""

import json
import re
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tools.bench.comparison import RIVALS
from tools.bench.engine import ROOT, EngineError, call
from tools.bench.report import section
from tools.gpu import judge
from tools.gpu.judge import Verdict
from tools.gpu.suites import Suite
from tools.gpu.variants import Variants

RESULTS = (judge.PASSED, judge.SKIPPED, judge.REFUSED, judge.DIFFERS, *judge.FAULTS)


def tally(verdicts: dict[str, list[Verdict]]) -> list[str]:
    """A table of counts, then every case that did not pass, by reason."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    reasons = defaultdict(list)
    for name, each in verdicts.items():
        for verdict in each:
            counts[verdict.variant][verdict.result] += 1
            if verdict.result != judge.PASSED:
                reasons[verdict].append(name)
    rows = [[name, *(str(count[result]) for result in RESULTS)] for name, count in counts.items()]
    worst_first = sorted(reasons, key=lambda verdict: -RESULTS.index(verdict.result))
    return section(["Variant", *RESULTS], rows) + [
        f"- {v.result} on {v.variant}: {', '.join(reasons[v])}: {v.detail}" for v in worst_first
    ]


class Run:
    """Writes its files anew after each step, so that a run cut short leaves what it has."""

    def __init__(self, out: Path) -> None:
        self.out, self.has_faults = out, False
        self.lines: list[str] = []
        self.verdicts: dict[str, Any] = {}

    def say(self, *lines: str) -> None:
        self.lines += [*lines, ""]
        print(*lines, "", sep="\n", flush=True)
        (self.out / "summary.md").write_text("\n".join(self.lines))

    def check(
        self, title: str, suite: Suite, precision: str, variants: Variants, jobs: int
    ) -> set[str]:
        """Returns the kinds of result that were seen."""
        verdicts = {}
        with ThreadPoolExecutor(jobs) as pool:
            judged = pool.map(lambda x: judge.judge(x, precision, variants.unfit), suite.values())
            for name, each in zip(suite, judged, strict=True):
                verdicts[name] = each
                if len(verdicts) % 100 == 0:
                    print(f"{len(verdicts)} of {len(suite)}", file=sys.stderr)
        self.say(f"### {title}", "", *tally(verdicts))
        records = {name: list(map(asdict, each)) for name, each in verdicts.items()}
        self.verdicts[f"{title}, {precision}"] = records
        (self.out / "cases.json").write_text(json.dumps(self.verdicts, indent=1) + "\n")
        return {verdict.result for each in verdicts.values() for verdict in each}

    def export(self, zoo: Path, names: Sequence[str]) -> list[str]:
        """The models that are in `zoo`, or that this machine's PyTorch can export there."""
        present = []
        for name in names:
            try:
                if not (zoo / name / "data.json").exists():
                    print(f"exporting {name}", file=sys.stderr)
                    call(sys.executable, ROOT / "tools" / "zoo" / "export_zoo.py", zoo, name)
                present.append(name)
            except EngineError as problem:
                self.say(f"- skipped: {name} cannot be exported here: {problem}")
        return present

    def benchmark(self, precision: str, variants: Variants, arguments: Sequence[str]) -> None:
        stem = self.out / f"benchmark-{precision}"
        flags = f"--peers={','.join(RIVALS)}", f"--chart={stem}.svg", *arguments
        self.measure("Benchmark", stem, precision, variants, flags)

    def decoder(self, precision: str, variants: Variants, folder: Path | None) -> None:
        if folder:
            stem, flag = self.out / f"decoder-{precision}", f"--decoder={folder.resolve()}"
            self.measure("Decoder", stem, precision, variants, [flag])
        else:
            self.say("- skipped: the language model, since --decoder names no export")

    def measure(
        self, title: str, stem: Path, precision: str, variants: Variants, flags: Sequence[str]
    ) -> None:
        command = [
            sys.executable, "-m", "tools.bench", "--no-install", f"--precision={precision}",
            f"--json={stem}.json", *(f"--variant={name}" for name in variants.fit), *flags,
        ]  # fmt: skip
        done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=False)
        self.say(f"### {title}", "", done.stdout.strip() or "It failed: see standard error.")
        self.has_faults |= done.returncode != 0


def select(suite: Suite, pattern: re.Pattern[str]) -> Suite:
    return {name: make for name, make in suite.items() if pattern.search(name)}
