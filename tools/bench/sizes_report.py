"""The cost of symbolic sizes, beside its targets, as Markdown."""

from dataclasses import dataclass

from tools.bench.report import YARDSTICK, ours, section

SYMBOLIC, FIXED, STATIC = "minilm_dynamic", "minilm_dynamic with --shape", "minilm"
MAX_SLOWDOWN = 1.15
MAX_BIND_MS = 5
# Linear growth keeps the bytes per token level. This leaves room for alignment and packing.
MAX_GROWTH = 1.1


@dataclass(frozen=True)
class Figures:
    min_ms: float
    bind_ms: float
    host_copied_bytes: int
    device_copied_bytes: int


@dataclass(frozen=True)
class SizesReport:
    facts: dict[str, str]
    variant: str
    encoders: dict[str, Figures]
    steps: dict[int, Figures]  # by the length of the past
    yardstick_step_ms: dict[int, float]
    arena_bytes: dict[int, int]  # by the length of the prompt


def target_rows(report: SizesReport) -> list[list[str]]:
    def row(name: str, value: float, limit: float) -> list[str]:
        return [name, f"{value:.2f}", f"{limit:g}", "met" if value <= limit else "**missed**"]

    symbolic = report.encoders[SYMBOLIC]
    per_token = {length: size / length for length, size in report.arena_bytes.items()}
    shortest = min(per_token)
    return [
        *(
            row(
                f"{SYMBOLIC} / {name}", symbolic.min_ms / report.encoders[name].min_ms, MAX_SLOWDOWN
            )
            for name in (FIXED, STATIC)
        ),
        row(
            "Binding a new shape, ms, the slowest above",
            max(figures.bind_ms for figures in (symbolic, *report.steps.values())),
            MAX_BIND_MS,
        ),
        row(
            f"Arena per token, the most / that at {shortest}",
            max(per_token.values()) / per_token[shortest],
            MAX_GROWTH,
        ),
    ]


def markdown(report: SizesReport) -> str:
    our_ms = f"{ours(report.variant)}, ms"
    encoders = [
        [name, f"{figures.min_ms:.1f}", f"{figures.bind_ms:.2f}" if name == SYMBOLIC else ""]
        for name, figures in report.encoders.items()
    ]
    step_header = [
        "llama_tiny_kv: one token, after", our_ms, "Binding, ms", f"{YARDSTICK}, ms",
        "Bytes copied by the host", "By the device",
    ]  # fmt: skip
    steps = [
        [
            f"{past:,}",
            *(f"{ms:.2f}" for ms in (step.min_ms, step.bind_ms, report.yardstick_step_ms[past])),
            *(f"{size:,}" for size in (step.host_copied_bytes, step.device_copied_bytes)),
        ]
        for past, step in report.steps.items()
    ]
    arenas = [
        [f"{length:,}", f"{size:,}", f"{size / length:,.0f}"]
        for length, size in report.arena_bytes.items()
    ]
    lines = [
        *section(["At 1x128", our_ms, "Binding, ms"], encoders),
        *section(step_header, steps),
        *section(["llama_tiny_kv: a prompt of", "Arena, bytes", "Per token"], arenas),
        *section(["Target", "Measured", "Limit", ""], target_rows(report)),
        *(f"- {name}: {value}" for name, value in report.facts.items()),
        "- Binding: the median over the rounds. A real decoding step pays it on top of its call.",
    ]
    return "\n".join(lines)
