"""Make installed binaries independent of the conda environment that built them."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

# Opened at run time, so no binary names it.
VULKAN_LOADER = "libvulkan.so.1"
# Packages whose code is inside our own binaries, from headers or static libraries.
COMPILED_IN = {"cli11", "flatbuffers", "llvmdev", "mlir", "nanobind", "nlohmann_json", "xxhash"}


def binaries_in(folder: Path) -> list[Path]:
    files = [*folder.glob("bin/*"), *folder.glob("lib/*.so*"), *folder.glob("*.so")]
    return [file for file in files if not file.is_symlink()]


def copy_libraries(environment: Path, folder: Path) -> set[Path]:
    """Copy in the environment's libraries that the binaries need, and return the originals.

    The environment has no glibc, so that stays the machine's.
    """

    def needed_by(binary: Path) -> list[str]:
        command = [environment / "bin/patchelf", "--print-needed", binary]
        return subprocess.check_output(list(map(str, command)), text=True).split()

    wanted = [VULKAN_LOADER, *(name for file in binaries_in(folder) for name in needed_by(file))]
    originals = set()
    while wanted:
        name = wanted.pop()
        original, copy = environment / "lib" / name, folder / "lib" / name
        if original.exists() and not copy.exists():
            shutil.copy(original, copy)
            originals.add(original.resolve())
            wanted += needed_by(copy)
    return originals


def relocate(environment: Path, binary: Path, libraries: Path) -> None:
    # In this order: strip can damage a file that patchelf has rearranged.
    subprocess.run([environment / "bin/llvm-strip", "--strip-unneeded", binary], check=True)
    rpath = f"$ORIGIN/{os.path.relpath(libraries, binary.parent)}".removesuffix("/.")
    subprocess.run([environment / "bin/patchelf", "--set-rpath", rpath, binary], check=True)


def copy_licences(environment: Path, libraries: Iterable[Path], folder: Path) -> None:
    """Copy the licences of the packages that own `libraries`, and of those compiled in."""
    names = {str(library.relative_to(environment.resolve())) for library in libraries}
    index = []
    for record in sorted(environment.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if package["name"] not in COMPILED_IN and names.isdisjoint(package["files"]):
            continue
        # Most packages leave their licence in conda's package cache. GCC's install theirs.
        cached = Path(package["extracted_package_dir"], "info", "licenses")
        texts = {file.name: file for file in cached.rglob("*") if file.is_file()}
        installed = [environment / name for name in package["files"] if "share/licenses/" in name]
        texts |= {file.name: file for file in installed}
        if not texts:
            sys.exit(
                f"package: error: no licence for {package['name']} in {cached}\n"
                f"package: note: if conda's cache was cleaned, remove {environment} and try again"
            )
        (folder / package["name"]).mkdir(parents=True)
        for name, file in texts.items():
            shutil.copy(file, folder / package["name"] / name)
        index.append(f"{package['name']} {package['version']}: {package['license']}\n")
    (folder / "INDEX").write_text("".join(index))


def bundle(environment: Path, folder: Path) -> None:
    libraries = copy_libraries(environment, folder)
    for binary in binaries_in(folder):
        relocate(environment, binary, folder / "lib")
    copy_licences(environment, libraries, folder / "licenses")


if __name__ == "__main__":
    bundle(*map(Path, sys.argv[1:]))
