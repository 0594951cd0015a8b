"""The results, and their Markdown."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean

from tools.bench.engine import Timing
from tools.bench.rounds import Outcome

OURS, YARDSTICK, PYTORCH = "vkmlc", "ONNX Runtime", "PyTorch"
VULKAN_PEERS = ("ncnn", "IREE")
CANNOT_RUN = "cannot run"


@dataclass
class Report:
    facts: dict[str, str] = field(default_factory=dict)
    models: dict[str, dict[str, Outcome]] = field(default_factory=dict)

    @property
    def engines(self) -> list[str]:
        names = dict.fromkeys(name for outcomes in self.models.values() for name in outcomes)
        return sorted(names, key=lambda name: (not name.startswith(OURS), name == YARDSTICK))

    @property
    def has_our_failures(self) -> bool:
        entries = (entry for outcomes in self.models.values() for entry in outcomes.items())
        return any(name.startswith(OURS) and isinstance(outcome, str) for name, outcome in entries)

    def ratios(self, rivals: Sequence[str]) -> dict[str, float]:
        """The fastest rival's time over ours, for each model that has both."""
        ratios = {}
        for model, outcomes in self.models.items():
            times = [t.min_ms for name in rivals if isinstance(t := outcomes.get(name), Timing)]
            if times and isinstance(ours := outcomes.get(OURS), Timing):
                ratios[model] = min(times) / ours.min_ms
        return ratios


def table(rows: Iterable[Sequence[str]]) -> list[str]:
    return [f"| {' | '.join(row)} |" for row in rows]


def section(header: Sequence[str], rows: Sequence[Sequence[str]], rule: str = "---:") -> list[str]:
    return [*table([header, ["---", *[rule] * (len(header) - 1)], *rows]), ""]


def milliseconds(ms: float) -> str:
    return f"{ms:,.{2 if ms < 10 else 1 if ms < 1000 else 0}f}"


def cells(report: Report, text: Callable[[Timing], str], engines: list[str]) -> list[list[str]]:
    def cell(outcome: Outcome | None) -> str:
        return text(outcome) if isinstance(outcome, Timing) else CANNOT_RUN if outcome else ""

    models = report.models.items()
    return [[model, *(cell(outcomes.get(name)) for name in engines)] for model, outcomes in models]


def times_section(report: Report) -> list[str]:
    header = ["Fastest call, ms", *report.engines]
    rows = cells(report, lambda timing: milliseconds(timing.min_ms), report.engines)
    means = ["Geometric mean", *[""] * len(report.engines)]
    for title, rivals in ("Best Vulkan peer", VULKAN_PEERS), (PYTORCH, (PYTORCH,)):
        if ratios := report.ratios(rivals):
            header.append(f"{title} / {OURS}")
            for row in rows:
                row.append(f"{ratios[row[0]]:.2f}" if row[0] in ratios else "")
            means.append(f"**{geometric_mean(ratios.values()):.2f}**")
    return section(header, [*rows, means] if any(means[1:]) else rows)


def means_by_peer(report: Report) -> list[str]:
    """A model that only a slow peer can run lifts the table's mean, and not the other peer's."""
    return [
        f"- {name} / {OURS}: {geometric_mean(ratios.values()):.2f} by geometric mean, "
        f"over {len(ratios)} of {len(report.models)} models"
        for name in VULKAN_PEERS
        if (ratios := report.ratios([name]))
    ]


def markdown(report: Report) -> str:
    engines = report.engines
    tuned = [name for name in engines if name in (OURS, PYTORCH, *VULKAN_PEERS)]
    loads = cells(report, lambda timing: f"{timing.load_ms:,.0f}", engines)
    peaks = cells(report, lambda timing: f"{timing.peak_bytes / 1e6:,.0f}", engines)
    lines = [
        *times_section(report),
        *section(["Load, ms", *engines], loads),
        *section(["Peak resident memory, MB", *engines], peaks),
        *section(["Settings", *tuned], cells(report, lambda t: t.settings, tuned), "---"),
        *means_by_peer(report),
        *(f"- {name}: {value}" for name, value in report.facts.items()),
        *(
            f"- {name} {CANNOT_RUN} {model}: {outcome}"
            for model, outcomes in report.models.items()
            for name, outcome in outcomes.items()
            if isinstance(outcome, str)
        ),
    ]
    return "\n".join(lines)
