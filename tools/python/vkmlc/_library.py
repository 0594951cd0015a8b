"""vkmlc.h through ctypes, which releases the GIL in each call. The first job loads the library."""

import ctypes
import functools
import sys
from collections.abc import Sequence
from ctypes import POINTER, Structure, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_uint64
from ctypes import c_void_p as Address
from pathlib import Path
from typing import Any

OK, NOT_READY = 0, 7
TASK_COMPILE, TASK_CHECK_NODES = 0, 1
FILES = {"win32": "bin/vkmlc.dll", "darwin": "lib/libvkmlc.0.dylib"}


class Info(Structure):
    def __init__(self, **fields: Any) -> None:
        super().__init__(struct_size=ctypes.sizeof(self), **fields)


class TensorInfo(Info):
    _fields_ = (
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("type", c_uint32),
        ("rank", c_uint32),
        ("shape", POINTER(c_int64)),
        ("data", Address),
        ("byte_count", c_size_t),
    )


class DataInfo(Info):
    _fields_ = (
        ("struct_size", c_size_t),
        ("location", c_char_p),
        ("bytes", Address),
        ("byte_count", c_size_t),
    )


class JobInfo(Info):
    _fields_ = (
        ("struct_size", c_size_t),
        ("task", c_uint32),
        ("flags", c_uint32),
        ("model_path", c_char_p),
        ("model_bytes", c_char_p),
        ("model_byte_count", c_size_t),
        ("external_data_count", c_size_t),
        ("external_data", POINTER(POINTER(DataInfo))),
        ("option_count", c_size_t),
        ("options", POINTER(c_char_p)),
        ("constant_count", c_size_t),
        ("constants", POINTER(POINTER(TensorInfo))),
    )


class DiagnosticDesc(Structure):
    _fields_ = (
        ("severity", c_uint32),
        ("node", c_char_p),
        ("node_kind", c_char_p),
        ("cause", c_char_p),
        ("way_out", c_char_p),
    )


class NodeDesc(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("domain", c_char_p),
        ("op_type", c_char_p),
        ("support", c_uint32),
        ("cause", c_char_p),
        ("way_out", c_char_p),
    )


class JobDesc(Structure):
    _fields_ = (
        ("status", c_int),
        ("output", POINTER(ctypes.c_char)),
        ("output_byte_count", c_size_t),
        ("report", c_char_p),
        ("summary", c_char_p),
        ("log", c_char_p),
        ("diagnostic_count", c_size_t),
        ("diagnostics", POINTER(POINTER(DiagnosticDesc))),
        ("node_count", c_size_t),
        ("nodes", POINTER(POINTER(NodeDesc))),
    )


FUNCTIONS: dict[str, tuple[Any, list[Any]]] = {
    "vkmlc_last_error": (c_char_p, []),
    "vkmlc_job_start": (c_int, [POINTER(JobInfo), POINTER(Address)]),
    "vkmlc_job_wait": (c_int, [Address, c_uint64, POINTER(c_char_p)]),
    "vkmlc_job_cancel": (None, [Address]),
    "vkmlc_job_destroy": (None, [Address]),
    "vkmlc_job_describe": (POINTER(JobDesc), [Address]),
}


@functools.cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(Path(__file__).parent / FILES.get(sys.platform, "lib/libvkmlc.so.0")))
    for name, (result, parameters) in FUNCTIONS.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, parameters
    return loaded


def array_of(kind: Any, items: Sequence[Any]) -> Any:
    return (kind * len(items))(*items)


def pointers_to(kind: Any, items: Sequence[Any]) -> Any:
    return array_of(POINTER(kind), [ctypes.pointer(item) for item in items])
