"""Writes each model of a lit test, in ONNX's textual syntax, to FOLDER/GRAPH_NAME.onnx.

    split_models.py TEST FOLDER

Lines of `# -----` part the models. One without a header has opset 21, and a weight with no
elements, as in `<float[8, 4] w = {}>`, gets seeded ones.
"""

import re
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper


def fill_weights(graph):
    rng = np.random.default_rng(0)
    for weight in graph.initializer:
        if not any(field.name.endswith("_data") for field, _ in weight.ListFields()):
            dtype = helper.tensor_dtype_to_np_dtype(weight.data_type)
            values = rng.uniform(*((1, 100) if dtype.kind in "iu" else (-1, 1)), weight.dims)
            weight.CopyFrom(numpy_helper.from_array(values.astype(dtype), weight.name))


def main(test, folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for part in re.split(r"^# -----$", test.read_text(), flags=re.M):
        if text := re.sub(r"^ *#.*", "", part, flags=re.M).strip():
            header = "" if text.startswith("<") else '<opset_import: ["": 21]>'
            model = onnx.parser.parse_model(header + text)
            model.ir_version = model.ir_version or 10
            fill_weights(model.graph)
            with (folder / f"{model.graph.name}.onnx").open("xb") as file:
                onnx.save(model, file)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
