"""Install pip packages on demand, apart from the pinned environment."""

import hashlib
import os
import sys
import tempfile
from pathlib import Path

from tools.bench.engine import call

REQUIREMENTS = Path(__file__).with_name("requirements.txt")


def install(requirements: Path = REQUIREMENTS, *, dependencies: bool = False) -> Path:
    """The folder that holds the packages: by default, the benchmark's peers."""
    digest = hashlib.sha256(requirements.read_bytes()).hexdigest()[:12]
    folder = Path(os.environ["VKMLC_CACHE_DIR"], f"peers-{digest}")
    if not folder.exists():
        print(f"installing {requirements} in {folder}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=folder.parent) as work:
            draft = Path(work, "peers")
            pip = [sys.executable, "-m", "pip", "install", "--only-binary=:all:"]
            pip += [] if dependencies else ["--no-deps"]
            call(*pip, "--target", draft, "--requirement", requirements)
            draft.rename(folder)
    return folder
