"""Give one of the fuzzers in test/fuzz its first inputs, and run it."""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterator
from io import BytesIO
from itertools import product
from pathlib import Path

import numpy as np
import onnx

ROOT = Path(__file__).parents[2]
MAX_BYTES = {"model": 1 << 14, "pack": 1 << 17, "npy": 1 << 10}


def models() -> Iterator[bytes]:
    """ONNX's own cases. In a copy of each, all inputs but the first are constants."""
    for file in sorted(Path(onnx.__file__).parent.glob("backend/test/data/*/*/model.onnx")):
        yield file.read_bytes()
        model = onnx.load(file)
        for number, port in list(enumerate(model.graph.input))[1:]:
            value = file.parent / f"test_data_set_0/input_{number}.pb"
            if value.exists() and port.type.HasField("tensor_type"):
                model.graph.initializer.append(onnx.load_tensor(value))
                model.graph.initializer[-1].name = port.name
        yield model.SerializeToString()


def packs() -> Iterator[bytes]:
    return map(Path.read_bytes, ROOT.glob("test/compatibility/*/*.vkpack"))


def arrays() -> Iterator[bytes]:
    for kind, shape, major in product(["<f4", ">i8", "?", "f2"], [(), (0,), (2, 3)], [1, 2, 3]):
        file = BytesIO()
        np.lib.format.write_array(file, np.ones(shape, kind, order="F"), (major, 0))
        yield file.getvalue()


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("folder", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("name", choices=MAX_BYTES)
    parser.add_argument("--seconds", type=int, default=900)
    args, for_libfuzzer = parser.parse_known_args()
    corpus = args.folder / f"{args.name}-corpus"
    if not corpus.exists():
        corpus.mkdir()
        for number, seed in enumerate({"model": models, "pack": packs, "npy": arrays}[args.name]()):
            if len(seed) <= MAX_BYTES[args.name]:
                (corpus / f"seed-{number}").write_bytes(seed)
    command = [
        args.folder / f"fuzz-{args.name}",
        corpus,
        f"-max_total_time={args.seconds}",
        f"-max_len={MAX_BYTES[args.name]}",
        f"-artifact_prefix={args.folder}/{args.name}-",
        "-timeout=60",
        *for_libfuzzer,
    ]
    # MLIR and protobuf are not instrumented, and do not keep up the marks that their headers set.
    options = "allow_user_poisoning=0:detect_container_overflow=0:handle_abort=1"
    environment = {"ASAN_OPTIONS": options, **os.environ}
    return subprocess.run(command, cwd=args.folder, env=environment, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
