"""The process that imports an ONNX file into IREE and compiles it."""

import re
import sys
from pathlib import Path
from typing import Any

# First, so that the process takes its C++ library, which may be newer than IREE's.
import onnx

from tools.bench.worker import Request, serve

OLDEST_OPSET = 17  # IREE lacks older forms of several operators


def compile_model(request: Request) -> dict[str, Any]:
    from iree.compiler import CompilerToolError, compile_file
    from iree.compiler.tools.import_onnx.__main__ import main, parse_arguments

    model = Path(request["model"])
    imported = model.with_suffix(".mlir")
    if not imported.exists():
        opset = max(o.version for o in onnx.load(model).opset_import if not o.domain)
        upgrade = [f"--opset-version={OLDEST_OPSET}"] if opset < OLDEST_OPSET else []
        main(parse_arguments([str(model), "-o", str(imported), *upgrade]))
    # A diagnostic would otherwise print every weight.
    flags = [*request["flags"], "--mlir-print-op-on-diagnostic=false"]
    try:
        compile_file(str(imported), output_file=request["module"], extra_args=flags)
    except CompilerToolError as problem:
        said = re.search(r"error: (.*?)(?:: %| loc\(|$)", str(problem), re.MULTILINE)
        sys.exit(f"iree-compile: {said[1] if said else 'it crashed'}")
    return {}


if __name__ == "__main__":
    serve(dict, compile_model)
