"""ONNX's own tests of its operators, from the `onnx` package. Each passes or is refused."""

import os
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import command, read_tensors, run_pack

DATA = Path(onnx.__file__).parent / "backend/test/data"
FOLDERS = ("node", "pytorch-converted", "pytorch-operator", "simple")
CASES = sorted(model.parent for folder in FOLDERS for model in (DATA / folder).glob("*/model.onnx"))
REFUSALS = Path(__file__).with_name("onnx_refusals.txt")
# Their expected values come from NumPy's generator. test_random_numbers.py has these operators.
DRAWN = re.compile(r"test_(bernoulli|training_dropout(?!_zero_ratio))")
TOLERANCES = {"float16": (4e-3, 1e-3), "bfloat16": (2**-6, 1e-2)}
TOLERANCES |= dict.fromkeys(("float32", "float64"), (1e-3, 1e-5))
NEEDS_CONSTANT = re.compile(r'depends on graph input "(.+)"')


def has_only_tensors(model):
    return all(v.type.HasField("tensor_type") for v in [*model.graph.input, *model.graph.output])


def as_file_holds(value):
    is_foreign = value.dtype.type.__module__ != "numpy"
    return value.view(f"V{value.itemsize}") if is_foreign else value


def compile_case(case, inputs, pack, target):
    """Takes the way out that a refusal gives: the inputs that it names become --const."""
    flags = ["--target", target]
    while (done := command("vkmlc", case / "model.onnx", "-o", pack, *flags)).returncode != 0:
        assert done.returncode == 1 and "error:" in done.stderr, done.stderr
        named = sorted(inputs.keys() & NEEDS_CONSTANT.findall(done.stderr))
        if not named:
            return False
        for name in named:
            file = pack.with_name(f"constant{len(flags)}.npy")
            np.save(file, inputs.pop(name))
            flags.append(f"--const={name}={file}")
    return True


def is_refused(case, target, validate):
    """Asserts the answers if it is not."""
    model, data = onnx.load(case / "model.onnx"), case / "test_data_set_0"
    weights = {weight.name for weight in model.graph.initializer}
    names = [info.name for info in model.graph.input if info.name not in weights]
    inputs = {}
    if has_only_tensors(model):
        values = map(as_file_holds, read_tensors(data, "input"))
        inputs = {n: v for n, v in zip(names, values, strict=True) if v.dtype != object}
    with tempfile.TemporaryDirectory() as folder:
        pack = Path(folder, "model.vkpack")
        if not compile_case(case, inputs, pack, target):
            return True
        expected = read_tensors(data, "output")
        outputs = run_pack(pack, inputs.values(), len(expected), validate=validate)
    for got, want in zip(outputs, expected, strict=True):
        assert (got.shape, got.dtype) == (want.shape, as_file_holds(want).dtype)
        if DRAWN.match(case.name):
            continue
        if want.dtype.kind in "biu":
            np.testing.assert_array_equal(got, want)
            continue
        rtol, atol = TOLERANCES.get(want.dtype.name, (0, 0))
        # These expect exact zeros from float32 sums in the thousands.
        atol = 2e-3 if case.name.startswith(("test_dft", "test_stft")) else atol
        np.testing.assert_allclose(got.view(want.dtype).astype("d"), want.astype("d"), rtol, atol)
    return False


@pytest.mark.parametrize(
    "is_thorough",
    [False, pytest.param(True, marks=pytest.mark.full)],
    ids=["quick", "other_variant_validated"],
)
def test_cases_pass_but_for_exactly_the_listed_refusals(variants, is_thorough):
    target = variants[-1] if is_thorough else variants[0]

    def judge(case):
        try:
            return "refused" if is_refused(case, target, is_thorough) else "passed"
        except AssertionError as error:
            return str(error)[:400]

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = dict(zip((case.name for case in CASES), pool.map(judge, CASES), strict=True))
    listed = {line for line in REFUSALS.read_text().splitlines() if line.startswith("test_")}
    assert len(verdicts) > 1800 and listed <= verdicts.keys()
    surprises = [
        f"{name}: {verdict}"
        for name, verdict in verdicts.items()
        if verdict != ("refused" if name in listed else "passed")
    ]
    assert not surprises, "\n".join(surprises)
