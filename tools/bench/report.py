"""The results as Markdown."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean

from tools.bench.engine import Timing
from tools.bench.rounds import Outcome

OURS, NCNN, YARDSTICK = "vkmlc", "ncnn", "ONNX Runtime"
# ncnn's best time over ONNX Runtime's, as once measured on lavapipe with two AVX-512 cores.
RECORDED_NCNN_RATIOS = {
    "resnet18": 18.6,
    "resnet50": 12.6,
    "mobilenet_v2": 18.2,
    "efficientnet_b0": 15.8,
}


@dataclass
class Report:
    facts: dict[str, str] = field(default_factory=dict)
    models: dict[str, dict[str, Outcome]] = field(default_factory=dict)


def estimate_ncnn(model: str, outcomes: Mapping[str, Outcome]) -> Outcome:
    """Stand in for an ncnn that cannot be run, where the recorded ratios apply."""
    ours, yardstick = outcomes.get(OURS), outcomes.get(YARDSTICK)
    ratio = RECORDED_NCNN_RATIOS.get(model)
    on_lavapipe = isinstance(ours, Timing) and ours.device.startswith("llvmpipe")
    if not (ratio and on_lavapipe and isinstance(yardstick, Timing)):
        return "no time is recorded for this model on this device"
    settings = f"**not run**: estimated as {ratio} times {YARDSTICK}"
    return Timing("none", settings, ratio * yardstick.min_ms, ratio * yardstick.median_ms)


def time_ratio(above: Outcome, below: Outcome) -> float | None:
    if isinstance(above, Timing) and isinstance(below, Timing):
        return above.min_ms / below.min_ms
    return None


def table(rows: Iterable[Sequence[str]]) -> list[str]:
    return [f"| {' | '.join(row)} |" for row in rows]


def markdown(report: Report) -> str:
    engines = (OURS, NCNN, YARDSTICK)
    pairs = ((NCNN, OURS), (OURS, YARDSTICK))
    header = ["Model", *(f"{name}, ms" for name in engines), *(f"{a} / {b}" for a, b in pairs)]
    rows = [[*header, "ncnn's best settings"], ["---", *["---:"] * (len(header) - 1), "---"]]
    ratios: dict[tuple[str, str], list[float]] = {pair: [] for pair in pairs}
    notes = [f"- {name}: {value}" for name, value in report.facts.items()]
    for model, outcomes in report.models.items():
        row = [model]
        for name in engines:
            outcome = outcomes[name]
            row.append(f"{outcome.min_ms:.1f}" if isinstance(outcome, Timing) else "cannot run")
            if not isinstance(outcome, Timing):
                notes.append(f"- {name} cannot run {model}: {outcome}")
        for above, below in pairs:
            if ratio := time_ratio(outcomes[above], outcomes[below]):
                ratios[above, below].append(ratio)
            row.append(f"{ratio:.2f}" if ratio else "")
        peer = outcomes[NCNN]
        rows.append([*row, peer.settings if isinstance(peer, Timing) else ""])
    means = [f"**{geometric_mean(column):.2f}**" if column else "" for column in ratios.values()]
    rows.append(["Geometric mean", *[""] * len(engines), *means, ""])
    return "\n".join([*table(rows), "", *notes])
