"""ONNX Runtime's WebGPU provider, which reaches Vulkan through Dawn and reads ONNX itself."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from tools.bench.case import Case
from tools.bench.engine import EngineError, call_worker
from tools.bench.peer import Peer
from tools.bench.report import WEBGPU

CAPTURE, CHANNELS_FIRST = "graph capture", "channels first"
# The provider's options, by what the table of settings calls them.
OPTIONS = {
    CAPTURE: {"enableGraphCapture": "1"},
    CHANNELS_FIRST: {"preferredLayout": "NCHW"},
    "no checks": {"validationMode": "disabled", "enableRobustness": "0"},
    "int64": {"enableInt64": "1"},
    "exact buffer sizes": {"storageBufferCacheMode": "simple"},
    "long submissions": {"maxNumPendingDispatches": "256"},
}


@dataclass(frozen=True)
class Settings:
    fp16: bool
    options: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ", ".join(["fp16" if self.fp16 else "fp32", *self.options])


def adding(option: str, settings: Settings) -> Settings:
    return replace(settings, options=(*settings.options, option))


def device_in(log: str) -> str:
    """The provider does not name its device, but Vulkan's loader names each one that it opens."""
    names = dict.fromkeys(re.findall(r'Using "(.*)" with driver', log))
    if not names:
        raise EngineError("Vulkan's loader names no device that it opened")
    return " and ".join(names)


class WebGpu(Peer[Settings]):
    name, worker = WEBGPU, "webgpu_worker"

    def environment(self) -> dict[str, str]:
        return {
            # The provider cannot be told a device, so the loader hides the others.
            "VK_LOADER_VENDOR_ID_FILTER": hex(self.terms.device.vendor_id),
            "VK_LOADER_DEVICE_ID_FILTER": hex(self.terms.device.device_id),
            "VK_LOADER_DEBUG": "layer",
            "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1",
        }

    def starts(self, case: Case) -> Sequence[Settings]:
        # A capture can change a GPU's time by so much that the search must not end before it.
        return [Settings(fp16, options) for fp16 in (False, True) for options in ((), (CAPTURE,))]

    def changes(self, case: Case) -> Sequence[Callable[[Settings], Settings]]:
        moot = (CAPTURE,) if case.is_convolutional else (CAPTURE, CHANNELS_FIRST)
        return [partial(adding, option) for option in OPTIONS if option not in moot]

    def details(self, case: Case, folder: Path, settings: Settings) -> dict[str, Any]:
        return {
            "model": self.in_fp16(case) if settings.fp16 else case.fixed_model,
            "options": {k: v for name in settings.options for k, v in OPTIONS[name].items()},
            "capture": CAPTURE in settings.options,
            "output_shapes": [output.shape for output in case.expected],
        }

    def in_fp16(self, case: Case) -> Path:
        converted = case.work / "model-fp16.onnx"
        if not converted.exists():
            request = {"model": case.fixed_model, "state": case.state, "converted": converted}
            call_worker("webgpu_converter", request, self.terms.packages, self.terms.limit_s)
        return converted

    def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        reply = super().ask(request)
        device = device_in(reply["log"])
        return {**reply, "device": device, "devices": [device]}
