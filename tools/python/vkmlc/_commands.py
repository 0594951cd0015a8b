"""The two commands, which lie inside the package."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NoReturn


def become(command: str) -> NoReturn:
    path = Path(__file__).parent / "bin" / command
    if os.name == "nt":  # its exec returns to the shell at once
        sys.exit(subprocess.call([path, *sys.argv[1:]]))
    os.execv(path, [command, *sys.argv[1:]])


def vkmlc() -> NoReturn:
    become("vkmlc")


def vkpack() -> NoReturn:
    become("vkpack")
