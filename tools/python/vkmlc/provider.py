"""The Vulkan execution provider for ONNX Runtime 1.24 and later.

options = vkmlc.provider.add_to(onnxruntime.SessionOptions())
session = onnxruntime.InferenceSession("model.onnx", options)
"""

import threading
from pathlib import Path
from typing import Any, TypeVar

SessionOptions = TypeVar("SessionOptions")

_registering = threading.Lock()


def get_library_path(*, thin: bool = False) -> str:
    """The thin library has no compiler, and runs only models that were compiled with the other."""
    name = "libvkpack-provider.so" if thin else "libvkmlc-provider.so"
    return str(Path(__file__).parent / "lib" / name)


def get_ep_name() -> str:
    return "VkmlcExecutionProvider"


def get_devices() -> list[Any]:
    """An `OrtEpDevice` for each Vulkan device, the preferred one first. Registers the library."""
    import onnxruntime

    def offered() -> list[Any]:
        return [each for each in onnxruntime.get_ep_devices() if each.ep_name == get_ep_name()]

    with _registering:
        if not offered():
            onnxruntime.register_execution_provider_library(get_ep_name(), get_library_path())
            if not offered():
                onnxruntime.unregister_execution_provider_library(get_ep_name())
        return offered()


def add_to(session_options: SessionOptions, device: int = 0, **options: object) -> SessionOptions:
    """Makes sessions with these options run on a Vulkan device, and returns them."""
    devices = get_devices()
    if not 0 <= device < len(devices):
        raise ValueError(f"there is no Vulkan device {device}: {len(devices)} were found")
    target: Any = session_options
    target.add_provider_for_devices([devices[device]], {k: str(v) for k, v in options.items()})
    return session_options
