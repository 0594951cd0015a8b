"""Make a relocatable archive of the tools from a build folder, and print its path."""

import json
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENT = Path(sys.prefix)
# Opened at run time, so no binary names it.
VULKAN_LOADER = "libvulkan.so.1"
# Packages whose code is inside our own binaries, from headers or static libraries.
COMPILED_IN = {"cli11", "flatbuffers", "llvmdev", "mlir", "nlohmann_json", "xxhash"}
# What gpu-check needs of the source tree.
SCRIPTS = ("tools/bench/*.py", "tools/gpu/*.py", "tools/zoo/export_zoo.py")


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def binaries_in(folder: Path) -> list[Path]:
    files = [*folder.glob("bin/*"), *folder.glob("lib/*.so*")]
    return [file for file in files if not file.is_symlink()]


def bundle_libraries(folder: Path) -> set[Path]:
    """Copy in the environment's libraries that the binaries need, and return the originals.

    The environment has no glibc, so that stays the machine's.
    """

    def needed_by(binary: Path) -> list[str]:
        return output_of("patchelf", "--print-needed", binary).split()

    wanted = [VULKAN_LOADER, *(name for file in binaries_in(folder) for name in needed_by(file))]
    originals = set()
    while wanted:
        name = wanted.pop()
        original, copy = ENVIRONMENT / "lib" / name, folder / "lib" / name
        if original.exists() and not copy.exists():
            shutil.copy(original, copy)
            originals.add(original.resolve())
            wanted += needed_by(copy)
    return originals


def relocate(binary: Path) -> None:
    # In this order: strip can damage a file that patchelf has rearranged.
    subprocess.run(["llvm-strip", "--strip-unneeded", binary], check=True)
    rpath = "$ORIGIN/../lib" if binary.parent.name == "bin" else "$ORIGIN"
    subprocess.run(["patchelf", "--set-rpath", rpath, binary], check=True)


def copy_licences(libraries: Iterable[Path], folder: Path) -> None:
    """Copy the licences of the packages that own `libraries`, and of those compiled in."""
    names = {str(library.relative_to(ENVIRONMENT.resolve())) for library in libraries}
    index = []
    for record in sorted(ENVIRONMENT.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if package["name"] not in COMPILED_IN and names.isdisjoint(package["files"]):
            continue
        # Most packages leave their licence in conda's package cache. GCC's install theirs.
        cached = Path(package["extracted_package_dir"], "info", "licenses")
        texts = {file.name: file for file in cached.rglob("*") if file.is_file()}
        installed = [ENVIRONMENT / name for name in package["files"] if "share/licenses/" in name]
        texts |= {file.name: file for file in installed}
        if not texts:
            sys.exit(
                f"package: error: no licence for {package['name']} in {cached}\n"
                f"package: note: if conda's cache was cleaned, remove {ENVIRONMENT} and try again"
            )
        (folder / package["name"]).mkdir(parents=True)
        for name, file in texts.items():
            shutil.copy(file, folder / package["name"] / name)
        index.append(f"{package['name']} {package['version']}: {package['license']}\n")
    (folder / "INDEX").write_text("".join(index))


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
        output_of("cmake", "--install", build, "--prefix", folder)
        libraries = bundle_libraries(folder)
        for binary in binaries_in(folder):
            relocate(binary)
        shutil.copy(ROOT / "LICENSE", folder)
        copy_scripts(folder)
        copy_licences(libraries, folder / "licenses")
        with tarfile.open(draft, "w:xz") as archive:
            archive.add(folder, name, filter=without_owner)
        result = draft.replace(build / draft.name)
    print(f"{result.stat().st_size / 1e6:.1f} MB", file=sys.stderr)
    print(result)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
