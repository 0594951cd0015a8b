"""The two commands, which lie inside the package."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NoReturn


def path_of(command: str) -> Path:
    return Path(__file__).parent / "bin" / command


def become(command: str) -> NoReturn:
    if os.name == "nt":  # its exec returns to the shell at once
        sys.exit(subprocess.call([path_of(command), *sys.argv[1:]]))
    os.execv(path_of(command), [command, *sys.argv[1:]])


def vkmlc() -> NoReturn:
    become("vkmlc")


def vkpack() -> NoReturn:
    become("vkpack")
