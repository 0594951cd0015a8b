"""Debian's packages, unpacked into the cache with all their libraries, and without root."""

import getpass
import hashlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from tools.bench.engine import EngineError, call
from tools.bench.folders import fill_once

# Debian 13 itself has Mesa 25. Its backports have 26, and change far less often than unstable.
RELEASE, BACKPORTS = "trixie", "trixie-backports"
DEBIAN_RELEASES = (
    "bookworm",
    "trixie",
    "forky",
    "sid",
    "oldstable",
    "stable",
    "testing",
    "unstable",
)
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def find_mirror() -> str:
    if not (shutil.which("apt-get") and Path(KEYRING).exists()):
        raise EngineError(
            "packages are taken from Debian, which needs apt and debian-archive-keyring"
        )
    if mirror := os.getenv("VKMLC_DEBIAN_MIRROR"):
        return mirror
    sources = call(
        "apt-get", "indextargets", "--no-release-info", "--format=$(RELEASE) $(REPO_URI)"
    )
    for release, _, mirror in (line.partition(" ") for line in sources.splitlines()):
        if release in DEBIAN_RELEASES and "debian" in mirror:
            return mirror
    raise EngineError("apt knows no mirror of Debian; name one in VKMLC_DEBIAN_MIRROR")


def make_apt(work: Path, architectures: str, kind: str = "deb") -> tuple[str, ...]:
    """An apt-get that has lists of its own, and believes that nothing is installed."""
    source = f"{kind} [arch={architectures} signed-by={KEYRING}] {find_mirror()}"
    (work / "debian.list").write_text(f"{source} {RELEASE} main\n{source} {BACKPORTS} main\n")
    for folder in "lists/partial", "archives/partial", "empty":
        (work / folder).mkdir(parents=True)
    options = {
        "Dir::Etc::SourceList": work / "debian.list",
        "Dir::Etc::SourceParts": work / "empty",
        "Dir::State::Lists": work / "lists",
        "Dir::State::Status": os.devnull,
        "Dir::Cache": work,
        "Debug::NoLocking": 1,
        "APT::Architectures": architectures,
        "APT::Sandbox::User": getpass.getuser(),
    }
    apt = "apt-get", "-qq", *(f"-o{name}={value}" for name, value in options.items())
    call(*apt, "update", "--error-on=any")
    return apt


def download(packages: tuple[str, ...], work: Path) -> list[Path]:
    apt = make_apt(work, ",".join(sorted({each.partition(":")[2] or "amd64" for each in packages})))
    call(*apt, "install", "--download-only", "--no-install-recommends", "-t", BACKPORTS, *packages)
    return sorted(work.glob("archives/*.deb"))


def unpack(*packages: str) -> Path:
    """The root of a tree that holds those packages and all that they depend on."""

    def fill(root: Path) -> None:
        print(f"dev: fetching {', '.join(packages)}; this happens once", file=sys.stderr)
        with tempfile.TemporaryDirectory() as work:
            for file in download(packages, Path(work)):
                call("dpkg-deb", "--extract", file, root)
        (root / "lib").symlink_to("usr/lib")
        for emulator in root.glob("usr/bin/qemu-*"):  # Those for other CPUs take 500 MB.
            if emulator.name != "qemu-aarch64":
                emulator.unlink()

    digest = hashlib.sha256(repr((BACKPORTS, packages)).encode()).hexdigest()
    return fill_once(f"mesa-{digest[:12]}", fill)


def fetch_sources(*packages: str) -> Path:
    """A folder that holds the original sources of each, under its name."""

    def fill(root: Path) -> None:
        with tempfile.TemporaryDirectory() as work:
            apt = make_apt(Path(work), "amd64", "deb-src")
            call(*apt, "source", "--download-only", *packages, cwd=Path(work))
            for name in packages:
                [archive] = Path(work).glob(f"{name}_*.orig.tar.*[z2]")
                (root / name).mkdir()
                call("tar", "xf", archive, "--strip-components=1", "-C", root / name)

    return fill_once(f"sources-{RELEASE}-{'-'.join(packages)}", fill)
