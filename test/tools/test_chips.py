"""The vendors' compilers as a check on the GPU schedules."""

import json
import re

import pytest
from zoo_models import MODELS

from tools.bench.engine import ROOT, EngineError, call
from tools.dev import registers
from tools.dev.chips import CHIPS
from tools.dev.models import DEV, find_models

DIGITS = ROOT / "docs/examples/digits/digits.onnx"


@pytest.mark.parametrize("chip", CHIPS)
def test_spills_and_private_memory_count_as_spills(chip):
    names = registers.columns_of(chip).values()
    for name in names:
        kernel = registers.Kernel(
            chip, "portable", "conv_0", 32, dict.fromkeys(names, 0) | {name: 4}
        )
        is_spill = re.match("Spill(?!s to reg)|Fills|Scratch|SLM|STP|LDP", name) is not None
        assert str(kernel).endswith("spills") == is_spill, name


def test_an_unknown_driver_is_told_the_chips():
    with pytest.raises(EngineError, match=r"the drivers are .*navi21.*mali-g610"):
        call(DEV, "exec", "vkpack", "devices", env={"VKMLC_DRIVER": "navi"})


@pytest.mark.full
@pytest.mark.parametrize(
    ("chip", "device"),
    {
        "navi21": "NAVI21",
        "gfx1100": "NAVI31",
        "gfx1201": "GFX1201",
        "ampere": "NVK",
        "adreno-740": "740",
        "apple-m1": "M1",
        "mali-g610": "G610",
    }.items(),
)
def test_exec_has_the_chip_as_its_device(tmp_path, chip, device):
    pack = tmp_path / "digits.vkpack"
    call("vkmlc", DIGITS, "-o", pack, "--target", "portable")
    command = DEV, "exec", "vkpack", "kernels", pack, "--json"
    report = json.loads(call(*command, env={"VKMLC_DRIVER": chip}))
    assert device in report["device"]
    assert set(registers.columns_of(chip).values()) <= set(report["legend"])


@pytest.mark.full
@pytest.mark.parametrize("precision", registers.PRECISIONS)
@pytest.mark.parametrize("name", MODELS)
def test_no_kernel_of_the_zoo_spills(name, precision):
    (model,) = find_models([name])
    kernels = registers.measure(model, precision, list(CHIPS))
    measured = {(kernel.chip, kernel.variant) for kernel in kernels}
    assert measured >= {(key, target) for key, chip in CHIPS.items() for target in chip.targets}
    if (name, precision) == ("resnet18", "fp16"):
        assert measured >= {
            (key, f"{chip.targets[0]}-coopmat") for key, chip in CHIPS.items() if chip.has_matrices
        }
    spilling = [str(kernel) for kernel in kernels if kernel.spills]
    assert not spilling, "\n".join(spilling)
