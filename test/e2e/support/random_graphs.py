"""Seeded graphs of the kinds of op that fuse, at sizes that no tile divides."""

import math

import numpy as np
from harness import Graph
from onnx import TensorProto

SIZES = [1, 2, 3, 4, 5, 7, 8, 9, 12, 13, 16, 17, 24, 33]
MAX_ELEMENTS = 60_000


class RandomGraph:
    """Each `add_` method takes a tensor and its shape, and returns new ones or None."""

    def __init__(self, seed):
        self.g = Graph(seed=seed)
        self.rng = self.g.rng
        self.shapes = {}

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def operand(self, shape):
        """An earlier tensor of this shape, a new input or a weight."""
        earlier = [name for name, other in self.shapes.items() if other == shape]
        if earlier and self.rng.random() < 0.7:
            return self.pick(earlier)
        return self.g.random(*shape) if self.rng.random() < 0.4 else self.g.weight(*shape, scale=1)

    def build(self, node_count):
        shape = [
            self.pick([1, 1, 2]),
            *(self.pick(SIZES) for _ in range(self.pick([1, 2, 3, 3, 3]))),
        ]
        self.shapes[self.g.random(*shape)] = shape
        adders = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        adders += [self.add_conv, self.add_unary, self.add_binary] * 3
        while len(self.shapes) <= node_count:
            names = list(self.shapes)
            x = names[-1] if self.rng.random() < 0.7 else self.pick(names)
            made = self.pick(adders)(x, list(self.shapes[x]))
            if made and made[1] and math.prod(made[1]) <= MAX_ELEMENTS:
                self.shapes[made[0]] = made[1]
        names = list(self.shapes)
        return [name for name in names[1:-1] if self.rng.random() < 0.2] + names[-1:]

    def make_symbolic(self):
        """Gives names to some of the inputs' sizes. Equal sizes mostly share one."""
        hidden = {n for n in range(200) if self.rng.random() < (0.3 if n == 1 else 0.8)}
        for name, shape in self.g.declared.items():
            self.g.declared[name] = [
                n if n not in hidden else f"n{n}" if self.rng.random() < 0.9 else None
                for n in shape
            ]

    def add_unary(self, x, shape):
        kind = self.pick(
            ["Relu", "Sigmoid", "Tanh", "Neg", "LeakyRelu", "HardSwish", "Erf", "SiLU"]
        )
        if kind == "SiLU":
            return self.g.Mul(x, self.g.Sigmoid(x)), shape
        return getattr(self.g, kind)(x), shape

    def add_binary(self, x, shape):
        other = shape
        if self.rng.random() < 0.5:
            other = [self.pick([1, size]) for size in shape][self.between(0, len(shape)) :]
        operands = [x, self.operand(other)][:: self.pick([1, -1])]
        return getattr(self.g, self.pick(["Add", "Add", "Sub", "Mul", "Max"]))(*operands), shape

    def add_where(self, x, shape):
        a, b, c = (self.operand(shape) for _ in range(3))
        # A condition on computed values could go either way by rounding.
        condition = self.g.Less(self.g.random(*shape), self.g.scalar(0))
        return self.g.Sum(self.g.Where(condition, x, a), b, c), shape

    def add_batch_norm(self, x, shape):
        if len(shape) < 2:
            return None
        variance = self.g.const(self.rng.uniform(0.5, 2, shape[1]), np.float32)
        scale, bias, mean = (self.g.weight(shape[1], scale=1) for _ in range(3))
        return self.g.BatchNormalization(x, scale, bias, mean, variance), shape

    def window(self, lengths, dilates):
        attributes = {"kernel_shape": [], "strides": [], "dilations": [], "pads": []}
        after, counts = [], []
        for length in lengths:
            size, stride = min(self.pick([1, 1, 2, 3, 3, 5]), length), self.pick([1, 1, 2, 3])
            dilation = self.pick([1, 1, 2]) if dilates and 2 * size <= length else 1
            pads = [self.between(0, size - 1) for _ in range(2)]
            for values, value in zip(
                attributes.values(), (size, stride, dilation, pads[0]), strict=True
            ):
                values.append(value)
            after.append(pads[1])
            counts.append((length + sum(pads) - (size - 1) * dilation - 1) // stride + 1)
        attributes["pads"] += after
        return attributes, counts

    def add_conv(self, x, shape):
        if not 3 <= len(shape) <= 5:
            return None
        divisors = [n for n in range(1, shape[1] + 1) if shape[1] % n == 0]
        groups = self.pick([1, 1, shape[1], self.pick(divisors)])
        channels = groups * self.pick([1, 1, 2, 3] if groups > 4 else [*SIZES, 32, 64, 72])
        attributes, counts = self.window(shape[2:], dilates=True)
        window = [shape[1] // groups, *attributes["kernel_shape"]]
        weights = self.g.normal(channels, *window, scale=math.prod(window) ** -0.5)
        filters = self.g.const(weights) if self.rng.random() < 0.85 else self.g.input(weights)
        bias = [self.g.weight(channels)] * self.between(0, 1)
        result = self.g.Conv(x, filters, *bias, group=groups, **attributes)
        return result, [shape[0], channels, *counts]

    def add_pool(self, x, shape):
        if not 3 <= len(shape) <= 5:
            return None
        attributes, counts = self.window(shape[2:], dilates=False)
        if self.rng.random() < 0.5:
            return self.g.MaxPool(x, **attributes), shape[:2] + counts
        result = self.g.AveragePool(x, count_include_pad=self.between(0, 1), **attributes)
        return result, shape[:2] + counts

    def add_matmul(self, x, shape):
        size, is_left = self.pick([*SIZES, 40, 70]), len(shape) < 2 or self.rng.random() < 0.6
        batch = [self.pick([1, n]) for n in shape[:-2]][self.between(0, len(shape[:-2])) :]
        depth = shape[-1] if is_left else shape[-2]
        other = self.operand(batch + ([depth, size] if is_left else [size, depth]))
        shape[-1 if is_left else -2] = size
        product = self.g.MatMul(x, other) if is_left else self.g.MatMul(other, x)
        return self.g.Mul(product, self.g.scalar(depth**-0.5)), shape

    def add_reduce(self, x, shape):
        axes = [axis for axis in range(len(shape)) if self.rng.random() < 0.4] or [len(shape) - 1]
        keeps = self.between(0, 1)
        kind = getattr(self.g, self.pick(["ReduceMean", "ReduceMax", "ReduceMin"]))
        left = [1 if i in axes else n for i, n in enumerate(shape) if keeps or i not in axes]
        return kind(x, self.g.ints(*axes), keepdims=keeps), left

    def add_softmax(self, x, shape):
        return self.g.Softmax(x, axis=self.between(0, len(shape) - 1)), shape

    def add_norm(self, x, shape):
        def mean(value):
            axes = self.pick([[-1], [-1], [-1], [self.between(0, len(shape) - 1)], [0, -1]])
            return self.g.ReduceMean(value, self.g.ints(*{axis % len(shape) for axis in axes}))

        if self.rng.random() < 0.6:
            x = self.g.Sub(x, mean(x))
        spread = self.g.Sqrt(self.g.Add(mean(self.g.Mul(x, x)), self.g.scalar(0.5)))
        return self.g.Div(x, spread), shape

    def add_attention(self, x, shape):
        if len(shape) < 2:
            return None
        key_count, width = self.pick([*SIZES, 70]), self.pick([*SIZES, 80])
        batch = [self.pick([1, n, n]) for n in shape[:-2]]
        scores = self.g.MatMul(x, self.operand([*batch, shape[-1], key_count]))
        scores = self.g.Mul(scores, self.g.scalar(0.5 / shape[-1]))
        if self.rng.random() < 0.6:
            rows, columns = self.g.random(shape[-2], 1), self.g.random(key_count)
            scores = self.g.Where(self.g.Less(rows, columns), scores, self.g.scalar(-1e9))
        weights = self.g.Softmax(scores, axis=self.pick([-1, -1, -1, -2]))
        return self.g.MatMul(weights, self.operand([*batch, key_count, width])), [
            *shape[:-1],
            width,
        ]

    def add_transpose(self, x, shape):
        order = self.rng.permutation(len(shape)).tolist()
        return self.g.Transpose(x, perm=order), [shape[axis] for axis in order]

    def add_reshape(self, x, shape):
        start = self.between(0, len(shape) - 1)
        end = self.between(start + 1, len(shape))
        count = math.prod(shape[start:end])
        factor = self.pick([n for n in range(1, min(count, 64) + 1) if count % n == 0])
        shape[start:end] = self.pick([[count], [factor, count // factor]])
        return (self.g.Reshape(x, self.g.ints(*shape)), shape) if len(shape) <= 5 else None

    def add_slice(self, x, shape):
        axis, step = self.between(0, len(shape) - 1), self.pick([1, 1, 2, -1, -3])
        start = self.between(0, shape[axis] - 1)
        end = self.between(start + 1, shape[axis]) if step > 0 else -1000
        shape[axis] = len(range(shape[axis])[start:end:step])
        return self.g.Slice(x, *map(self.g.ints, (start, end, axis, step))), shape

    def add_concat(self, x, shape):
        axis = self.pick([min(1, len(shape) - 1), self.between(0, len(shape) - 1)])
        parts, lengths = [x], [shape[axis]]
        if shape[axis] % 2 == 0 and self.rng.random() < 0.5:
            parts = self.g.Split(x, axis=axis, num_outputs=2, outputs=2)
            parts.append(self.g.Relu(parts[1]))
            lengths.append(shape[axis] // 2)
        for _ in range(self.between(1, 2)):
            lengths.append(self.pick([shape[axis], self.pick(SIZES)]))
            part = self.operand([*shape[:axis], lengths[-1], *shape[axis + 1 :]])
            parts.insert(self.pick([0, len(parts)]), part)
        shape[axis] = sum(lengths)
        return self.g.Concat(*parts, axis=axis), shape

    def add_pad(self, x, shape):
        axis = self.between(0, len(shape) - 1)
        mode = self.pick(["constant", "constant", "edge", "reflect"])
        pads = [self.between(0, min(3, shape[axis] - 1)) for _ in range(2)]
        shape[axis] += sum(pads)
        fill = self.pick([self.g.scalar(0), self.g.scalar(1.5), None]) or self.g.random()
        return self.g.Pad(x, self.g.ints(*pads), fill, self.g.ints(axis), mode=mode), shape

    def add_gather(self, x, shape):
        axis = self.between(0, len(shape) - 1)
        picks = self.rng.integers(-shape[axis], shape[axis], self.pick(SIZES))
        shape[axis] = len(picks)
        source = self.pick([self.g.const, self.g.input])
        return self.g.Gather(x, source(picks, self.pick([np.int32, np.int64])), axis=axis), shape

    def add_expand(self, x, shape):
        shape = [self.between(1, 9) if size == 1 else size for size in shape]
        return self.g.Expand(x, self.g.ints(*shape)), shape

    def add_resize(self, x, shape):
        if len(shape) != 4:
            return None
        factor = self.pick([2, 2, 3])
        scales, mode = self.g.floats(1, 1, factor, factor), self.pick(["nearest", "linear"])
        return self.g.Resize(x, "", scales, mode=mode), shape[:2] + [n * factor for n in shape[2:]]

    def add_fused(self, x, shape):
        """As ONNX Runtime's optimisers leave a graph."""
        own, width = {"domain": "com.microsoft"}, shape[-1]
        kind = self.pick(["QuickGelu", "BiasGelu", "FusedMatMul", "FusedConv", "SkipLayerNorm"])
        if kind == "QuickGelu":
            return self.g.QuickGelu(x, alpha=1.3, **own), shape
        if kind == "BiasGelu":
            return self.g.BiasGelu(x, self.operand([width]), **own), shape
        if kind == "FusedMatMul" and len(shape) >= 2:
            shape[-1] = self.pick(SIZES)
            other = self.operand([shape[-1], width])
            return self.g.FusedMatMul(x, other, transB=1, alpha=width**-0.5, **own), shape
        if kind == "FusedConv" and len(shape) == 4:
            filters = self.g.weight(self.pick(SIZES), shape[1], 3, 3, scale=0.3 / shape[1] ** 0.5)
            own |= {"activation": "LeakyRelu", "activation_params": [0.2], "pads": [1] * 4}
            shape[1] = len(self.g.constants[filters])
            return self.g.FusedConv(x, filters, **own), shape
        if kind == "SkipLayerNorm" and len(shape) == 3:
            others = self.operand(shape), self.g.weight(width), self.g.weight(width)
            return self.g.SkipLayerNormalization(x, *others, epsilon=0.5, **own), shape
        return None

    def add_half(self, x, shape):
        """A part in float16, of numbers whose sums it holds exactly."""

        def whole(*sizes):
            return self.rng.integers(-3, 4, sizes).astype(np.float16)

        depth = self.pick(SIZES)
        left, right = self.g.input(whole(*shape[:-1], depth)), self.g.const(whole(depth, shape[-1]))
        product = self.g.Mul(self.g.MatMul(left, right), self.g.const(0.125, np.float16))
        return self.g.Add(x, self.g.Cast(self.g.Relu(product), to=TensorProto.FLOAT)), shape

    def add_recurrence(self, x, shape):
        if len(shape) != 3:
            return None
        kind, gates = self.pick([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
        width, direction = self.pick(SIZES), self.pick(["forward", "reverse", "bidirectional"])
        count = 1 + (direction == "bidirectional")
        weights = [
            self.g.weight(count, gates * width, n, scale=0.5 / n**0.5) for n in (shape[2], width)
        ]
        weights += [self.g.weight(count, 2 * gates * width)] * self.between(0, 1)
        own = {"linear_before_reset": self.between(0, 1)} if kind == "GRU" else {}
        layer = getattr(self.g, kind)
        y, last = layer(x, *weights, outputs=2, hidden_size=width, direction=direction, **own)
        state = [count, shape[1], width]
        return self.pick([(y, [shape[0], *state]), (last, state)])

    def add_scatter(self, x, shape):
        axis = self.between(0, len(shape) - 1)
        counts = [*shape[:axis], self.pick(SIZES), *shape[axis + 1 :]]
        indices = self.g.input(self.rng.integers(-shape[axis], shape[axis], counts))
        own = {"axis": axis, "reduction": self.pick(["none", "none", "add", "max"])}
        return self.g.ScatterElements(x, indices, self.operand(counts), **own), shape

    def add_top(self, x, shape):
        axis = self.between(0, len(shape) - 1)
        shape[axis] = self.between(1, shape[axis])
        own = {"axis": axis, "largest": self.between(0, 1)}
        return self.g.TopK(x, self.g.ints(shape[axis]), outputs=2, **own)[0], shape

    def add_regions(self, x, shape):
        if len(shape) != 4:
            return None
        count, rows, columns = self.between(1, 5), self.between(1, 4), self.between(1, 4)
        corners = self.rng.uniform(-2, max(shape[2:]), (count, 2))
        boxes = self.g.input(
            np.hstack([corners, corners + self.rng.uniform(0, 20, (count, 2))]), "f"
        )
        images = self.g.input(self.rng.integers(0, shape[0], count))
        own = {
            "output_height": rows,
            "output_width": columns,
            "sampling_ratio": self.pick([0, 0, 2]),
        }
        return self.g.RoiAlign(x, boxes, images, **own), [count, shape[1], rows, columns]

    def add_size_as_data(self, x, shape):
        axis = self.between(0, len(shape) - 1)
        shape[axis] = self.between(1, shape[axis])
        end = self.g.input([shape[axis]], np.int64)
        return self.g.Slice(x, self.g.ints(0), end, self.g.ints(axis)), shape
