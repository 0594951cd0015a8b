"""The fastest calls as an SVG bar chart that needs no font, script or style from outside."""

from statistics import geometric_mean
from xml.sax.saxutils import escape

from tools.bench.engine import Timing
from tools.bench.report import CANNOT_RUN, OURS, PYTORCH, VULKAN_PEERS, Report, milliseconds

COLOURS = dict(
    zip((OURS, *VULKAN_PEERS, PYTORCH), ("#0b62c4", "#e69f00", "#8c8c8c", "#009e73"), strict=True)
)
WIDTH, MARGIN, NAME_X, BARS_X, LONGEST_BAR = 740, 16, 224, 232, 330
ROW, GAP, TOP = 15, 11, 62


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}"{style and " " + style}>{escape(words)}</text>'


def group(report: Report, model: str, engines: list[str], top: int) -> list[str]:
    """One model's bars. Times span orders of magnitude, so each model has a scale of its own."""
    outcomes = report.models[model]
    times = {name: t.min_ms for name in engines if isinstance(t := outcomes.get(name), Timing)}
    parts = [text(MARGIN, top + 11, model, 'font-weight="bold"')]
    for row, name in enumerate(engines):
        y = top + row * ROW
        parts.append(text(NAME_X, y + 11, name, 'text-anchor="end" fill="#555"'))
        if name not in times:
            parts.append(text(BARS_X, y + 11, CANNOT_RUN, 'fill="#777" font-style="italic"'))
            continue
        length = max(LONGEST_BAR * min(times.values()) / times[name], 1)
        size = f'width="{length:.1f}" height="{ROW - 3}"'
        parts.append(f'<rect x="{BARS_X}" y="{y + 1}" {size} fill="{COLOURS[name]}"/>')
        parts.append(text(BARS_X + length + 5, y + 11, f"{milliseconds(times[name])} ms"))
    if ratio := report.ratios(VULKAN_PEERS).get(model):
        style = 'text-anchor="end" font-weight="bold"'
        parts.append(text(WIDTH - MARGIN, top + 11, f"{ratio:.1f} times", style))
    return parts


def svg(report: Report) -> str:
    engines = [name for name in report.engines if name in COLOURS]
    step = len(engines) * ROW + GAP
    height = TOP + step * len(report.models) + GAP // 2
    title = "Speed as a share of each model's fastest engine: longer is better"
    caption = report.facts.get("Vulkan device", "")
    if ratios := report.ratios(VULKAN_PEERS):
        mean = geometric_mean(ratios.values())
        caption += f". Right: {OURS} over the best Vulkan peer, {mean:.1f} by geometric mean."
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}"'
        ' font-family="sans-serif" font-size="12" fill="#111" role="img">',
        f"<title>{title}</title>",
        f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>',
        text(MARGIN, 26, title, 'font-size="15" font-weight="bold"'),
        text(MARGIN, 45, caption, 'fill="#555"'),
    ]
    for i, model in enumerate(report.models):
        parts += group(report, model, engines, TOP + i * step)
    return "\n".join([*parts, "</svg>", ""])
