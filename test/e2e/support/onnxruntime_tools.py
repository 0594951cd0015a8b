"""Take a model of the zoo through one of ONNX Runtime's tools: TOOL FOLDER OUTPUT.

It runs in the zoo's environment, which has what those tools import.
"""

import sys
from pathlib import Path

import onnx
import onnxruntime

TOOLS = "fp16", "graph", "transformer", "qdq", "qoperator", "dynamic"


def first_inputs(folder):
    graph = onnx.load(folder / "model.onnx", load_external_data=False).graph
    files = (folder / "test_data_set_0" / f"input_{i}.pb" for i in range(len(graph.input)))
    arrays = (onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in files)
    return {each.name: array for each, array in zip(graph.input, arrays, strict=True)}


def with_finite_masks(model):
    """A mask of -inf gets an infinite scale, and then ONNX Runtime's own result is noise."""
    for tensor in model.graph.initializer:
        value = None if tensor.dims else onnx.numpy_helper.to_array(tensor)
        if value is not None and value.dtype.kind == "f" and value < -1e4:
            tensor.CopyFrom(onnx.numpy_helper.from_array(value.clip(-16), tensor.name))
    return model


def convert(tool, folder, output):
    from onnxruntime import quantization
    from onnxruntime.transformers import float16, optimizer

    source = folder / "model.onnx"
    if tool == "fp16":
        onnx.save(float16.convert_float_to_float16(onnx.load(source), keep_io_types=True), output)
    elif tool == "graph":
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(output)
        onnxruntime.InferenceSession(onnx.load(source).SerializeToString(), options)
    elif tool == "transformer":
        optimizer.optimize_model(onnx.load(source), opt_level=0).save_model_to_file(str(output))
    elif tool == "dynamic":
        # The tool transposes a Gemm's weights, and then fails on the shape that was noted for them.
        model = onnx.load(source)
        model.graph.ClearField("value_info")
        quantization.quantize_dynamic(model, output, reduce_range=True)
    else:

        class Reader(quantization.CalibrationDataReader):
            batches = iter([first_inputs(folder)])

            def get_next(self):
                return next(self.batches, None)

        form = quantization.QuantFormat.QDQ if tool == "qdq" else quantization.QuantFormat.QOperator
        # Given a path, the tool writes beside it, where another test may be doing the same.
        quantization.quantize_static(
            with_finite_masks(onnx.load(source)),
            output,
            Reader(),
            quant_format=form,
            reduce_range=True,
        )


if __name__ == "__main__":
    convert(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
