"""Install the peers' packages on demand, apart from the pinned environment."""

import hashlib
import os
import sys
import tempfile
from pathlib import Path

from tools.bench.engine import call

REQUIREMENTS = Path(__file__).with_name("requirements.txt")


def install() -> Path:
    """The folder that holds the packages."""
    digest = hashlib.sha256(REQUIREMENTS.read_bytes()).hexdigest()[:12]
    folder = Path(os.environ["VKMLC_CACHE_DIR"], f"peers-{digest}")
    if not folder.exists():
        print(f"installing the peers in {folder}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=folder.parent) as work:
            draft = Path(work, "peers")
            pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--only-binary=:all:"]
            call(*pip, "--target", draft, "--requirement", REQUIREMENTS)
            draft.rename(folder)
    return folder
