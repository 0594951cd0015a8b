"""The chips that Mesa's drivers compile for without a GPU. They make pipelines, and run nothing.

As a program, this is `VKMLC_DRIVER=CHIP ./dev exec COMMAND...`.
"""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from tools.bench.engine import EngineError, cause_in
from tools.dev import cross, debian
from tools.dev.emulation import MESA, arm64_loader, arm64_root


@dataclass(frozen=True)
class Driver:
    manifest: str
    shim: str  # a library of Mesa's that poses as the kernel's driver
    columns: dict[str, str]  # our headings for the driver's figures; registers and occupancy first
    spills: dict[str, str]  # those that must be zero. Arrays that fit no registers count too
    is_emulated: bool = False


RADV = Driver(
    "radeon",
    "amdgpu",
    {
        "VGPRs": "VGPRs",
        "waves/SIMD": "Subgroups per SIMD",
        "SGPRs": "SGPRs",
        "shared B": "LDS size",
    },
    {"spilled V": "Spilled VGPRs", "spilled S": "Spilled SGPRs", "scratch B": "Scratch size"},
)
NVK = Driver(
    "nouveau",
    "nouveau",
    {"GPRs": "Number of GPRs", "warps/SM": "Max warps/SM", "to GPRs": "Spills to reg"},
    {"spills": "Spills to memory", "scratch B": "SLM size"},
)
TURNIP = Driver(
    "freedreno",
    "freedreno",
    {
        "vec4s": "Registers used",
        "waves/core": "Max Waves Per Core",
        "halves": "Half-registers used",
    },
    {"stores": "STP Count", "loads": "LDP Count"},
)
HONEYKRISP = Driver(
    "asahi",
    "asahi",
    {"half GPRs": "GPRs", "threads": "Threads"},
    {"spills": "Spills", "scratch B": "Scratch"},
)
PANVK = Driver(
    "panfrost",
    "panfrost",
    {"registers": "Registers used", "threads": "Threads"},
    {"spills": "Spills", "fills": "Fills"},
    is_emulated=True,
)


@dataclass(frozen=True)
class Chip:
    driver: Driver
    identity: dict[str, str]  # what tells the shim which chip to be
    targets: tuple[str, ...]  # its vendor's, and what it takes from a default pack
    has_matrices: bool = False


CHIPS = {
    "navi21": Chip(RADV, {"AMDGPU_GPU_ID": "NAVI21"}, ("amd", "desktop", "portable")),
    "gfx1100": Chip(RADV, {"AMDGPU_GPU_ID": "NAVI31"}, ("amd", "desktop", "portable"), True),
    "gfx1201": Chip(RADV, {"AMDGPU_GPU_ID": "gfx1201"}, ("amd", "desktop"), True),
    "ampere": Chip(NVK, {"NOUVEAU_CHIPSET": "172"}, ("nvidia", "desktop"), True),
    "adreno-740": Chip(TURNIP, {"FD_GPU_ID": "740"}, ("adreno", "portable")),
    "apple-m1": Chip(HONEYKRISP, {}, ("apple", "desktop")),
    "mali-g610": Chip(PANVK, {"PAN_GPU_ID": "a867"}, ("mali", "portable")),
}


@cache
def aarch64_vkpack() -> Path:
    return cross.build(cross.AARCH64, "vkpack-tool") / "bin/vkpack"


def on_chip(name: str, program: str, *arguments: str | Path) -> list[str | Path]:
    """The command that runs a program with that chip as its only device."""
    chip = CHIPS[name]
    start: list[str | Path]
    if chip.driver.is_emulated:
        if program != "vkpack":
            raise EngineError(f"{name} serves only `vkpack`")
        # Debian builds Mali's driver for no x86.
        root, start = arm64_root(), arm64_loader()
        path = str(aarch64_vkpack())
    else:
        root = debian.unpack(*MESA)
        libraries, path = root / "usr/lib/x86_64-linux-gnu", shutil.which(program) or program
        # Mesa may need a newer C library than the machine's, and that needs its own loader.
        start = [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries]
    manifest = root / f"usr/share/vulkan/icd.d/{chip.driver.manifest}_icd.json"
    settings = chip.identity | {"VK_DRIVER_FILES": str(manifest), "VKPACK_DEVICE": ""}
    return [
        *("env", *(f"{key}={value}" for key, value in settings.items()), *start),
        *("--preload", f"lib{chip.driver.shim}_noop_drm_shim.so", path, *arguments),
    ]


def compile_kernels(chip: str, pack: Path, variant: str, **settings: str) -> tuple[Any, str]:
    """The kernels of `vkpack kernels --json`, and what the driver has logged."""
    command = on_chip(chip, "vkpack", "kernels", pack, "--variant", variant, "--json")
    done = subprocess.run(
        command, env=os.environ | settings, capture_output=True, errors="replace", check=False
    )
    if done.returncode != 0:
        cause = cause_in(f"{done.stderr}\nthe status is {done.returncode}")
        raise EngineError(f"{chip} {variant}".strip() + f": {cause}", done.stderr, done.returncode)
    return json.loads(done.stdout)["kernels"], done.stderr


def main(chip: str, *command: str) -> None:
    if chip not in CHIPS:
        print(
            f"dev: error: the drivers are unkind, swiftshader, {', '.join(CHIPS)}", file=sys.stderr
        )
        sys.exit(2)
    os.execvp("env", tuple(on_chip(chip, *command)))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except EngineError as error:
        sys.exit(f"dev: error: {error}")
