"""Compile ONNX models to Vulkan, and run them.

session = vkmlc.InferenceSession(vkmlc.compile("model.onnx", "model.vkpack"))
[scores] = session.run(None, {"image": image})
"""

from vkmlc import provider
from vkmlc._compile import CompileOptions, NodeVerdict, check_nodes, compile
from vkmlc._job import CompileError, Diagnostic
from vkmlc._runtime import RunError
from vkmlc._runtime import version as __version__
from vkmlc._session import InferenceSession, NodeArg

__all__ = [
    "CompileError",
    "CompileOptions",
    "Diagnostic",
    "InferenceSession",
    "NodeArg",
    "NodeVerdict",
    "RunError",
    "__version__",
    "check_nodes",
    "compile",
    "provider",
]
