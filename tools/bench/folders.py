"""Folders that are slow to fill, and so are kept in the cache."""

import fcntl
import os
import tempfile
from collections.abc import Callable
from pathlib import Path


def fill_once(name: str, fill: Callable[[Path], object]) -> Path:
    """The folder appears whole or not at all. A process that finds another at work waits for it."""
    folder = Path(os.environ["VKMLC_CACHE_DIR"], name)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as work:
                draft = Path(work, name)
                draft.mkdir()
                fill(draft)
                draft.rename(folder)
    return folder
