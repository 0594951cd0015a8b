"""The results, as Markdown and as JSON."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from statistics import geometric_mean
from typing import Any

from tools.bench.engine import Timing
from tools.bench.rounds import Outcome

OURS, YARDSTICK, PYTORCH, WEBGPU = "vkmlc", "ONNX Runtime", "PyTorch", "ORT WebGPU"
VULKAN_PEERS = ("ncnn", "IREE", WEBGPU)
BEST = "Best Vulkan peer"
CANNOT_RUN = "cannot run"
PARTLY_ON_CPU = "†"


def ours(variant: str) -> str:
    """The name of our engine with one variant. A failure before any is chosen goes under OURS."""
    return f"{OURS} ({variant})"


@dataclass
class Report:
    facts: dict[str, str] = field(default_factory=dict)
    models: dict[str, dict[str, Outcome]] = field(default_factory=dict)

    @property
    def engines(self) -> list[str]:
        names = dict.fromkeys(name for outcomes in self.models.values() for name in outcomes)
        return sorted(names, key=lambda name: (not name.startswith(OURS), name == YARDSTICK))

    @property
    def our_engines(self) -> list[str]:
        return [name for name in self.engines if name.startswith(OURS)]

    @property
    def has_our_failures(self) -> bool:
        entries = (entry for outcomes in self.models.values() for entry in outcomes.items())
        return any(name.startswith(OURS) and isinstance(outcome, str) for name, outcome in entries)

    def ratios(self, rival: str, engine: str) -> dict[str, float]:
        """The time of a peer, or of BEST, over that of our engine, for each model that has both."""
        rivals = VULKAN_PEERS if rival == BEST else (rival,)
        ratios = {}
        for model, outcomes in self.models.items():
            times = [t.min_ms for name in rivals if isinstance(t := outcomes.get(name), Timing)]
            if times and isinstance(own := outcomes.get(engine), Timing):
                ratios[model] = min(times) / own.min_ms
        return ratios

    def leads(self, *rivals: str) -> dict[str, dict[str, float]]:
        """The ratios of each rival to each of our engines, by their title."""
        return {
            f"{rival} / {engine}": ratios
            for rival in rivals
            for engine in self.our_engines
            if (ratios := self.ratios(rival, engine))
        }


def as_json(report: Report) -> dict[str, Any]:
    leads = report.leads(BEST, *VULKAN_PEERS, PYTORCH)
    means = {title: geometric_mean(ratios.values()) for title, ratios in leads.items()}
    return {**asdict(report), "ratios": leads, "geometric_means": means}


def table(rows: Iterable[Sequence[str]]) -> list[str]:
    return [f"| {' | '.join(row)} |" for row in rows]


def section(header: Sequence[str], rows: Sequence[Sequence[str]], rule: str = "---:") -> list[str]:
    return [*table([header, ["---", *[rule] * (len(header) - 1)], *rows]), ""]


def milliseconds(ms: float) -> str:
    return f"{ms:,.{2 if ms < 10 else 1 if ms < 1000 else 0}f}"


def mark(timing: Timing) -> str:
    return f" {PARTLY_ON_CPU}" if timing.on_cpu else ""


def cells(report: Report, text: Callable[[Timing], str], engines: list[str]) -> list[list[str]]:
    def cell(outcome: Outcome | None) -> str:
        return text(outcome) if isinstance(outcome, Timing) else CANNOT_RUN if outcome else ""

    models = report.models.items()
    return [[model, *(cell(outcomes.get(name)) for name in engines)] for model, outcomes in models]


def times_section(report: Report) -> list[str]:
    header = ["Fastest call, ms", *report.engines]
    rows = cells(report, lambda timing: milliseconds(timing.min_ms) + mark(timing), report.engines)
    means = ["Geometric mean", *[""] * len(report.engines)]
    for title, ratios in report.leads(BEST, PYTORCH).items():
        header.append(title)
        for row in rows:
            row.append(f"{ratios[row[0]]:.2f}" if row[0] in ratios else "")
        means.append(f"**{geometric_mean(ratios.values()):.2f}**")
    return section(header, [*rows, means] if any(means[1:]) else rows)


def means_by_peer(report: Report) -> list[str]:
    """A model that only a slow peer can run lifts the table's mean, and not the other peers'."""
    return [
        f"- {title}: {geometric_mean(ratios.values()):.2f} by geometric mean, "
        f"over {len(ratios)} of {len(report.models)} models"
        for title, ratios in report.leads(*VULKAN_PEERS).items()
    ]


def remarks(report: Report) -> Iterable[str]:
    for model, outcomes in report.models.items():
        for name, outcome in outcomes.items():
            if isinstance(outcome, str):
                yield f"- {name} {CANNOT_RUN} {model}: {outcome}"
            elif outcome.on_cpu:
                operators = ", ".join(outcome.on_cpu)
                yield f"- {PARTLY_ON_CPU} {name} runs part of {model} on the CPU: {operators}"


def markdown(report: Report) -> str:
    engines = report.engines
    tuned = [name for name in engines if name in (PYTORCH, *VULKAN_PEERS)]
    settings = cells(report, lambda timing: timing.settings, tuned)
    loads = cells(report, lambda timing: f"{timing.load_ms:,.0f}", engines)
    peaks = cells(report, lambda timing: f"{timing.peak_bytes / 1e6:,.0f}", engines)
    lines = [
        *times_section(report),
        *section(["Load, ms", *engines], loads),
        *section(["Peak resident memory, MB", *engines], peaks),
        *(section(["Settings", *tuned], settings, "---") if tuned else []),
        *means_by_peer(report),
        *(f"- {name}: {value}" for name, value in report.facts.items()),
        *remarks(report),
    ]
    return "\n".join(lines)
