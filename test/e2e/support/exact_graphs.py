"""Seeded graphs of mixed types and empty tensors, whose every value is a small whole number.

Such a graph has one right answer in any precision, even through comparisons, sorts and casts.
"""

import math
import warnings

import numpy as np
import onnx
import reference
from onnx import helper
from random_graphs import MAX_ELEMENTS, SIZES, RandomGraph

TYPES = ["f4", "f4", "f4", "i8", "i8", "i4", "f2", "f8", "i1", "u1", "i2", "u2", "u4", "u8", "?"]
LARGEST = 2048  # float16 has every whole number up to it


class ExactGraph:
    """Each `add_` method proposes nodes on a tensor. They stay if ONNX allows and can run them."""

    pick, between, make_symbolic = RandomGraph.pick, RandomGraph.between, RandomGraph.make_symbolic

    def __init__(self, seed):
        self.g = RandomGraph(seed).g
        self.g.opset = 21
        self.rng = self.g.rng
        self.values = {}

    def size(self):
        return 0 if self.rng.random() < 0.04 else self.pick(SIZES)

    def axis(self, value):
        return self.between(-value.ndim, value.ndim - 1)

    def numbers(self, shape, dtype):
        dtype = np.dtype(dtype)
        return self.rng.integers(
            -3 if dtype.kind in "if" else 0, 2 if dtype.kind == "b" else 4, shape
        ).astype(dtype)

    def operand(self, shape, dtype):
        earlier = [n for n, v in self.values.items() if (v.shape, v.dtype) == (tuple(shape), dtype)]
        if earlier and self.rng.random() < 0.6:
            return self.pick(earlier)
        return self.pick([self.g.input, self.g.const])(self.numbers(shape, dtype))

    def stretchable(self, shape):
        if self.rng.random() < 0.5:
            return shape
        return [self.pick([1, size]) for size in shape][self.between(0, len(shape)) :]

    def build(self, node_count):
        shape = [self.size() for _ in range(self.pick([1, 2, 2, 3, 3, 4]))]
        first = self.numbers([min(size, 5) for size in shape[:-2]] + shape[-2:], self.pick(TYPES))
        self.values[self.g.input(first)] = first
        adders = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        adders += [self.add_binary, self.add_cast] * 2
        while len(self.values) <= node_count:
            names = list(self.values)
            x = names[-1] if self.rng.random() < 0.7 else self.pick(names)
            self.propose(self.pick(adders if self.values[x].ndim else [self.add_unsqueeze]), x)
        names = list(self.values)
        return [name for name in names[1:-1] if self.rng.random() < 0.2] + names[-1:]

    def propose(self, add, x):
        g = self.g
        before = len(g.nodes), dict(g.feeds), dict(g.constants)
        if not self.evaluate(add(x, self.values[x]), g.nodes[before[0] :]):
            del g.nodes[before[0] :]
            g.feeds, g.constants = before[1:]

    def evaluate(self, result, nodes):
        if result is None:
            return False
        known, step = self.values | self.g.feeds | self.g.constants, RandomGraph(0).g
        step.opset, step.nodes = self.g.opset, nodes
        for name in {name for node in nodes for name in node.input} & known.keys():
            step.input(known[name], name=name)
        try:
            model = onnx.shape_inference.infer_shapes(
                step.model(result), check_type=True, strict_mode=True
            )
            with warnings.catch_warnings(action="error"):
                [value] = reference.evaluate(model, step.feeds)
        except Exception:  # the evaluator has no error of its own
            return False
        if value.size > MAX_ELEMENTS or value.ndim > 5:
            return False
        if value.dtype.kind == "f" and not (np.abs(value) <= LARGEST).all():
            return False
        declared = helper.tensor_dtype_to_np_dtype(model.graph.output[0].type.tensor_type.elem_type)
        self.values[result] = value.astype(declared)
        return True

    def add_unary(self, x, value):
        return getattr(
            self.g, self.pick(["Abs", "Neg", "Sign", "Relu", "Not", "BitwiseNot", "Floor"])
        )(x)

    def add_binary(self, x, value):
        kinds = ["Add", "Add", "Sub", "Mul", "Min", "Max", "Equal", "Less", "GreaterOrEqual"]
        kinds = (
            ["And", "Or", "Xor"] if value.dtype == bool else [*kinds, "BitwiseAnd", "BitwiseXor"]
        )
        operands = [x, self.operand(self.stretchable(value.shape), value.dtype)]
        return getattr(self.g, self.pick(kinds))(*operands[:: self.pick([1, -1])])

    def add_division(self, x, value):
        if value.dtype.kind not in "iu":
            return None
        divisors = self.numbers(self.stretchable(value.shape), value.dtype)
        divisor = self.pick([self.g.input, self.g.const])(
            np.where(np.abs(divisors) < 2, 5, divisors), value.dtype
        )
        if self.rng.random() < 0.4:
            return self.g.Div(x, divisor)
        return (
            self.g.Mod(x, divisor, fmod=self.between(0, 1))
            if (np.abs(value.astype("f8")) < 2**53).all()
            else None
        )

    def add_where(self, x, value):
        others = self.stretchable(value.shape), self.stretchable(value.shape)
        if value.dtype == bool:
            dtype = np.dtype(self.pick(TYPES))
            return self.g.Where(x, *(self.operand(shape, dtype) for shape in others))
        return self.g.Where(
            self.operand(others[0], np.dtype(bool)), x, self.operand(others[1], value.dtype)
        )

    def add_cast(self, x, value):
        dtype = np.dtype(self.pick(TYPES))
        # ONNX leaves open what a float out of range becomes.
        if (
            value.dtype.kind == "f"
            and dtype.kind in "iu"
            and (value.astype("i8").astype(dtype) != value).any()
        ):
            return None
        return self.g.Cast(x, to=helper.np_dtype_to_tensor_dtype(dtype))

    def add_clip(self, x, value):
        return self.g.Clip(x, *(self.operand([], value.dtype) for _ in range(2)))

    def add_reduce(self, x, value):
        axes = [axis for axis in range(value.ndim) if self.rng.random() < 0.4] or [-1]
        kind = self.pick(["ReduceSum", "ReduceMax", "ReduceMin", "ReduceL1"])
        return getattr(self.g, kind)(x, self.g.ints(*axes), keepdims=self.between(0, 1))

    def add_arg_extreme(self, x, value):
        kind = getattr(self.g, self.pick(["ArgMax", "ArgMin"]))
        return kind(
            x,
            axis=self.axis(value),
            keepdims=self.between(0, 1),
            select_last_index=self.between(0, 1),
        )

    def add_cumulative_sum(self, x, value):
        axis = self.g.const(self.axis(value), np.int64)
        return self.g.CumSum(x, axis, exclusive=self.between(0, 1), reverse=self.between(0, 1))

    def add_top_k(self, x, value):
        axis = self.axis(value)
        count = self.g.ints(self.between(0, value.shape[axis]))
        return self.pick(self.g.TopK(x, count, axis=axis, largest=self.between(0, 1), outputs=2))

    def add_matmul(self, x, value):
        other = self.operand(
            [*self.stretchable(value.shape[:-2]), value.shape[-1], self.size()], value.dtype
        )
        return (self.g.MatMulInteger if value.itemsize == 1 else self.g.MatMul)(x, other)

    def add_conv(self, x, value):
        if not 3 <= value.ndim <= 4 or 0 in value.shape[1:] or value.dtype == "f8":
            return None
        attributes, _ = RandomGraph.window(self, value.shape[2:], dilates=True)
        filters = self.operand(
            [self.pick(SIZES), value.shape[1], *attributes["kernel_shape"]], value.dtype
        )
        return (self.g.ConvInteger if value.itemsize == 1 else self.g.Conv)(
            x, filters, **attributes
        )

    def add_transpose(self, x, value):
        return self.g.Transpose(x, perm=self.rng.permutation(value.ndim).tolist())

    def add_reshape(self, x, value):
        start = self.between(0, value.ndim - 1)
        count = math.prod(value.shape[start:])
        factor = self.pick([n for n in range(1, 34) if count % n == 0])
        shape = [*value.shape[:start], *self.pick([[count], [factor, count // factor]])]
        return self.g.Reshape(x, self.g.ints(*shape), allowzero=1)

    def add_unsqueeze(self, x, value):
        return self.g.Unsqueeze(x, self.g.ints(self.between(0, value.ndim)))

    def add_slice(self, x, value):
        axis = self.axis(value)
        length, step = value.shape[axis], self.pick([1, 1, 2, -1, -3])
        ends = sorted(self.between(0, length + 1) for _ in range(2))[:: 1 if step > 0 else -1]
        ends = [end - length if end < length and self.rng.random() < 0.3 else end for end in ends]
        source = self.pick([self.g.const] * 4 + [self.g.input])
        return self.g.Slice(
            x, *(source([n], np.int64) for n in ends), self.g.ints(axis), self.g.ints(step)
        )

    def add_concat(self, x, value):
        axis, shape, parts = self.axis(value), list(value.shape), [x]
        for _ in range(self.between(1, 2)):
            shape[axis] = self.pick([shape[axis], self.size()])
            parts.insert(self.between(0, len(parts)), self.operand(shape, value.dtype))
        return self.g.Concat(*parts, axis=axis)

    def add_pad(self, x, value):
        axis, mode = (
            self.axis(value),
            self.pick(["constant", "constant", "edge", "reflect", "wrap"]),
        )
        pads = [
            self.between(0, 3 if mode == "constant" else min(3, max(value.shape[axis] - 1, 0)))
            for _ in range(2)
        ]
        return self.g.Pad(
            x, self.g.ints(*pads), self.operand([], value.dtype), self.g.ints(axis), mode=mode
        )

    def add_tile(self, x, value):
        return self.g.Tile(x, self.g.ints(*(self.pick([1, 1, 1, 2, 3]) for _ in value.shape)))

    def add_expand_like(self, x, value):
        return self.g.Expand(
            self.operand(self.stretchable(value.shape), np.dtype(self.pick(TYPES))), self.g.Shape(x)
        )

    def add_trilu(self, x, value):
        return self.g.Trilu(x, self.operand([], np.dtype("i8")), upper=self.between(0, 1))

    def indices(self, length, shape):
        picks = self.rng.integers(-length, length, shape)
        return self.pick([self.g.const, self.g.input])(picks, self.pick([np.int32, np.int64]))

    def add_gather(self, x, value):
        axis = self.axis(value)
        if not (length := value.shape[axis]):
            return None
        shape = self.pick([[], [self.size()], [2, self.size()]])
        return self.g.Gather(x, self.indices(length, shape), axis=axis)

    def add_elements_by_index(self, x, value):
        axis, shape = self.axis(value), list(value.shape)
        if not value.size:
            return None
        shape[axis] = self.pick(SIZES)
        indices = self.indices(value.shape[axis], shape)
        if self.rng.random() < 0.5 or value.dtype == bool:
            return self.g.GatherElements(x, indices, axis=axis)
        updates = self.operand(shape, value.dtype)
        return self.g.ScatterElements(
            x, indices, updates, axis=axis, reduction=self.pick(["add", "max", "min"])
        )

    def add_compaction(self, x, value):
        if self.rng.random() < 0.5:
            return self.g.NonZero(x)
        axis = self.axis(value)
        return self.g.Compress(x, self.operand([value.shape[axis]], np.dtype(bool)), axis=axis)
