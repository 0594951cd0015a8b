"""IREE on Vulkan: import the ONNX file, and compile it once for each choice of flags."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tools.bench.case import Case
from tools.bench.engine import call_worker
from tools.bench.peer import Peer

# By a word of the device's name.
VENDOR_TARGETS = {"NVIDIA": ["ampere"], "Radeon": ["rdna3", "rdna2"], "Adreno": ["adreno"]}
DEFAULT_TARGET = "vp_android_baseline_2022"
# The named targets give wrong answers on lavapipe, whose subgroups are narrower than theirs.
# This describes the device as it is, with the heuristics of Mali, whose subgroups are the nearest.
SUBGROUPS_OF = "valhall4 with subgroups of "
DESCRIPTION = (
    '#hal.device.target<"vulkan", [#hal.executable.target<"vulkan-spirv", "vulkan-spirv-fb", '
    '{iree_codegen.target_info = #iree_gpu.target<arch = "valhall4", '
    'features = "spirv:v1.6,cap:Shader", wgp = <compute = fp32|fp16|int64|int32|int16|int8, '
    "storage = b64|b32|b16|b8, subgroup = shuffle|arithmetic, subgroup_size_choices = [%s], "
    "max_workgroup_sizes = [1024, 1024, 1024], max_thread_count_per_workgroup = 1024, "
    "max_workgroup_memory_bytes = 32768, max_workgroup_counts = [65535, 65535, 65535]>>}>]>"
)
CHANNELS_LAST = "builtin.module(iree-preprocessing-convert-conv-to-channels-last)"
DEMOTE = "--iree-global-opt-demote-contraction-inputs"
FLAGS = {
    "O3": ["--iree-opt-level=O3"],
    "im2col": ["--iree-global-opt-use-im2col-for-convs"],
    "channels last": [f"--iree-preprocessing-pass-pipeline={CHANNELS_LAST}"],
    # Not --iree-input-demote-f32-to-f16, whose modules fail on their own results' sizes.
    "fp16": [f"{DEMOTE}-type=f16", f"{DEMOTE}-operations=all"],
}


@dataclass(frozen=True)
class Settings:
    target: str
    options: tuple[str, ...] = ()

    @property
    def fp16(self) -> bool:
        return "fp16" in self.options

    @property
    def flags(self) -> list[str]:
        target = ["--iree-hal-target-device=vulkan", f"--iree-vulkan-target={self.target}"]
        if self.target.startswith(SUBGROUPS_OF):
            described = DESCRIPTION % self.target.removeprefix(SUBGROUPS_OF)
            target = [f"--iree-hal-target-device={described}"]
        return target + [flag for option in self.options for flag in FLAGS[option]]

    @property
    def file_name(self) -> str:
        return f"{hashlib.sha256(repr(self.flags).encode()).hexdigest()[:12]}.vmfb"

    def __str__(self) -> str:
        return ", ".join([self.target, *self.options])


class Iree(Peer[Settings]):
    name, worker = "IREE", "iree_worker"

    def targets(self) -> list[str]:
        if lavapipe := re.match(r"llvmpipe .* (\d+) bits", self.device):
            return [f"{SUBGROUPS_OF}{int(lavapipe[1]) // 32}"]
        own = next((names for word, names in VENDOR_TARGETS.items() if word in self.device), [])
        return [*own, DEFAULT_TARGET]

    def starts(self, case: Case) -> Sequence[Settings]:
        # Each layout has kernels of its own, and some models are right in only one.
        layouts = [(), ("channels last",)] if case.is_convolutional else [()]
        return [Settings(target, layout) for target in self.targets() for layout in layouts]

    def changes(self, case: Case) -> Sequence[Callable[[Settings], Settings]]:
        def adding(option: str) -> Callable[[Settings], Settings]:
            return lambda settings: replace(settings, options=(*settings.options, option))

        options = ["O3", "im2col", "fp16"] if case.is_convolutional else ["O3", "fp16"]
        return list(map(adding, options))

    def details(self, case: Case, folder: Path, settings: Settings) -> dict[str, Any]:
        module = folder / settings.file_name
        if not module.exists():
            draft = module.with_suffix(".draft")
            request = {"model": case.fixed_model, "flags": settings.flags, "module": draft}
            call_worker("iree_compiler", request, self.terms.packages, self.terms.limit_s)
            draft.replace(module)
        return {"module": module}

    def tidy(self, folder: Path, finalists: Sequence[Settings]) -> None:
        # Each holds a copy of the weights.
        kept = {settings.file_name for settings in finalists}
        for module in folder.glob("*.vmfb"):
            if module.name not in kept:
                module.unlink()
