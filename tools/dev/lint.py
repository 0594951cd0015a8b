"""Check format, lints and types. Runs in the project's root, after a build."""

import os
import subprocess
import sys
from pathlib import Path

from tools.dev import tidy


def project_files(*patterns: str) -> list[str]:
    """Files that git tracks or would add."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", *patterns]
    names = subprocess.check_output(command, text=True).split("\0")
    return sorted({name for name in names if Path(name).is_file()})


def passes(*command: str) -> bool:
    return subprocess.run(command, check=False).returncode == 0


def main(build: Path, clang_tidy: str) -> int:
    native = project_files("*.c", "*.cpp", "*.h", "*.hpp", ":!*_generated.h")
    python = project_files("*.py", "*.pyi")
    typed = [name for name in python if not name.startswith("test/")]
    sources = [Path(name).resolve() for name in native]
    results = {
        "clang-format": passes("clang-format", "--dry-run", "--Werror", *native),
        "ruff check": passes("ruff", "check", *python),
        "ruff format": passes("ruff", "format", "--diff", *python),
        "mypy": passes("mypy", f"--cache-dir={os.environ['VKMLC_CACHE_DIR']}/mypy", *typed),
        "clang-tidy": tidy.check(sources, Path.cwd(), build, clang_tidy),
    }
    failed = [tool for tool, passed in results.items() if not passed]
    print(f"lint: error: {', '.join(failed)} failed" if failed else "lint: clean")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2]))
