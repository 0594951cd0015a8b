"""The rate of one large matrix product, which shows the kernels apart from any model."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tools.bench import vkmlc_engine
from tools.bench.case import Case
from tools.bench.rounds import calls_in_turn

ROWS, COLUMNS, DEPTH = 768, 512, 1152
NAME = f"A {ROWS}x{COLUMNS}x{DEPTH} product"


def make_case(work: Path) -> Case:
    random = np.random.default_rng(0)
    x = random.standard_normal((ROWS, DEPTH), np.float32)
    weights = random.standard_normal((DEPTH, COLUMNS), np.float32)
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "weights"], ["y"])],
        "product",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, x.shape)],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, (ROWS, COLUMNS))],
        [numpy_helper.from_array(weights, "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    onnx.save(model, work / "model.onnx")
    np.save(work / "x.npy", x)
    inputs, outputs = {"x": work / "x.npy"}, [work / "y.npy"]
    return Case(work / "model.onnx", work, inputs, outputs, [x @ weights], {}, 1e-4, False)


def measure(pack: Path, case: Case, bound: float | None, variant: str) -> str:
    flag = f"--variant={variant}"
    vkmlc_engine.check(pack, case, bound, flag)
    runs = calls_in_turn(vkmlc_engine.bench(pack, case, 1, "--warm-up=1", flag)["min_ms"])
    profile = vkmlc_engine.bench(pack, case, runs, "--warm-up=1", "--profile", flag)["profile"]
    rate = 2 * ROWS * COLUMNS * DEPTH / 1e6 / sum(dispatch["min_ms"] for dispatch in profile)
    return f"{rate:,.0f} GFLOP/s, from the device's time for its dispatches"
