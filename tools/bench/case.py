"""A model of the zoo, with its inputs and the answer that every engine must give."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

from tools.bench.engine import EngineError

Array = NDArray[Any]


@dataclass(frozen=True)
class Case:
    model: Path
    work: Path
    inputs: dict[str, Path]
    outputs: list[Path]  # where an engine leaves its answer
    expected: list[Array]
    symbolic_shapes: dict[str, tuple[int, ...]]  # the inputs whose sizes the model leaves open
    l2_bound: float

    def check(self, bound: float) -> None:
        """Judge the answer that an engine left, and remove it so that no other gets the credit."""
        got = [np.load(file) for file in self.outputs]
        for file in self.outputs:
            file.unlink()
        check_answer(got, self.expected, bound)


def check_answer(got: Sequence[Array], expected: Sequence[Array], bound: float) -> None:
    for ours, theirs in zip(got, expected, strict=True):
        # Engines differ in the axes of length one that they keep.
        a, b = ours.squeeze().astype(np.float64), theirs.squeeze().astype(np.float64)
        if a.shape != b.shape:
            raise EngineError(f"wrong answer: shape {ours.shape}, expected {theirs.shape}")
        error = np.linalg.norm(a - b) / (np.linalg.norm(b) or 1)
        if not error <= bound:  # NaN fails too
            raise EngineError(f"wrong answer: relative L2 error {error:.1e} is over {bound:.0e}")


def load_case(folder: Path, work: Path, feed: Mapping[str, Array] | None = None) -> Case:
    """Read a case in ONNX's backend-test layout, with its first data set.

    A `feed` replaces that data set, and ONNX Runtime then gives the answer.
    """

    def tensors(prefix: str) -> list[Array]:
        data = folder / "test_data_set_0"
        files = [data / f"{prefix}_{i}.pb" for i in range(len(list(data.glob(f"{prefix}_*.pb"))))]
        return [onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in files]

    model = folder / "model.onnx"
    graph = onnx.load(model, load_external_data=False).graph
    weights = {tensor.name for tensor in graph.initializer}
    fed = [info for info in graph.input if info.name not in weights]
    if feed is None:
        values, expected = tensors("input"), tensors("output")
    else:
        values = [feed[info.name] for info in fed]
        runtime = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
        expected = runtime.run(None, feed)
    inputs, symbolic_shapes = {}, {}
    for i, (info, value) in enumerate(zip(fed, values, strict=True)):
        inputs[info.name] = work / f"input_{i}.npy"
        np.save(inputs[info.name], value)
        if not all(dim.HasField("dim_value") for dim in info.type.tensor_type.shape.dim):
            symbolic_shapes[info.name] = value.shape
    outputs = [work / f"output_{i}.npy" for i in range(len(expected))]
    bound = json.loads((folder / "data.json").read_text())["l2"]
    return Case(model, work, inputs, outputs, expected, symbolic_shapes, bound)
