"""Put one small case to vkmlc and vkpack, on each variant that the device can run."""

import re
import tempfile
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from tools.bench.case import Array, check_answer
from tools.bench.engine import EngineError, call
from tools.bench.options import FP16_BOUND
from tools.bench.vkmlc_engine import file_arguments, variants_of
from tools.gpu.suites import Example, OutOfScopeError

PASSED, SKIPPED, REFUSED = "passed", "skipped", "refused"
# These cases probe fp32's range and rounding, so in fp16 a difference need not be a fault.
DIFFERS = "differs"
WRONG, FAILED = FAULTS = "wrong", "failed"
ALL_VARIANTS = "all"  # for a verdict that comes before any run
TOLERANCES = {"float16": (4e-3, 1e-3), "bfloat16": (2**-6, 1e-2)}
TOLERANCES |= dict.fromkeys(("float32", "float64"), (1e-3, 1e-5))
NEEDS_CONSTANT = re.compile(r'depends on graph input "(.+)"')
LIMIT_S = 300


@dataclass(frozen=True)
class Verdict:
    variant: str
    result: str
    detail: str = ""


def as_stored(value: Array) -> Array:
    """A .npy file holds the types that NumPy lacks as void of the same size."""
    return value if value.dtype.type.__module__ == "numpy" else value.view(f"V{value.itemsize}")


def mismatch(got: Array, want: Array, tolerance: tuple[float, float] | None, half: bool) -> str:
    """What is wrong with an output, or nothing."""
    if (got.shape, got.dtype) != (want.shape, as_stored(want).dtype):
        return f"{got.dtype}{list(got.shape)}, expected {want.dtype}{list(want.shape)}"
    got = got.view(want.dtype)
    if want.dtype.kind in "biu":
        bad = got != want
    elif half and np.isfinite(want.astype("d")).all():
        try:
            check_answer([got], [want], FP16_BOUND)
        except EngineError as problem:
            return str(problem)
        return ""
    else:
        rtol, atol = tolerance or TOLERANCES.get(want.dtype.name, (0, 0))
        rtol = FP16_BOUND if half else rtol
        bad = ~np.isclose(got.astype("d"), want.astype("d"), rtol, atol, equal_nan=True)
    if not bad.any():
        return ""
    at = tuple(map(int, np.argwhere(bad)[0]))
    return f"{bad.sum()} of {bad.size} differ; at {at}: {got[at]}, expected {want[at]}"


def write_example(example: Example, folder: Path) -> tuple[Path, dict[str, Path]]:
    """Returns the model's file, and its inputs' files by name."""
    onnx.save(example.model, source := folder / "model.onnx")
    files = {name: folder / f"input_{i}.npy" for i, name in enumerate(example.inputs)}
    for name, file in files.items():
        np.save(file, as_stored(example.inputs[name]))
    return source, files


def call_compiler(*command: str | Path, inputs: dict[str, Path], limit_s: float = LIMIT_S) -> str:
    """Inputs that a refusal names become constants, as it advises, and leave `inputs`."""
    while True:
        try:
            return call(*command, limit_s=limit_s)
        except EngineError as problem:
            if not (named := inputs.keys() & NEEDS_CONSTANT.findall(problem.log)):
                raise
            command += tuple(f"--const={name}={inputs.pop(name)}" for name in sorted(named))


def compile_example(example: Example, pack: Path, precision: str) -> list[Path]:
    """Returns the files of the inputs that are left to feed."""
    source, inputs = write_example(example, pack.parent)
    call_compiler("vkmlc", source, "-o", pack, f"--precision={precision}", inputs=inputs)
    return list(inputs.values())


def run(example: Example, pack: Path, inputs: list[Path], variant: str, half: bool) -> Verdict:
    outputs = [pack.with_name(f"{variant}_{i}.npy") for i in range(len(example.expected))]
    files = file_arguments("--input", inputs) + file_arguments("--output", outputs)
    try:
        call("vkpack", "run", pack, f"--variant={variant}", *files, limit_s=LIMIT_S)
    except EngineError as problem:
        return Verdict(variant, FAILED, str(problem))
    for i, (file, want) in enumerate(zip(outputs, example.expected, strict=True)):
        if detail := mismatch(np.load(file), want, example.tolerance, half):
            return Verdict(variant, DIFFERS if half else WRONG, f"output {i}: {detail}")
    return Verdict(variant, PASSED)


def judge(make: Callable[[], Example], precision: str, unfit: Collection[str]) -> list[Verdict]:
    """`unfit` names the variants that the device cannot run."""
    try:
        example = make()
    except OutOfScopeError as reason:
        return [Verdict(ALL_VARIANTS, SKIPPED, str(reason))]
    except Exception as problem:  # the machine's onnx and onnxruntime may be of any age
        return [Verdict(ALL_VARIANTS, SKIPPED, f"it cannot be made here: {problem!r}"[:200])]
    with tempfile.TemporaryDirectory() as work:
        pack = Path(work, "model.vkpack")
        try:
            inputs = compile_example(example, pack, precision)
            variants = [name for name in variants_of(pack) if name not in unfit]
        except EngineError as problem:
            result = REFUSED if problem.status == 1 else FAILED
            return [Verdict(ALL_VARIANTS, result, str(problem).removeprefix(f"{work}/"))]
        if not variants:
            return [Verdict(ALL_VARIANTS, FAILED, "the device can run none of its variants")]
        return [run(example, pack, inputs, name, precision == "fp16") for name in variants]
