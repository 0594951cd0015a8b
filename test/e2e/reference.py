"""ONNX's reference evaluator, corrected where it departs from the specification."""

import numpy as np
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun


class Gather(OpRun):
    """ONNX's own gives shape [0] for empty indices, whatever the other axes are."""

    def _run(self, data, indices, axis=0):
        return (np.take(data, indices, axis),)


def evaluate(model, feeds):
    evaluator = ReferenceEvaluator(model, new_ops=[Gather])
    return [np.asarray(value) for value in evaluator.run(None, feeds)]
