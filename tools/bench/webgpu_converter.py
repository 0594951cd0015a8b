"""The process that converts a model to fp16 with ONNX Runtime's own tool."""

from typing import Any

import onnx
from onnxruntime.transformers.float16 import convert_float_to_float16

from tools.bench.worker import Request, serve


def convert(request: Request) -> dict[str, Any]:
    """Like a pack, the result takes and gives the model's own types. Its state is in fp16."""
    model = onnx.load(request["model"])
    inputs = [info.name for info in model.graph.input if info.name not in request["state"]]
    outputs = [info.name for info in model.graph.output]
    kept = inputs + outputs[: len(outputs) - len(request["state"])]
    onnx.save(convert_float_to_float16(model, keep_io_types=kept), request["converted"])
    return {}


if __name__ == "__main__":
    serve(dict, convert)
