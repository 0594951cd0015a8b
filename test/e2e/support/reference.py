"""ONNX's reference evaluator, corrected where it departs from the specification."""

import numpy as np
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from onnx.reference.ops.op_reduce_max import ReduceMax_18


class Gather(OpRun):
    """ONNX's own gives shape [0] for empty indices, whatever the other axes are."""

    def _run(self, data, indices, axis=0):
        return (np.take(data, indices, axis),)


class ReduceMax(ReduceMax_18):
    """ONNX's own gives true for no booleans, by casting minus infinity."""

    op_domain = ""

    def _run(self, data, *operands, **attributes):
        (result,) = super()._run(data, *operands, **attributes)
        return (result & data.any() if data.dtype == bool else result,)


def evaluate(model, feeds):
    evaluator = ReferenceEvaluator(model, new_ops=[Gather, ReduceMax])
    return [np.asarray(value) for value in evaluator.run(None, feeds)]
