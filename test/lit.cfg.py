"""lit's settings. vkmlc, vkmlc-opt and FileCheck come from PATH, or from lit's --path."""

import sys
from pathlib import Path

import lit.formats

tests = Path(__file__).resolve().parent

config.name = "vkmlc"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".onnxtxt"]
config.test_source_root = str(tests)
config.test_exec_root = lit_config.params.get("output", str(tests.parent / "build/test/lit"))
# Writes the test's models to files, and enters their folder.
split = f'"{sys.executable}" "{tests}/split_models.py" "%s" "%t" && cd "%t"'
config.substitutions.append(("%split-models", split))
