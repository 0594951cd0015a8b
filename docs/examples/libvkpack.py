"""The part of libvkpack that the examples need, through ctypes. vkpack.h has the contracts."""

import ctypes
import os
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from ctypes import POINTER, byref, c_char_p, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

NONE = -1
TYPES = {
    "float32": 1, "uint8": 2, "int8": 3, "uint16": 4, "int16": 5, "int32": 6, "int64": 7,
    "bool": 9, "float16": 10, "float64": 11, "uint32": 12, "uint64": 13,
}  # fmt: skip


# Fields are only ever appended, so each structure stops at the last one used here.


class PackInfo(ctypes.Structure):
    _fields_ = (("struct_size", c_size_t), ("path", c_char_p))


class ModelInfo(ctypes.Structure):
    _fields_ = (("struct_size", c_size_t), ("variant", c_char_p))


class TensorInfo(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("index", c_size_t),
        ("type", c_uint32),
        ("rank", c_uint32),
        ("shape", POINTER(c_int64)),
        ("data", c_void_p),
        ("byte_count", c_size_t),
    )


class TensorDesc(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_uint32),
        ("rank", c_size_t),
        ("shape", POINTER(c_int64)),
        ("byte_count", c_size_t),
        ("shape_text", c_void_p),
        ("shape_symbols", c_void_p),
        ("max_bytes", c_int64),
        ("state", c_int64),
    )


class PackDesc(ctypes.Structure):
    _fields_ = (
        ("producer", c_char_p),
        ("symbol_count", c_size_t),
        ("symbols", c_void_p),
        ("input_count", c_size_t),
        ("inputs", POINTER(POINTER(TensorDesc))),
        ("output_count", c_size_t),
        ("outputs", POINTER(POINTER(TensorDesc))),
    )


class Statistics(ctypes.Structure):
    _fields_ = (
        ("recording_count", c_uint64),
        ("host_copied_bytes", c_uint64),
        ("device_copied_bytes", c_uint64),
    )


class VkpackError(Exception):
    """The library is missing, or has refused something."""


def load_library() -> ctypes.CDLL:
    """The library that came with the `vkpack` command, in a build or in an archive."""
    command = shutil.which("vkpack")
    if not command:
        raise VkpackError("vkpack is not on PATH: build it, and run this with ./dev exec")
    library = ctypes.CDLL(str(Path(command).resolve().parents[1] / "lib" / "libvkpack.so.0"))
    library.vkpack_last_error.restype = library.vkpack_type_name.restype = c_char_p
    library.vkpack_pack_describe.restype = POINTER(PackDesc)
    return library


def stateless_indices(tensors: Any, count: int) -> dict[str, int]:
    descs = (tensors[index].contents for index in range(count))
    return {desc.name.decode(): index for index, desc in enumerate(descs) if desc.state == NONE}


class Session:
    """A pack loaded on the preferred device. Use it in a `with` statement."""

    def __init__(self, path: Path, variant: str | None = None) -> None:
        self._library = load_library()
        with ExitStack() as owned:

            def create(noun: str, verb: str, *arguments: object) -> c_void_p:
                handle = c_void_p()
                self._call(f"{noun}_{verb}", *arguments, byref(handle))
                owned.callback(getattr(self._library, f"vkpack_{noun}_destroy"), handle)
                return handle

            file = PackInfo(ctypes.sizeof(PackInfo), os.fsencode(path))
            choice = ModelInfo(ctypes.sizeof(ModelInfo), variant.encode() if variant else None)
            pack = create("pack", "open", byref(file))
            device = create("device", "create", None)
            model = create("model", "load", device, pack, byref(choice))
            self._session = create("session", "create", model, None)
            desc = self._library.vkpack_pack_describe(pack).contents
            self._inputs = stateless_indices(desc.inputs, desc.input_count)
            self._outputs = stateless_indices(desc.outputs, desc.output_count)
            self._owned = owned.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session = c_void_p()  # the library refuses NULL, so a later call is safe
        self._owned.close()

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Run at the inputs' sizes. States stay on the device: they are neither given nor got."""
        if inputs.keys() != self._inputs.keys():
            raise VkpackError(f"the pack takes {', '.join(self._inputs)}, not {', '.join(inputs)}")
        for name, value in inputs.items():
            self._set_input(self._inputs[name], np.asarray(value, order="C"))
        self._call("session_run", self._session)
        return {name: self._get_output(index) for name, index in self._outputs.items()}

    def reset_states(self) -> None:
        self._call("session_reset_states", self._session)

    def statistics(self) -> Statistics:
        desc = POINTER(Statistics)()
        self._call("session_get_statistics", self._session, byref(desc))
        return Statistics.from_buffer_copy(desc.contents)

    def _call(self, function: str, *arguments: object) -> None:
        if getattr(self._library, f"vkpack_{function}")(*arguments) != 0:
            raise VkpackError(self._library.vkpack_last_error().decode(errors="replace"))

    def _set_input(self, index: int, value: Array) -> None:
        shape = (c_int64 * value.ndim)(*value.shape)
        info = TensorInfo(
            ctypes.sizeof(TensorInfo), index, TYPES.get(str(value.dtype), 0), value.ndim, shape,
            value.ctypes.data, value.nbytes,
        )  # fmt: skip
        self._call("session_set_input", self._session, byref(info))

    def _get_output(self, index: int) -> Array:
        found, data = POINTER(TensorDesc)(), c_void_p()
        self._call("session_get_output", self._session, c_size_t(index), byref(found), byref(data))
        desc = found.contents
        value = np.empty(
            desc.shape[: desc.rank], self._library.vkpack_type_name(desc.type).decode()
        )
        # The session's memory is valid only until the next run.
        ctypes.memmove(value.ctypes.data, data, desc.byte_count)
        return value
