"""Make a relocatable archive of the tools from a build folder, and print its path."""

import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tools.dev.bundle import bundle

ROOT = Path(__file__).resolve().parents[2]
# What gpu-check needs of the source tree.
SCRIPTS = ("tools/bench/*.py", "tools/gpu/*.py", "tools/zoo/export_zoo.py")


def copy_scripts(folder: Path) -> None:
    shutil.copy(ROOT / "tools" / "gpu" / "gpu-check", folder)
    shared = folder / "share" / "vkmlc"
    for file in (file for pattern in SCRIPTS for file in ROOT.glob(pattern)):
        copy = shared / file.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    # Or any installed package that is called `tools` would win over this folder.
    (shared / "tools" / "__init__.py").touch()


def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main(build: Path) -> None:
    settings = (build / "CMakeCache.txt").read_text()
    [version] = re.findall(r"^CMAKE_PROJECT_VERSION:STATIC=(.*)", settings, re.MULTILINE)
    name = f"vkmlc-{version}-linux-{platform.machine()}"
    with tempfile.TemporaryDirectory(dir=build) as work:
        folder, draft = Path(work, name), Path(work, f"{name}.tar.xz")
        subprocess.check_output(["cmake", "--install", build, "--prefix", folder])
        bundle(Path(sys.prefix), folder)
        shutil.copy(ROOT / "LICENSE", folder)
        copy_scripts(folder)
        with tarfile.open(draft, "w:xz") as archive:
            archive.add(folder, name, filter=without_owner)
        result = draft.replace(build / draft.name)
    print(f"{result.stat().st_size / 1e6:.1f} MB", file=sys.stderr)
    print(result)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
