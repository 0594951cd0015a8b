"""Exports and packs take a while to make, so they are kept in a folder."""

import hashlib
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import vkmlc

KEPT = Path("build-examples/kept")
CACHES = "--state=past_key_values.*=present.*"


def keep(key: object, make: Callable[[Path], object]) -> Path:
    """The file or folder that `make` writes. It appears whole or not at all."""
    path = KEPT / hashlib.sha256(repr(key).encode()).hexdigest()[:16]
    if not path.exists():
        KEPT.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=KEPT) as work:
            make(Path(work, "draft"))
            Path(work, "draft").rename(path)
    return path


def find_export(model: str, file: str, export: Callable[[str, Path], object]) -> Path:
    """`file` of a folder that has it, or else of an export of the model of that name or folder."""
    for found in Path(model, file), Path(model, "onnx", file):
        if found.exists():
            return found
    key = Path(model).resolve() if Path(model).exists() else model
    return keep((key, file), lambda folder: export(model, folder)) / file


def load(model: Path, flags: Sequence[str], seed: int = 0) -> vkmlc.InferenceSession:
    key = model.resolve(), model.stat().st_mtime_ns, flags, vkmlc.__version__
    command = ["vkmlc", str(model), *flags, "-o"]
    pack = keep(key, lambda path: subprocess.check_call([*command, path], stdout=sys.stderr))
    return vkmlc.InferenceSession(pack, seed=seed)
