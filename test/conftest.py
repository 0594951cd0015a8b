import os

import pytest


@pytest.fixture(autouse=True)
def quick_jit(request, monkeypatch):
    """Most of an operator's test goes to lavapipe's LLVM, optimising kernels that run only once.

    Mesa's own optimiser, which is what rewrites arithmetic, stays on.
    """
    marks = {mark.name for mark in request.node.iter_markers()}
    if "unkind" in marks and marks.isdisjoint({"own_driver", "heavy"}):
        monkeypatch.setenv("GALLIVM_PERF", os.environ.get("GALLIVM_PERF", "nopt"))
