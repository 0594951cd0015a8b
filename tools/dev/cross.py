"""Builds of libvkpack, `vkpack` and the thin provider for Windows and for AArch64."""

import fcntl
import hashlib
import os
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tools.bench.engine import ROOT, call
from tools.bench.folders import fill_once
from tools.dev import debian

ENVIRONMENT = Path(sys.prefix)
# Of the environment's headers, only those that suit any platform may be found.
HEADERS = "CLI", "flatbuffers", "nlohmann", "vk_video", "vulkan", "xxhash.h"
SETTINGS = "share/cmake/CLI11", "share/cmake/nlohmann_json"


@dataclass(frozen=True)
class Platform:
    name: str
    system: str
    triple: str
    conda: str
    prefix: str  # where conda puts its C libraries
    exif: str
    link_flags: str


# Nothing of MinGW's is left to find at run time.
WINDOWS = Platform(
    "windows-x86_64", "Windows", "x86_64-w64-mingw32", "win-64", "Library", "bin/libexif.dll",
    "-static-libgcc -static-libstdc++ -Wl,-Bstatic,-lstdc++,-lwinpthread,-Bdynamic",
)  # fmt: skip
AARCH64 = Platform(
    "linux-aarch64", "Linux", "aarch64-conda-linux-gnu", "linux-aarch64", "", "lib/libexif.so.12",
    "-Wl,--allow-shlib-undefined",
)  # fmt: skip


def create_environment(file: Path, name: str, **env: str) -> Path:
    prefix = Path(os.environ["VKMLC_CACHE_DIR"], name)
    script = 'source "$0" && create_environment "$@"'
    call("bash", "-ec", script, ROOT / "tools/dev/environment.sh", file, prefix, env=env)
    return prefix


def compilers() -> Path:
    return create_environment(ROOT / "tools/dev/cross-environment.yml", "cross")


def program(platform: Platform, name: str) -> Path:
    return compilers() / "bin" / f"{platform.triple}-{name}"


def conda_libraries(platform: Platform) -> Path:
    file = ROOT / "tools/dev/cross-libraries.yml"
    return create_environment(file, f"cross-{platform.conda}", CONDA_SUBDIR=platform.conda)


def sources() -> Path:
    return debian.fetch_sources("libexif", "googletest")


def toolchain(platform: Platform) -> dict[str, object]:
    return {
        "CMAKE_SYSTEM_NAME": platform.system,
        "CMAKE_C_COMPILER": program(platform, "gcc"),
        "CMAKE_CXX_COMPILER": program(platform, "g++"),
        "CMAKE_IGNORE_PREFIX_PATH": ENVIRONMENT,
    }


def configure(source: Path, folder: Path, options: dict[str, object]) -> None:
    flags = (f"-D{name}={value}" for name, value in options.items())
    call("cmake", "--fresh", "-GNinja", "-S", source, "-B", folder, *flags)


def build_exif(platform: Platform, prefix: Path) -> None:
    source, library = sources() / "libexif", prefix / platform.exif
    headers = prefix / "include/libexif"
    shutil.copytree(source / "libexif", headers, ignore=shutil.ignore_patterns("*.c"))
    (headers / "_stdint.h").write_text("#include <stdint.h>\n")
    (headers / "config.h").write_text('#define GETTEXT_PACKAGE "libexif"\n')
    if platform is WINDOWS:
        naming = f"-Wl,--out-implib,{prefix}/lib/libexif.dll.a"
    else:
        naming = f"-Wl,-soname,{library.name}"
        (prefix / "lib/libexif.so").symlink_to(library.name)
    call(
        program(platform, "gcc"), "-shared", "-fPIC", "-Os", "-s", "-static-libgcc", naming,
        f"-I{headers}", f"-I{headers.parent}", *source.glob("libexif/**/*.c"), "-lm", "-o", library,
    )  # fmt: skip


def own_libraries(platform: Platform) -> Path:
    """A prefix with what is built from source, and with the headers that suit any platform."""

    def fill(prefix: Path) -> None:
        for folder in "bin", "include", "lib", "share/cmake":
            (prefix / folder).mkdir(parents=True)
        for part in *(f"include/{name}" for name in HEADERS), *SETTINGS:
            call("cp", "-rL", ENVIRONMENT / part, prefix / part)
        build_exif(platform, prefix)
        with tempfile.TemporaryDirectory() as work:
            configure(sources() / "googletest", Path(work), toolchain(platform))
            call("cmake", "--build", work)
            call("cmake", "--install", work, "--prefix", prefix)

    recipe = repr((ENVIRONMENT, HEADERS, SETTINGS, platform.triple)).encode()
    return fill_once(f"cross-{platform.name}-{hashlib.sha256(recipe).hexdigest()[:12]}", fill)


def build(platform: Platform, *targets: str) -> Path:
    """Returns the build folder, which lies beside the main one."""
    folder, own = Path(f"{os.environ['VKMLC_BUILD_DIR']}-{platform.name}"), own_libraries(platform)
    options = toolchain(platform) | {
        "CMAKE_BUILD_TYPE": "MinSizeRel",
        "CMAKE_CXX_FLAGS": "-ffunction-sections",
        "CMAKE_CXX_COMPILER_LAUNCHER": ENVIRONMENT / "bin/ccache",
        "CMAKE_PREFIX_PATH": f"{own};{conda_libraries(platform) / platform.prefix}",
        "CMAKE_INSTALL_LIBDIR": "lib",
        "GLSLC": ENVIRONMENT / "bin/glslc",
        "FLATC": ENVIRONMENT / "bin/flatc",
        "VKMLC_BUILD_COMPILER": "OFF",
        "VKMLC_ONNXRUNTIME_INCLUDE_DIR": os.environ["VKMLC_ONNXRUNTIME_HEADERS"],
    }
    for kind in "EXE", "SHARED", "MODULE":
        options[f"CMAKE_{kind}_LINKER_FLAGS"] = f"-Wl,--gc-sections {platform.link_flags}"
    # `vkpack` would need GCC 13's.
    options["CMAKE_EXE_LINKER_FLAGS"] = f"{options['CMAKE_EXE_LINKER_FLAGS']} -static-libstdc++"
    folder.mkdir(exist_ok=True)
    stamp = folder / "dev-arguments"
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != str(options):
            print(f"dev: building {folder}", file=sys.stderr)
            configure(ROOT, folder, options)
            stamp.write_text(str(options))
        call("cmake", "--build", folder, "--parallel", str(os.cpu_count()), "--target", *targets)
    return folder
