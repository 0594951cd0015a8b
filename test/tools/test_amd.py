"""AMD's own compiler as a check on the GPU schedules."""

import pytest
from zoo_models import MODELS

from tools.dev import amd
from tools.dev.models import find_models


@pytest.mark.parametrize("figure", amd.COLUMNS.values())
def test_spilled_registers_and_scratch_count_as_spills(figure):
    figures = dict.fromkeys(amd.COLUMNS.values(), 0) | {figure: 4}
    kernel = amd.Kernel("navi21", "amd", "conv_0", 64, figures)
    assert str(kernel).endswith("spills") == figure.startswith(("Spilled", "Scratch"))


@pytest.mark.full
@pytest.mark.parametrize("precision", amd.PRECISIONS)
@pytest.mark.parametrize("name", MODELS)
def test_no_kernel_of_the_zoo_spills(name, precision):
    (model,) = find_models([name])
    kernels = list(amd.measure(model, precision))
    assert not [str(kernel) for kernel in kernels if kernel.spills]
    measured = {(kernel.chip, kernel.variant) for kernel in kernels}
    assert measured >= {(chip, each) for chip in amd.CHIPS for each in amd.TARGETS.split(",")}
    if (name, precision) == ("resnet18", "fp16"):
        assert ("gfx1100", "amd-coopmat") in measured
