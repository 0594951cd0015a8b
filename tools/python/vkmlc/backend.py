"""vkmlc as an ONNX backend: `vkmlc.backend.prepare(model).run(inputs)`. Needs the onnx package."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from vkmlc import CompileError, InferenceSession


class Prepared(base.BackendRep):
    """An input that must be a constant, such as a list of axes, is compiled in for each value."""

    def __init__(self, model: onnx.ModelProto, **options: Any) -> None:
        self._model, self._options = model.SerializeToString(), options
        defaults = {tensor.name for tensor in model.graph.initializer}
        self._names = [info.name for info in model.graph.input if info.name not in defaults]
        self._outputs = [info.name for info in model.graph.output]
        self._constants: dict[str, Any] = {}
        self._session: InferenceSession | None = None
        try:
            self._session = InferenceSession(self._model, **options)
        except CompileError as refusal:
            if not self._constants_asked_for(refusal):
                raise

    def _constants_asked_for(self, refusal: CompileError) -> list[str]:
        return [name for name in self._names if f'depends on graph input "{name}"' in str(refusal)]

    def _session_for(self, feeds: Mapping[str, Any]) -> InferenceSession:
        if not all(np.array_equal(feeds[name], value) for name, value in self._constants.items()):
            self._session, self._constants = None, {}
        while self._session is None:
            constants = {**self._options.get("constants", {}), **self._constants}
            options = {**self._options, "constants": constants}
            try:
                self._session = InferenceSession(self._model, **options)
            except CompileError as refusal:
                if not (more := set(self._constants_asked_for(refusal)) - constants.keys()):
                    raise
                self._constants |= {name: np.array(feeds[name]) for name in more}
        return self._session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a mapping by name, a list in the graph's order, or a lone array."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, Sequence) else [inputs]
            inputs = dict(zip(self._names, values, strict=True))
        session = self._session_for(inputs)
        feeds = {name: value for name, value in inputs.items() if name not in self._constants}
        results: tuple[Any, ...] = base.namedtupledict("Outputs", self._outputs)(
            *session.run(self._outputs, feeds)
        )
        return results


class Backend(base.Backend):
    """ONNX knows only the devices CPU and CUDA. Either means the preferred Vulkan device here."""

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> Prepared:
        # ONNX's test runner passes its tolerances too.
        return Prepared(model, **{k: v for k, v in kwargs.items() if k not in ("rtol", "atol")})

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: object = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        make = onnx.helper
        feeds = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        declared = [
            make.make_tensor_value_info(name, make.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ]
        outputs = [make.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = kwargs.pop("opset_version", 1 if node.domain else onnx.defs.onnx_opset_version())
        graph = make.make_graph([node], "node", declared, outputs)
        model = make.make_model(graph, opset_imports=[make.make_opsetid(node.domain, opset)])
        return cls.prepare(model, device, **kwargs).run(feeds)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return True


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
