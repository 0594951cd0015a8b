"""Clones share the caches of ccache and clang-tidy, which must never hide a change."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tools.dev import tidy

ROOT = Path(__file__).parents[2]
SOURCES = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.25)
        project(tiny C CXX)
        set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
        add_executable(tiny main.cpp)
        target_compile_options(tiny PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
        target_precompile_headers(tiny PRIVATE precompiled.h)
    """,
    "precompiled.h": "#pragma once\ninline int first() { return 1; }\n",
    "plain.h": "inline int second() { return 10; }\n",
    "main.cpp": '#include "plain.h"\nint main() { return first() + second(); }\n',
}


@pytest.fixture
def clones(tmp_path):
    folders = [tmp_path / "a", tmp_path / "deeper/b"]
    for folder in folders:
        shutil.copytree(ROOT / "tools/dev", folder / "tools/dev")
        for name in ("dev", "CMakePresets.json", "environment.yml", ".clang-tidy"):
            shutil.copy(ROOT / name, folder)
        for name, text in SOURCES.items():
            (folder / name).write_text(text)
    return folders


def build(clone):
    """Returns the program's exit status, and whether ccache already had its object file."""
    log = clone / "ccache.log"
    log.write_text("")
    env = {**os.environ, "VKMLC_BUILD_DIR": "", "VKMLC_CMAKE_ARGS": "", "VKMLC_PRESET": ""}
    env["CCACHE_STATSLOG"] = str(log)
    subprocess.run([clone / "dev", "build"], env=env, check=True)
    return subprocess.run(clone / "build/tiny").returncode, "cache_hit" in log.read_text()


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def test_second_clone_reuses_objects_but_not_the_precompiled_header(clones, tmp_path, monkeypatch):
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    first, second = clones
    assert build(first) == (11, False)
    shutil.rmtree(first)
    assert build(second) == (11, True)
    edit(second / "plain.h", "10", "20")
    assert build(second) == (21, False)
    edit(second / "precompiled.h", "1", "2")
    assert build(second) == (22, False)


def test_clang_tidy_skips_only_what_passed_unchanged(clones, tmp_path, monkeypatch, capsys):
    def check(clone):
        build(clone)
        tidy.check([clone / "main.cpp"], clone, clone / "build")
        return capsys.readouterr().out

    monkeypatch.setenv("VKMLC_CACHE_DIR", str(tmp_path))
    first, second = clones
    assert "1 clean" in check(first)
    assert "1 unchanged" in check(second)
    edit(second / "plain.h", "return 10;", "int Ten = 10; return Ten;")
    assert "1 failed" in check(second)
    assert "1 failed" in check(second)
    edit(first / ".clang-tidy", "FunctionCase: camelBack", "FunctionCase: UPPER_CASE")
    assert "1 failed" in check(first)
