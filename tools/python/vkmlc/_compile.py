"""The compiler, which runs in this process while other threads go on."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from ctypes import c_char_p, c_int64
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vkmlc import _library, _runtime
from vkmlc._job import decode, finished
from vkmlc._library import DataInfo, JobDesc, JobInfo, TensorInfo, array_of, pointers_to


class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


FilePath = str | os.PathLike[str]
Model = FilePath | bytes | ModelProto
Support = Literal["supported", "unsupported", "undecided", "unused"]

SUPPORTS: Sequence[Support] = "supported", "unsupported", "undecided", "unused"
# What np.load gives for the types that NumPy lacks. The compiler takes any of one byte for another.
VOID_TYPES = {"void8": "float8_e4m3fn", "void16": "bfloat16"}


class CompileOptions(TypedDict, total=False):
    """Mostly the flags of the `vkmlc` command. `flags` takes those that have no name here."""

    target: str | Sequence[str]
    precision: Literal["fp32", "fp16"]
    shapes: Mapping[str, Sequence[int]]
    dims: Mapping[str, int | tuple[int, int]]
    constants: Mapping[str, ArrayLike]
    states: Mapping[str, str]
    images: Mapping[str, str]
    flags: Sequence[str]
    external_data: FilePath | Mapping[str, bytes]
    progress: Callable[[str], object]


@dataclass(frozen=True)
class NodeVerdict:
    """`cause` and `way_out` are empty unless the node is unsupported or undecided."""

    name: str
    domain: str
    op_type: str
    support: Support
    cause: str
    way_out: str


def flags_for(options: CompileOptions) -> Iterator[str]:
    if unknown := options.keys() - CompileOptions.__annotations__.keys():
        raise TypeError(f"unknown options: {', '.join(sorted(unknown))}")
    targets = options.get("target", ())
    yield from (f"--target={name}" for name in ([targets] if isinstance(targets, str) else targets))
    if "precision" in options:
        yield f"--precision={options['precision']}"
    for name, shape in options.get("shapes", {}).items():
        yield f"--shape={name}={'x'.join(map(str, shape))}"
    for name, size in options.get("dims", {}).items():
        yield f"--dim={name}={'..'.join(map(str, np.atleast_1d(size)))}"
    yield from (f"--state={name}={output}" for name, output in options.get("states", {}).items())
    for name, form in options.get("images", {}).items():
        yield f"--image={name}={form}" if form else f"--image={name}"
    yield from options.get("flags", ())


def encode(text: FilePath) -> bytes:
    if b"\0" in (encoded := os.fsencode(text)):
        raise ValueError("embedded null byte")
    return encoded


def dense(value: ArrayLike) -> NDArray[Any]:
    array = np.asarray(value)
    return np.asarray(array, None if array.dtype.isnative else array.dtype.newbyteorder(), "C")


def describe_constant(name: str, array: NDArray[Any]) -> TensorInfo:
    return TensorInfo(
        name=encode(name),
        type=_runtime.type_number(VOID_TYPES.get(array.dtype.name, array.dtype.name)),
        rank=array.ndim,
        shape=array_of(c_int64, array.shape),
        data=array.ctypes.data,
        byte_count=array.nbytes,
    )


def perform(
    task: int, model: Model, options: CompileOptions, *more_flags: FilePath
) -> AbstractContextManager[JobDesc]:
    flags = [encode(flag) for flag in (*flags_for(options), *more_flags)]
    constants = {name: dense(value) for name, value in options.get("constants", {}).items()}
    data = options.get("external_data", {})
    files = data.items() if isinstance(data, Mapping) else ()
    views = {encode(name): np.frombuffer(content, np.uint8) for name, content in files}
    entries = [
        DataInfo(location=n, bytes=v.ctypes.data, byte_count=v.size) for n, v in views.items()
    ]
    info = JobInfo(
        task=task,
        external_data_count=len(entries),
        external_data=pointers_to(DataInfo, entries),
        option_count=len(flags),
        options=array_of(c_char_p, flags),
        constant_count=len(constants),
        constants=pointers_to(TensorInfo, [describe_constant(*each) for each in constants.items()]),
    )
    if not isinstance(model, str | os.PathLike):
        content = model if isinstance(model, bytes) else model.SerializeToString()
        info.model_bytes, info.model_byte_count = content, len(content)
        if not isinstance(data, Mapping):
            info.model_path = encode(Path(data, "model.onnx"))
    elif isinstance(data, Mapping):
        info.model_path = encode(model)
    else:
        raise TypeError("a model that is given by its path has its external data beside it")
    may_use_device = any(flag == b"--tune" or b"native" in flag for flag in flags)
    device_use = _runtime.DeviceUse() if may_use_device else None
    return finished(info, (constants, views, device_use), options.get("progress"))


@overload
def compile(model: Model, output: None = None, **options: Unpack[CompileOptions]) -> bytes: ...
@overload
def compile(model: Model, output: FilePath, **options: Unpack[CompileOptions]) -> Path: ...
def compile(
    model: Model, output: FilePath | None = None, **options: Unpack[CompileOptions]
) -> bytes | Path:
    """Compile an ONNX file, its bytes or a ModelProto. Returns `output`, or else the pack."""
    destination = "-" if output is None else Path(output).absolute()
    with perform(_library.TASK_COMPILE, model, options, "-o", destination) as result:
        pack: bytes = result.output[: result.output_byte_count]
    return pack if output is None else Path(output)


def check_nodes(model: Model, **options: Unpack[CompileOptions]) -> list[NodeVerdict]:
    """A verdict on each node of the model's graph, in its order."""
    with perform(_library.TASK_CHECK_NODES, model, options) as result:
        return [
            NodeVerdict(
                decode(node.name),
                decode(node.domain),
                decode(node.op_type),
                SUPPORTS[node.support],
                decode(node.cause),
                decode(node.way_out),
            )
            for node in (each.contents for each in result.nodes[: result.node_count])
        ]
