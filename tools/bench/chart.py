"""The fastest calls as an SVG bar chart that needs no font, script or style from outside."""

from itertools import cycle
from statistics import geometric_mean
from xml.sax.saxutils import escape

from tools.bench.engine import Timing
from tools.bench.report import (
    BEST,
    CANNOT_RUN,
    PARTLY_ON_CPU,
    PYTORCH,
    VULKAN_PEERS,
    YARDSTICK,
    Report,
    mark,
    milliseconds,
)

OUR_COLOURS = ("#0b62c4", "#56b4e9", "#b3d7f2")
PEER_COLOURS = dict(
    zip((*VULKAN_PEERS, PYTORCH), ("#e69f00", "#8c8c8c", "#cc79a7", "#009e73"), strict=True)
)
WIDTH, MARGIN, NAME_X, BARS_X, LONGEST_BAR = 780, 16, 274, 282, 320
ROW, GAP, CAPTION_Y = 15, 11, 45


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}"{style and " " + style}>{escape(words)}</text>'


def factor(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 1 else 1}f}"


def group(report: Report, model: str, colours: dict[str, str], top: int) -> list[str]:
    """One model's bars. Times span orders of magnitude, so each model has a scale of its own."""
    outcomes = report.models[model]
    timings = {name: t for name in colours if isinstance(t := outcomes.get(name), Timing)}
    parts = [text(MARGIN, top + 11, model, 'font-weight="bold"')]
    for row, (name, colour) in enumerate(colours.items()):
        y = top + row * ROW
        parts.append(text(NAME_X, y + 11, name, 'text-anchor="end" fill="#555"'))
        if not (timing := timings.get(name)):
            if name in outcomes:
                parts.append(text(BARS_X, y + 11, CANNOT_RUN, 'fill="#777" font-style="italic"'))
            continue
        length = max(LONGEST_BAR * min(t.min_ms for t in timings.values()) / timing.min_ms, 1)
        size = f'width="{length:.1f}" height="{ROW - 3}"'
        parts.append(f'<rect x="{BARS_X}" y="{y + 1}" {size} fill="{colour}"/>')
        label = f"{milliseconds(timing.min_ms)} ms{mark(timing)}"
        parts.append(text(BARS_X + length + 5, y + 11, label))
        if name in report.our_engines and (ratio := report.ratios(BEST, name).get(model)):
            style = 'text-anchor="end" font-weight="bold"'
            parts.append(text(WIDTH - MARGIN, y + 11, f"{factor(ratio)} times", style))
    return parts


def captions(report: Report) -> list[str]:
    lines = [report.facts.get("Vulkan device", "")]
    for engine in report.our_engines:
        if ratios := report.ratios(BEST, engine):
            mean = factor(geometric_mean(ratios.values()))
            lines.append(f"Right: {engine} over the best Vulkan peer, {mean} by geometric mean")
    outcomes = (outcome for each in report.models.values() for outcome in each.values())
    if any(isinstance(outcome, Timing) and outcome.on_cpu for outcome in outcomes):
        lines.append(f"{PARTLY_ON_CPU} Some operators run on the CPU")
    return lines


def svg(report: Report) -> str:
    known = dict(zip(report.our_engines, cycle(OUR_COLOURS))) | PEER_COLOURS
    colours = {name: known[name] for name in report.engines if name != YARDSTICK}
    lines = captions(report)
    top, step = CAPTION_Y + len(lines) * ROW, len(colours) * ROW + GAP
    height = top + step * len(report.models) + GAP // 2
    title = "Speed as a share of each model's fastest engine: longer is better"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}"'
        ' font-family="sans-serif" font-size="12" fill="#111" role="img">',
        f"<title>{title}</title>",
        f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>',
        text(MARGIN, 26, title, 'font-size="15" font-weight="bold"'),
        *(text(MARGIN, CAPTION_Y + i * ROW, line, 'fill="#555"') for i, line in enumerate(lines)),
    ]
    for i, model in enumerate(report.models):
        parts += group(report, model, colours, top + i * step)
    return "\n".join([*parts, "</svg>", ""])
