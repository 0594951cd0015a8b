"""libvkmlc as a file: what it exports, and the manual's program on it."""

import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["VKMLC_BUILD_DIR"])
MODEL = ROOT / "docs/examples/digits/digits.onnx"


def save_example(folder):
    [source] = re.findall(r"```c\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.DOTALL)
    (folder / "compile.c").write_text(source)
    return folder / "compile.c"


def check_example(program, **options):
    done = subprocess.run([program, MODEL], capture_output=True, check=True, **options)
    flags = "--precision=fp16", "--target=desktop,portable", "-o", "-"
    assert done.stdout == subprocess.check_output(["vkmlc", MODEL, *flags])
    assert b"compiling kernels 1/" in done.stderr


def test_it_exports_its_header_and_nothing_else():
    declared = re.findall(
        r"VKMLC_API [^(;#]*?(vkmlc_\w+)\(", (ROOT / "compiler/include/vkmlc.h").read_text()
    )
    listing = "llvm-nm", "--dynamic", "--defined-only", "--just-symbol-name"
    exported = subprocess.check_output([*listing, BUILD / "lib/libvkmlc.so"], text=True).split()
    assert sorted(exported) == sorted(declared)


def test_the_manuals_program_is_c99_and_gives_the_commands_pack(tmp_path):
    program, libraries = tmp_path / "compile", BUILD / "lib"
    subprocess.check_call([
        "clang", "-std=c99", "-pedantic-errors", "-Wall", "-Werror", save_example(tmp_path),
        "-o", program, "-I", ROOT / "compiler/include", "-L", libraries, "-lvkmlc",
        f"-Wl,-rpath,{libraries},-rpath-link,{libraries}",
    ])  # fmt: skip
    check_example(program)
    done = subprocess.run([program, "absent.onnx"], capture_output=True, text=True)
    assert done.returncode == 1 and "absent.onnx: error: cannot read" in done.stderr
