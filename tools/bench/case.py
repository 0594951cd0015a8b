"""A model of the zoo, with its inputs and the answer that every engine must give."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.reference import ReferenceEvaluator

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
    is_convolutional: bool
    # Inputs that the last outputs feed in the next step. Both may stay on the device.
    state: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.model.parent.name

    @cached_property
    def fixed_model(self) -> Path:
        """A copy in the work folder, in one file, whose inputs have the case's sizes."""
        model = onnx.load(self.model)
        for info in model.graph.input:
            if shape := self.symbolic_shapes.get(info.name):
                for dim, size in zip(info.type.tensor_type.shape.dim, shape, strict=True):
                    dim.dim_value = size
        if self.symbolic_shapes:
            del model.graph.value_info[:]
        onnx.save(model, self.work / "model.onnx")
        return self.work / "model.onnx"

    def request(self, runs: int) -> dict[str, Any]:
        """What every worker is told."""
        return {"inputs": self.inputs, "outputs": self.outputs, "state": self.state, "runs": runs}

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


def read_tensors(data_set: Path, kind: str) -> list[Array]:
    """The inputs or the outputs of a data set in ONNX's backend-test layout."""
    files = sorted(data_set.glob(f"{kind}_*.pb"), key=lambda file: int(file.stem.split("_")[1]))
    return [onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in files]


def fed_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    weights = {tensor.name for tensor in graph.initializer}
    return [info for info in graph.input if info.name not in weights]


def evaluate(model: onnx.ModelProto, feed: Mapping[str, Array]) -> list[Array]:
    """The answer of ONNX Runtime, or of ONNX's slower evaluator on a machine without it."""
    try:
        import onnxruntime
    except ImportError:
        return list(ReferenceEvaluator(model).run(None, dict(feed)))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    providers = ["CPUExecutionProvider"]
    runtime = onnxruntime.InferenceSession(model.SerializeToString(), options, providers)
    return list(runtime.run(None, feed))


def load_case(folder: Path, work: Path, feed: Mapping[str, Array] | None = None) -> Case:
    """Read a case in ONNX's backend-test layout, with its first data set.

    A `feed` replaces that data set.
    """
    model = folder / "model.onnx"
    graph = onnx.load(model, load_external_data=False).graph
    fed = fed_inputs(graph)
    if feed is None:
        data_set = folder / "test_data_set_0"
        values, expected = read_tensors(data_set, "input"), read_tensors(data_set, "output")
    else:
        values, expected = [feed[info.name] for info in fed], evaluate(onnx.load(model), feed)
    inputs, symbolic_shapes = {}, {}
    for i, (info, value) in enumerate(zip(fed, values, strict=True)):
        inputs[info.name] = work / f"input_{i}.npy"
        np.save(inputs[info.name], value)
        if not all(dim.HasField("dim_value") for dim in info.type.tensor_type.shape.dim):
            symbolic_shapes[info.name] = value.shape
    outputs = [work / f"output_{i}.npy" for i in range(len(expected))]
    bound = json.loads((folder / "data.json").read_text())["l2"]
    # A transformer may start with a convolution or two.
    is_convolutional = sum(node.op_type == "Conv" for node in graph.node) > 2
    return Case(model, work, inputs, outputs, expected, symbolic_shapes, bound, is_convolutional)
