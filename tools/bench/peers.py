"""Install pip packages on demand, apart from the pinned environment."""

import hashlib
import sys
from pathlib import Path

from tools.bench.engine import call
from tools.bench.folders import fill_once

REQUIREMENTS = Path(__file__).with_name("requirements.txt")


def install(requirements: Path = REQUIREMENTS, *, dependencies: bool = False) -> Path:
    """The folder that holds the packages: by default, the benchmark's peers."""

    def fill(folder: Path) -> None:
        print(f"installing {requirements}; this happens once", file=sys.stderr)
        pip = [sys.executable, "-m", "pip", "install", "--only-binary=:all:"]
        pip += [] if dependencies else ["--no-deps"]
        call(*pip, "--target", folder, "--requirement", requirements)

    return fill_once(f"peers-{hashlib.sha256(requirements.read_bytes()).hexdigest()[:12]}", fill)
