"""Includes point one way: a folder uses only those that a model has passed through before it."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
ROADS = {
    "compiler": """
        runtime/format dialects/Support dialects/Expr dialects/NN dialects/Plan dialects
        passes passes/Simplify passes/Checks passes/Fusion passes/Planning
        compiler/include compiler/Support compiler/Target
        compiler/Import/Onnx compiler/Import/Flow compiler/Import/Operators compiler/Import/Images
        compiler/Import compiler/Lower
        compiler/Codegen/Schedule compiler/Codegen/IR compiler/Codegen/Library
        compiler/Codegen/Kernels compiler/Codegen/Glsl compiler/Codegen/Spirv compiler/Codegen
        compiler/Pack compiler/Device compiler/Tuning compiler compiler/Verify
        tools/support compiler/Api
    """,
    "runtime": """
        runtime/include runtime/format runtime/support runtime/pack runtime/vulkan
        runtime/execution runtime/api
    """,
}


def includes_of(file):
    return re.findall(
        r'#include "((?:compiler|dialects|passes|runtime|tools|test)/.*)"', file.read_text()
    )


@pytest.mark.parametrize("road", ROADS)
def test_includes_point_back_along_the_road(road):
    order = ROADS[road].split()
    for position, folder in enumerate(order):
        for file in (ROOT / folder).glob("*.[ch]*"):
            for header in includes_of(file):
                assert Path(header).parent.as_posix() in order[: position + 1], f"{file}: {header}"


def test_every_folder_of_sources_is_on_a_road():
    tops = ("compiler", "dialects", "passes", "runtime")
    folders = {
        f.parent.relative_to(ROOT).as_posix() for t in tops for f in (ROOT / t).rglob("*.cpp")
    }
    assert folders <= set(" ".join(ROADS.values()).split())
