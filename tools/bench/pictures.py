"""What images cost: a model with pictures or video frames at its ends, beside its tensors."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from tools.bench.case import Array, fed_inputs, read_tensors
from tools.bench.engine import EngineError
from tools.bench.turns import fastest_ms

RUNS = 10
MODELS = ["resnet18", "mobilenet_v2", "yolov8n", "srvgg"]
TENSORS = "Tensors"
FORMS = {TENSORS: None, "RGBA": "rgb", "NV12": "nv12", "Planar YUV in buffers": "yuv420p,buffers"}


def is_picture(tensor: Array) -> bool:
    return tensor.ndim == 4 and tensor.shape[:2] == (1, 3)


def make_pixels(shape: list[int | str]) -> Array:
    return np.random.default_rng(0).integers(0, 256, list(map(int, shape)), np.uint8)


def measure(folder: Path, flags: list[str], calls: int) -> dict[str, float]:
    """Each form's fastest call in milliseconds."""
    import vkmlc

    graph = onnx.load(folder / "model.onnx", load_external_data=False).graph
    given, expected = (read_tensors(folder / "test_data_set_0", k) for k in ("input", "output"))
    if len(given) != 1 or not is_picture(given[0]):
        raise EngineError(f"{folder.name} does not take one picture")
    names = [fed_inputs(graph)[0].name]
    names += [info.name for info, y in zip(graph.output, expected, strict=True) if is_picture(y)]
    runs = {}
    with tempfile.TemporaryDirectory() as work:
        for form, words in FORMS.items():
            images = dict.fromkeys(names, words) if words else {}
            pack = vkmlc.compile(
                folder / "model.onnx",
                Path(work, f"{form}.vkpack"),
                shapes={names[0]: given[0].shape},
                images=images,
                flags=flags,
            )
            session = vkmlc.InferenceSession(pack)
            feed = {
                port.name: make_pixels(port.shape) if words else given[0]
                for port in session.get_inputs()
            }
            runs[form] = partial(session.run, None, feed)
    return fastest_ms(runs, calls + 1)


def markdown(times: dict[str, dict[str, float]]) -> str:
    others = [form for form in FORMS if form != TENSORS]
    lines = [f"| | {TENSORS}, ms | {' | '.join(others)} |", "| --- |" + " ---: |" * len(FORMS)]
    for name, row in times.items():
        ratios = " | ".join(f"{row[form] / row[TENSORS]:.2f}" for form in others)
        lines.append(f"| {name} | {row[TENSORS]:.1f} | {ratios} |")
    return "\n".join(lines)
