"""What it costs to run a model through ONNX Runtime's provider, beside vkmlc's own session."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from tools.bench.case import check_answer, load_case
from tools.bench.turns import fastest_ms

RUNS = 10


def measure(folder: Path, precision: str, l2: float | None, calls: int) -> dict[str, float]:
    """Each one's fastest call in milliseconds."""
    import onnxruntime
    import vkmlc

    with tempfile.TemporaryDirectory() as work:
        case = load_case(folder, Path(work))
        feed = {name: np.load(file) for name, file in case.inputs.items()}
        pack = vkmlc.compile(case.model, flags=[f"--precision={precision}"])
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    vkmlc.provider.add_to(options, precision=precision, cache_megabytes=0)
    sessions = {
        "session": vkmlc.InferenceSession(pack),
        "provider": onnxruntime.InferenceSession(case.model, options),
    }
    runs = {name: partial(session.run, None, feed) for name, session in sessions.items()}
    for run in runs.values():
        check_answer(run(), case.expected, l2 or case.l2_bound)
    return fastest_ms(runs, calls)


def markdown(times: dict[str, dict[str, float]]) -> str:
    lines = ["| ms | `vkmlc.InferenceSession` | The provider | Ratio |", "| --- |" + " ---: |" * 3]
    for name, row in times.items():
        own, theirs = row["session"], row["provider"]
        lines.append(f"| {name} | {own:.1f} | {theirs:.1f} | {theirs / own:.2f} |")
    return "\n".join(lines)
