"""The small cases: ONNX's own tests, from whichever `onnx` is installed, and the traps."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from tools.bench.case import Array, fed_inputs, read_tensors
from tools.gpu import trap_kit, traps

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
FOLDERS = ("node", "pytorch-converted", "pytorch-operator", "simple")
DRAWN = re.compile(r"test_(bernoulli|training_dropout(?!_zero_ratio))")
# These expect exact zeros from float32 sums in the thousands.
SPECTRA, SPECTRUM_TOLERANCE = ("test_dft", "test_stft"), (1e-3, 2e-3)


class OutOfScopeError(Exception):
    """The case cannot be put to the tools."""


@dataclass(frozen=True)
class Example:
    model: onnx.ModelProto
    inputs: dict[str, Array]
    expected: list[Array]
    tolerance: tuple[float, float] | None = None  # relative and absolute, if not its type's


# By name. Each is made when its turn comes.
Suite = dict[str, Callable[[], Example]]


def onnx_example(name: str, model: onnx.ModelProto, read: Callable[[str], list[Any]]) -> Example:
    boundary = [info.type for info in (*model.graph.input, *model.graph.output)]
    if not all(kind.HasField("tensor_type") for kind in boundary):
        raise OutOfScopeError("a sequence or an optional crosses the model's boundary")
    if any(kind.tensor_type.elem_type == onnx.TensorProto.STRING for kind in boundary):
        raise OutOfScopeError("strings cross the model's boundary")
    if DRAWN.match(name):
        raise OutOfScopeError("the expected values come from NumPy's random generator")
    names = [info.name for info in fed_inputs(model.graph)]
    tolerance = SPECTRUM_TOLERANCE if name.startswith(SPECTRA) else None
    return Example(model, dict(zip(names, read("input"), strict=True)), read("output"), tolerance)


def stored_example(folder: Path) -> Example:
    read = partial(read_tensors, folder / "test_data_set_0")
    return onnx_example(folder.name, onnx.load(folder / "model.onnx"), read)


def generated_example(case: Any) -> Example:
    def read(kind: str) -> list[Array]:
        return [
            onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x)
            for x in case.data_sets[0][kind == "output"]
        ]

    return onnx_example(case.name, case.model, read)


def onnx_suite() -> Suite:
    models = sorted(model for name in FOLDERS for model in (DATA / name).glob("*/model.onnx"))
    suite: Suite = {model.parent.name: partial(stored_example, model.parent) for model in models}
    if not (DATA / "node").exists():  # from 1.23 on, the package has only their generators
        from onnx.backend.test.loader import load_model_tests

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            cases = load_model_tests(kind="node")
        suite |= {case.name: partial(generated_example, case) for case in cases}
    return suite


def trap_example(spec: trap_kit.Trap) -> Example:
    model, feeds = spec.build()
    return Example(model, feeds, trap_kit.answer(spec, model, feeds), (spec.rtol, spec.atol))


def trap_suite() -> Suite:
    return {name: partial(trap_example, spec) for name, spec in traps.TRAPS.items()}
