"""`vkpack kernels` for arm64, to run under QEMU: Debian builds Mali's driver for no x86."""

import fcntl
import os
import sys
from functools import cache
from pathlib import Path

from tools.bench.engine import ROOT, call


@cache
def build_vkpack(sysroot: Path) -> Path:
    """Builds it beside the build folder, and so keeps it in step with the runtime's sources."""
    build, env = Path(f"{os.environ['VKMLC_BUILD_DIR']}-arm64"), Path(sys.prefix)
    build.mkdir(exist_ok=True)
    options = {"SYSTEM_NAME": "Linux", "SYSROOT": sysroot, "PREFIX_PATH": env, "LINKER_TYPE": "LLD"}
    for language, compiler in ("C", "clang"), ("CXX", "clang++"):
        options[f"{language}_COMPILER"] = env / "bin" / compiler
        options[f"{language}_COMPILER_TARGET"] = "aarch64-linux-gnu"
        options[f"{language}_COMPILER_LAUNCHER"] = ROOT / "tools/dev/cached-compile.sh"
    flags = [f"-DCMAKE_{name}={value}" for name, value in options.items()]
    stamp = build / "dev-arguments"
    with (build / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != str(flags):
            print(f"dev: building {build}", file=sys.stderr)
            call("cmake", "--fresh", "-GNinja", "-S", "tools/dev/arm64", "-B", build, *flags)
            stamp.write_text(str(flags))
        call("cmake", "--build", build)
    return build / "vkpack-kernels"
