"""The compiler. It runs as a process of its own, so LLVM never enters the caller's."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, Protocol, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from vkmlc._commands import path_of

SECONDS_TO_END = 5


class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


FilePath = str | os.PathLike[str]
Model = FilePath | bytes | ModelProto


class CompileError(RuntimeError):
    """The compiler's own message, with the node, the cause and the way out."""


class CompileOptions(TypedDict, total=False):
    """The flags of the `vkmlc` command. `flags` takes those that have no name here."""

    target: str | Sequence[str]
    precision: Literal["fp32", "fp16"]
    shapes: Mapping[str, Sequence[int]]
    dims: Mapping[str, int | tuple[int, int]]
    constants: Mapping[str, ArrayLike]
    states: Mapping[str, str]
    images: Mapping[str, str]
    flags: Sequence[str]


def flags_for(options: CompileOptions, work: Path) -> Iterator[str]:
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
    for number, (name, value) in enumerate(options.get("constants", {}).items()):
        np.save(work / f"{number}.npy", value)
        yield f"--const={name}={work / f'{number}.npy'}"
    yield from (f"--state={name}={output}" for name, output in options.get("states", {}).items())
    for name, form in options.get("images", {}).items():
        yield f"--image={name}={form}" if form else f"--image={name}"
    yield from options.get("flags", ())


def run_compiler(arguments: Sequence[FilePath]) -> subprocess.CompletedProcess[bytes]:
    """The compiler ends with this call or this process, and keeps what it has tuned."""
    command = [path_of("vkmlc"), f"--end-with-parent={os.getpid()}", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            output, errors = process.communicate()
        except BaseException:
            process.terminate()  # which, unlike a kill, lets it remove a half-written file
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(SECONDS_TO_END)
            raise
        finally:
            process.kill()
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


@overload
def compile(model: Model, output: None = None, **options: Unpack[CompileOptions]) -> bytes: ...
@overload
def compile(model: Model, output: FilePath, **options: Unpack[CompileOptions]) -> Path: ...
def compile(
    model: Model, output: FilePath | None = None, **options: Unpack[CompileOptions]
) -> bytes | Path:
    """Compile an ONNX file, its bytes or a ModelProto. Returns `output`, or else the pack."""
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        if not isinstance(model, str | os.PathLike):
            content = model if isinstance(model, bytes) else model.SerializeToString()
            model = work / "model.onnx"
            model.write_bytes(content)
        arguments: list[FilePath] = ["--quiet", *flags_for(options, work)]
        arguments += ["-o", "-" if output is None else Path(output).absolute(), "--", model]
        done = run_compiler(arguments)
        if done.returncode != 0:
            message = done.stderr.decode(errors="replace").replace(f"{work}{os.sep}", "").strip()
            raise CompileError(message or f"vkmlc ended with status {done.returncode}")
    return done.stdout if output is None else Path(output)
