"""lit's settings. vkmlc-opt and FileCheck come from PATH, or from lit's --path."""

from pathlib import Path

import lit.formats

tests = Path(__file__).resolve().parent

config.name = "vkmlc"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = str(tests)
config.test_exec_root = lit_config.params.get("output", str(tests.parent / "build/test/lit"))
