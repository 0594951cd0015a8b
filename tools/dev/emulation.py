"""Commands that run programs of other platforms here: AArch64's under QEMU, Windows' under Wine."""

import os
import shutil
import sys
from pathlib import Path

from tools.bench.engine import call
from tools.dev import debian

MESA = "mesa-vulkan-drivers", "mesa-drm-shim"
# These work only where Debian installs them.
WINE = "wine", "wine64", "xvfb", "xauth"


def arm64_root() -> Path:
    return debian.unpack(*(f"{each}:arm64" for each in MESA), "qemu-user")


def arm64_loader() -> list[str | Path]:
    root = arm64_root()
    libraries = root / "usr/lib/aarch64-linux-gnu"
    # QEMU's default CPU signs pointers, which is slow to emulate.
    qemu = root / "usr/bin/qemu-aarch64", "-cpu", "cortex-a76"
    return [*qemu, libraries / "ld-linux-aarch64.so.1", "--library-path", libraries]


def under_qemu() -> list[str | Path]:
    """With Debian's lavapipe for arm64."""
    driver = arm64_root() / "usr/share/vulkan/icd.d/lvp_icd.json"
    return ["env", f"VK_DRIVER_FILES={driver}", "VK_LOADER_DRIVERS_DISABLE=", *arm64_loader()]


def under_wine(*folders_of_dlls: Path) -> list[str | Path]:
    """With the environment's lavapipe. Wine offers Vulkan only if it has a display."""
    if not all(map(shutil.which, ("wine", "xvfb-run", "xauth"))):
        print(f"dev: installing {', '.join(WINE)}", file=sys.stderr)
        apt = *(["sudo", "--non-interactive"] if os.geteuid() else []), "apt-get", "-qq"
        call(*apt, "update")
        call(*apt, "install", "--no-install-recommends", *WINE)
    [driver] = Path(sys.prefix).glob("share/vulkan/icd.d/lvp_icd.*.json")
    settings = {
        "LC_ALL": "C.UTF-8",
        "LD_LIBRARY_PATH": Path(sys.prefix, "lib"),
        "PYTHONPATH": "",
        "VK_DRIVER_FILES": driver,
        "VK_LOADER_DRIVERS_DISABLE": "",
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe=",
        "WINEPATH": ";".join(map(str, folders_of_dlls)),
        "WINEPREFIX": Path(os.environ["VKMLC_CACHE_DIR"], "wine"),
    }
    # Wine's server must not outlive its display, nor serve two at once.
    script = 'wine "$@"; status=$?; wineserver --kill; wineserver --wait; exit $status'
    lock = "flock", "--close", f"{settings['WINEPREFIX']}.lock"
    return [
        *lock,
        "xvfb-run",
        "-a",
        "env",
        *(f"{k}={v}" for k, v in settings.items()),
        "sh",
        "-c",
        script,
        "wine",
    ]
