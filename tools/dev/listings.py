"""The kernels that a build or a revision of the compiler prints, kept in the cache."""

import gzip
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from tools.bench.engine import ROOT, TIMEOUT_S, EngineError, call
from tools.bench.folders import fill_once
from tools.gpu.judge import call_compiler

# Above each kernel stand its variant and its name, which ends in its number within the variant.
HEADING = re.compile(r"^(?:;|//) (\S.* \S+_\d+)\n(?= *OpCapability|(?:// .*\n)?#version)", re.M)


@dataclass(frozen=True)
class Model:
    name: str
    file: Path
    inputs: dict[str, Path] = field(default_factory=dict)  # for those that must be constants


@dataclass(frozen=True)
class Listing:
    kernels: dict[str, str]  # code by "variant name"
    refusal: str = ""


def digest(*files: Path) -> str:
    total = hashlib.sha256()
    for file in files:
        with file.open("rb") as contents:
            total.update(hashlib.file_digest(contents, "sha256").digest())
    return total.hexdigest()[:16]


def digest_text(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def split_kernels(text: str) -> dict[str, str]:
    before, *parts = HEADING.split(text)
    if before.strip():  # Were this passed over, nothing would be compared, and nothing differ.
        raise RuntimeError(f"compare: error: no kernel's heading is above {before[:80]!r}")
    return dict(zip(parts[::2], parts[1::2], strict=True))


def compiler_files(build: Path) -> list[Path]:
    return [build / "bin/vkmlc", *sorted(build.glob("lib/libvk*.so*"))]


def build_revision(revision: str, repository: Path = ROOT) -> Path:
    """Builds it with its own `./dev`, and keeps only the compiler."""
    try:
        commit = call("git", "rev-parse", "--verify", f"{revision}^{{commit}}", cwd=repository)
    except EngineError:
        raise RuntimeError(f"compare: error: {revision} is no build folder or revision") from None

    def fill(folder: Path) -> None:
        print(f"compare: building {revision}; this happens once", file=sys.stderr)
        with tempfile.TemporaryDirectory() as work:
            call("git", "archive", "-o", f"{work}/sources.tar", commit.strip(), cwd=repository)
            call("tar", "-xf", "sources.tar", cwd=Path(work))
            build = Path(work, "build")
            env = {**os.environ, "VKMLC_BUILD_DIR": str(build), "VKMLC_PRESET": ""}
            command = f"{work}/dev", "build", "vkmlc"
            if subprocess.run(command, env=env, stdout=2, check=False).returncode != 0:
                raise RuntimeError(f"compare: error: {revision} does not build")
            for file in compiler_files(build):
                (folder / file.parent.name).mkdir(exist_ok=True)
                shutil.copy(file, folder / file.parent.name, follow_symlinks=False)

    return fill_once(f"compare-{commit[:12]}", fill)


class Compiler:
    """The compiler of a build folder. The listings of its earlier builds are dropped."""

    def __init__(self, build: Path) -> None:
        self.build = build.resolve()
        if not (self.build / "bin/vkmlc").is_file():
            raise RuntimeError(f"compare: error: {build} has no bin/vkmlc")
        self.version = self.find_version()
        own = Path(os.environ["VKMLC_CACHE_DIR"], "compare", digest_text(self.build))
        self.cache = own / self.version
        self.cache.mkdir(parents=True, exist_ok=True)
        for stale in set(own.iterdir()) - {self.cache}:
            shutil.rmtree(stale, ignore_errors=True)

    def find_version(self) -> str:
        stats = (file.stat() for file in compiler_files(self.build))
        return digest_text(*((each.st_size, each.st_mtime_ns) for each in stats))

    def emit(self, model: Model, stage: str, targets: str, precision: str) -> Listing:
        # A profile's file may change under its name, and so may the local device.
        profiles = [Path(name) for name in targets.split(",") if Path(name).is_file()]
        read = *sorted(model.file.parent.glob(f"{model.file.name}*")), *model.inputs.values()
        entry = self.cache / digest_text(digest(*read, *profiles), stage, targets, precision)
        if entry.exists() and "native" not in targets.split(","):
            return Listing(**json.loads(gzip.decompress(entry.read_bytes())))
        listing = self.run(
            model, f"--emit={stage}", f"--target={targets}", f"--precision={precision}"
        )
        if self.find_version() != self.version:
            raise RuntimeError(f"compare: error: {self.build} was built again meanwhile")
        with tempfile.NamedTemporaryFile(dir=self.cache, delete=False) as draft:
            draft.write(gzip.compress(json.dumps(vars(listing)).encode(), compresslevel=1))
        Path(draft.name).replace(entry)
        return listing

    def run(self, model: Model, *flags: str) -> Listing:
        # A build that has been moved would find its libraries at the old place, or not at all.
        program = "env", f"LD_LIBRARY_PATH={self.build / 'lib'}", self.build / "bin/vkmlc"
        try:
            text = call_compiler(
                *program, model.file, *flags, inputs=dict(model.inputs), limit_s=TIMEOUT_S
            )
        except EngineError as problem:
            if problem.status != 1:
                raise RuntimeError(
                    f"compare: error: {self.build}, {model.name}: {problem}"
                ) from None
            return Listing({}, str(problem).removeprefix(f"{model.file}: "))
        return Listing(split_kernels(text))
