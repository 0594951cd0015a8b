"""Run clang-tidy in parallel, skipping what passed before, in this clone or another."""

import hashlib
import json
import os
import re
import subprocess
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path


class Fingerprints:
    """Digests of all that decides a file's verdict, wherever the clone and its build lie."""

    def __init__(self, root: Path, build: Path) -> None:
        self.root, self.build = root, build
        self.of_file = cache(lambda file: self._digest(bytes(file) + b"\0" + file.read_bytes()))

    def _digest(self, text: bytes) -> str:
        text = text.replace(bytes(self.build), b"<build>").replace(bytes(self.root), b"<root>")
        return hashlib.sha256(text).hexdigest()

    def of(self, command: str, files: Iterable[Path]) -> str:
        return self._digest("\0".join([command, *sorted(map(self.of_file, files))]).encode())


def dependencies(build: Path, output: str) -> set[Path]:
    """The files that the compiler read for an object file, its source among them."""
    command = ["ninja", "-t", "deps", os.path.relpath(build / output, build)]
    _, *lines = subprocess.check_output(command, cwd=build, text=True).splitlines()
    return {Path(os.path.normpath(build / line.strip())) for line in lines if line.strip()}


def write_database(entries: list[dict[str, str]], folder: Path) -> None:
    """A clang-tidy that is newer than the compiler cannot read its precompiled header."""
    precompiled = re.compile(r'-Xclang -include-pch -Xclang ("[^"]*"|\S+)')
    plain = [entry | {"command": precompiled.sub("", entry["command"])} for entry in entries]
    folder.mkdir(exist_ok=True)
    (folder / "compile_commands.json").write_text(json.dumps(plain))


def check(files: list[Path], root: Path, build: Path, program: str = "clang-tidy") -> bool:
    """Check the files that the build compiles, and through them the headers."""
    database = json.loads((build / "compile_commands.json").read_text())
    entries = [entry for entry in database if Path(entry["file"]) in files]
    write_database(entries, build / "tidy")
    passed = Path(os.environ["VKMLC_CACHE_DIR"], "clang-tidy")
    passed.mkdir(exist_ok=True)
    fingerprints = Fingerprints(root, build)

    def verdict(entry: dict[str, str]) -> str:
        source, read = Path(entry["file"]), dependencies(build, entry["output"])
        configs = [config for up in source.parents if (config := up / ".clang-tidy").exists()]
        # Both name their pinned environments, and so the tools' versions.
        stamp = passed / fingerprints.of(program + entry["command"], [*read, *configs])
        if stamp.exists():
            return "unchanged"
        command = [program, "--quiet", "-p", str(build / "tidy"), str(source)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            print(done.stdout + done.stderr, flush=True)
            return "failed"
        if read:  # A file that was never built has no list of its headers.
            stamp.touch()
        return "clean"

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(verdict, entries))
    counts = (f"{verdicts.count(kind)} {kind}" for kind in ("clean", "unchanged", "failed"))
    print(f"clang-tidy: {', '.join(counts)}")
    return "failed" not in verdicts
