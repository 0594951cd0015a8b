"""How a compile's time and memory grow with the model: python -m tools.bench.scaling."""

import os
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper


def write_layers(file: Path, count: int, width: int, is_wide: bool) -> None:
    """Five nodes for each layer. A wide graph keeps each layer's result until the end."""
    rng = np.random.default_rng(0)
    nodes, weights = [], []
    late: list[onnx.NodeProto] = []
    for n in range(count):
        x, w, y = f"x{n}", f"w{n}", f"x{n + 1}"
        weights.append(numpy_helper.from_array(rng.random((width, width), np.float32), w))
        nodes += [
            helper.make_node("MatMul", [x, w], [f"p{n}"]),
            helper.make_node("Tanh", [f"p{n}"], [f"t{n}"]),
            helper.make_node("Softmax", [f"t{n}"], [f"s{n}"]),
            helper.make_node("Add", [f"s{n}", x], [y if is_wide else f"a{n}"]),
        ]
        if is_wide:
            total = f"total{n + 1}" if n + 1 < count else y
            late.insert(0, helper.make_node("Add", [total, f"s{n}"], [f"total{n}"]))
        else:
            nodes.append(helper.make_node("Neg", [f"a{n}"], [y]))
    inputs = [helper.make_tensor_value_info("x0", onnx.TensorProto.FLOAT, [16, width])]
    outputs = [helper.make_empty_tensor_value_info("total0" if is_wide else f"x{count}")]
    graph = helper.make_graph(nodes + late, "layers", inputs, outputs, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)]), file)


def measure(count: int, width: int, is_wide: bool = False) -> tuple[float, float]:
    """Seconds of processor time, which other jobs do not inflate, and peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        # A child starts with its parent's peak memory, so another process makes the model.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_layers, Path(folder, "m.onnx"), count, width, is_wide).result()
        with subprocess.Popen(["vkmlc", "m.onnx", "-q"], cwd=folder) as compiler:
            _, status, usage = os.wait4(compiler.pid, 0)
    if status != 0:
        raise SystemExit("the compile failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def main() -> None:
    print("| From, to | Processor time, s | Growth | Peak memory, MB | Growth |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for name, count, width, is_wide in (
        ("2,000 to 20,000 nodes in a chain", 400, 16, False),
        ("The same, with results kept until the end", 400, 16, True),
        ("100 MB to 1 GB of weights", 25, 1000, False),
    ):
        pairs = zip(
            measure(count, width, is_wide), measure(10 * count, width, is_wide), strict=True
        )
        cells = (f"{small:.1f} to {large:.1f} | {large / small:.1f}" for small, large in pairs)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
