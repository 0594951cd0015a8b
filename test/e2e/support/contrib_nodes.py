"""Random nodes of ONNX Runtime's own operators, with any attributes and inputs that vkmlc takes."""

import numpy as np
from harness import Graph
from onnx import TensorProto

MICROSOFT = {"domain": "com.microsoft"}
GENERATORS = {}


class Size(int):
    """A size that the file declares by name."""

    name = None


class RandomGraph(Graph):
    def __init__(self, seed):
        super().__init__(opset=17, seed=seed)
        self.symbol_count = 0
        # Outputs of operators whose CPU kernel is missing or wrong, with others that spell it out.
        self.stand_ins = {}

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def chance(self, probability=0.5):
        return bool(self.rng.random() < probability)

    def maybe(self, make):
        """An optional input."""
        return make() if self.chance() else ""

    def some(self, **attributes):
        return {name: value for name, value in attributes.items() if self.chance()}

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def size(self, low, high):
        """Often the lowest, and sometimes symbolic."""
        return self.declare(low if self.chance(0.2) else self.between(low, high))

    def declare(self, value):
        size = Size(value)
        if self.chance(0.3):
            self.symbol_count += 1
            size.name = f"n{self.symbol_count}"
        return size

    def shape(self, low_rank, high_rank):
        return [self.size(1, 5) for _ in range(self.between(low_rank, high_rank))]

    def feed(self, value, dtype, *shape):
        declared = [getattr(size, "name", None) or int(size) for size in shape]
        return self.input(value, dtype, declared=declared)

    def reals(self, *shape, dtype=np.float32, scale=1.0):
        return self.feed(self.normal(*shape, scale=scale), dtype, *shape)

    def integers(self, low, high, dtype, *shape):
        return self.feed(self.rng.integers(low, high + 1, shape), dtype, *shape)

    def parameter(self, value, dtype=np.float32):
        """Usually a constant."""
        return (self.const if self.chance(0.75) else self.input)(value, dtype)

    def real_type(self):
        return np.float16 if self.chance(0.15) else np.float32


def generates(*kinds):
    def register(generator):
        GENERATORS.update(dict.fromkeys(kinds, generator))
        return generator

    return register


def add_node(g, kind, *inputs, outputs=1, **attributes):
    # Two kernels crash unless their last input is listed, and others fail if it is.
    while not inputs[-1] and kind not in ("QLinearSigmoid", "QLinearLeakyRelu"):
        inputs = inputs[:-1]
    return getattr(g, kind)(*inputs, outputs=outputs, **attributes, **MICROSOFT)


@generates("Gelu", "BiasGelu", "FastGelu", "QuickGelu")
def activation(g, kind):
    shape, dtype = g.shape(1, 4), g.real_type()
    has_bias = kind == "BiasGelu" or (kind == "FastGelu" and g.chance())
    bias = [g.reals(shape[-1], dtype=dtype)] if has_bias else []
    attributes = g.some(alpha=g.pick(1.0, -0.7, 0.0, 2.5)) if kind == "QuickGelu" else {}
    x = g.reals(*shape, dtype=dtype, scale=g.pick(1, 20))
    return add_node(g, kind, x, *bias, **attributes)


@generates("BiasSplitGelu")
def gated_activation(g, kind):
    width = 2 * g.between(1, 9)
    x, bias = g.reals(*g.shape(2, 2), width), g.parameter(g.normal(width))
    (y,) = add_node(g, kind, x, bias)
    first, gate = g.Split(g.Add(x, bias), axis=2, outputs=2)
    g.stand_ins[y] = g.Mul(first, g.Gelu(gate, **MICROSOFT))
    return [y]


@generates("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
def skip_norm(g, kind):
    shape, dtype = [*g.shape(1, 2), g.between(3, 40)], g.real_type()
    skip_shape = g.pick(shape, [1, *shape[1:]], shape[1:]) if len(shape) == 3 else shape

    def row():
        return g.parameter(g.normal(shape[-1]), dtype)

    operands = g.reals(*shape, dtype=dtype), g.reals(*skip_shape, dtype=dtype), row()
    shifts = [g.maybe(row) for _ in range(1 if "Simplified" in kind else 2)]
    epsilon = g.some(epsilon=g.pick(1e-5, 0.5))
    # The CPU kernel leaves the two statistics unwritten.
    return add_node(g, kind, *operands, *shifts, outputs=g.pick(1, 4), **epsilon)[::3]


@generates("SimplifiedLayerNormalization")
def simplified_norm(g, kind):
    shape, dtype = g.shape(1, 4), g.real_type()
    attributes = g.some(axis=g.between(-len(shape), len(shape) - 1), epsilon=0.3, stash_type=1)
    scale = g.reals(*shape[attributes.get("axis", -1) :], dtype=dtype)
    x = g.reals(*shape, dtype=dtype)
    return g.SimplifiedLayerNormalization(x, scale, outputs=g.pick(1, 2), **attributes)


def rotary_tables(g, pairs, dtype):
    turns = g.normal(32, pairs, scale=2)
    return g.parameter(np.cos(turns), dtype), g.parameter(np.sin(turns), dtype)


@generates("RotaryEmbedding")
def rotary_embedding(g, kind):
    batch, length, dtype = g.size(1, 3), g.size(1, 6), g.real_type()
    heads, pairs = g.between(1, 3), g.between(1, 6)
    shape = g.pick([batch, length, heads * pairs * 2], [batch, heads, length, pairs * 2])
    attributes = g.some(interleaved=g.pick(0, 1), num_heads=heads, scale=1.0)
    if g.chance():
        pairs = g.between(1, pairs)
        attributes |= {"rotary_embedding_dim": 2 * pairs, "num_heads": heads}
    ids = g.integers(0, 20, np.int64, *g.pick([], [1], [batch, length], [batch, length]))
    x = g.reals(*shape, dtype=dtype)
    return add_node(g, kind, x, ids, *rotary_tables(g, pairs, dtype), **attributes)


def score_bias(g, batch, heads, length, total, dtype=np.float32):
    shape = g.pick(batch, 1), g.pick(heads, 1), length, total
    return g.maybe(lambda: g.reals(*shape, dtype=dtype))


def masked_attention(g, batch, heads, length, total):
    """The mask, the bias and the attributes that Attention and MultiHeadAttention share."""
    attributes = g.some(scale=g.pick(0.0, 0.3, 1.0), unidirectional=g.pick(0, 1, 1, 1))
    attributes |= g.some(mask_filter_value=g.pick(-2.0, float(np.finfo(np.float32).min)))
    form = g.pick(None, [batch], [batch, total], [batch, length, total])
    # Next to the default filter value, scores keep too few bits to compare a row of only padding.
    hides_all = "mask_filter_value" in attributes
    if form is None:
        mask = ""
    elif len(form) == 1:
        mask = g.integers(0 if hides_all else 1, total, np.int32, batch)
    else:
        mask = g.integers(0, 1, np.int32, *form)
        g.feeds[mask][..., 0] |= not hides_all
    return mask, score_bias(g, batch, heads, length, total), {"num_heads": heads, **attributes}


@generates("Attention")
def attention(g, kind):
    batch, length, heads, depth = g.size(1, 3), g.size(1, 6), g.between(1, 3), g.between(1, 12)
    channels, has_past = g.between(1, 9), g.chance()
    past = g.size(0, 5) if has_past else 0
    widths = [heads * channels] * 2 + [heads * (channels if has_past else g.pick(channels, 5))]
    mask, bias, attributes = masked_attention(g, batch, heads, length, g.declare(past + length))
    if widths[2] != widths[0] or g.chance(0.3):
        attributes["qkv_hidden_sizes"] = widths
    weights = g.parameter(g.normal(depth, sum(widths), scale=0.4))
    operands = g.reals(batch, length, depth), weights, g.parameter(g.normal(sum(widths)))
    cache = g.reals(2, batch, heads, past, channels) if has_past else ""
    outputs = 2 if has_past or (widths[2] == widths[0] and g.chance()) else 1
    # The CPU kernel does not take both.
    bias = "" if has_past else bias
    return add_node(g, kind, *operands, mask, cache, bias, outputs=outputs, **attributes)


@generates("MultiHeadAttention")
def multi_head_attention(g, kind):
    batch, length, heads = g.size(1, 3), g.size(1, 6), g.between(1, 3)
    fresh, layout = g.pick(length, g.size(1, 7)), g.pick("flat", "past", "heads first")
    past = g.size(0, 5) if layout == "past" else 0
    channels = [g.between(1, 9)] * 2
    if layout == "flat" and g.chance():
        channels[1] = g.between(1, 9)
    shapes = [
        (batch, heads, fresh, count) if layout == "heads first" else (batch, fresh, heads * count)
        for count in channels
    ]
    operands = [g.reals(*shape) for shape in [(batch, length, heads * channels[0]), *shapes]]
    shifts = g.maybe(lambda: g.parameter(g.normal(heads * (channels[0] + sum(channels)))))
    mask, bias, attributes = masked_attention(g, batch, heads, length, g.declare(past + fresh))
    cache = [g.reals(batch, heads, past, count) for count in channels if layout == "past"]
    outputs = 3 if cache else g.pick(1, 3)
    return add_node(g, kind, *operands, shifts, mask, bias, *cache, outputs=outputs, **attributes)


@generates("GroupQueryAttention")
def group_query_attention(g, kind):
    phase, dtype = g.pick("first prompt", "later prompt", "decoding"), g.real_type()
    batch = 1 if phase == "later prompt" else g.size(1, 3)
    length = g.size(1, 1 if phase == "decoding" else 6)
    past = g.size(0, 0) if phase == "first prompt" else g.size(1, 6)
    shared, channels, total = g.between(1, 2), g.pick(16, 32), past + length
    heads = shared * g.between(1, 3)
    counts = g.pick([heads + 2 * shared, 0, 0], [heads, shared, shared])
    operands = [g.reals(batch, length, n * channels, dtype=dtype) if n else "" for n in counts]
    has_past = past > 0 or g.chance()
    room = g.pick(past, past, g.size(total, total + 3)) if past else past
    cache = [g.reals(batch, shared, room, channels, dtype=dtype) if has_past else "" for _ in "kv"]
    last = g.integers(length - 1 if past else 0, total - 1, np.int32, batch)
    attributes = g.some(
        scale=g.pick(0.0, 0.1),
        softcap=g.pick(0.0, 1.5),
        local_window_size=g.pick(-1, 1, 2, 3, 20),
        do_rotary=g.pick(0, 1, 1, 1),
        rotary_interleaved=g.pick(0, 1),
        smooth_softmax=0,
    )
    tables = rotary_tables(g, g.pick(8, channels // 2), dtype)
    y, *presents = add_node(
        g, kind, *operands, *cache, last, g.const(total, np.int32),
        *(tables if attributes.get("do_rotary") else ("", "")),
        g.maybe(lambda: g.integers(0, 20, np.int64, batch, length)),
        score_bias(g, batch, heads, length, total, dtype),
        num_heads=heads, kv_num_heads=shared, outputs=3, **attributes,
    )  # fmt: skip
    # For the padding of a prompt, the CPU kernel reads scores that it has not written.
    is_token = np.arange(length)[:, None] <= g.feeds[last][:, None, None]
    return [g.Where(g.feed(is_token, bool, batch, length, 1), y, g.const(0, dtype)), *presents]


@generates("MatMulNBits")
def matmul_of_few_bits(g, kind):
    bits, block_size = g.pick(2, 4, 4, 8), g.pick(16, 32, 64, 128)
    dtype = np.float32 if bits == 2 else g.real_type()
    depth, width = g.pick(block_size, g.between(1, 200)), g.between(1, 40)
    blocks = -(-depth // block_size)

    def per_block(values, dtype):
        return g.const(values.reshape(g.pick(-1, (width, -1))), dtype)

    zero_points = g.pick("", "packed", "real" if (bits, dtype) == (4, np.float32) else "packed")
    if zero_points == "packed":
        zero_points = per_block(g.rng.integers(0, 256, width * -(-blocks * bits // 8)), np.uint8)
    elif zero_points:
        zero_points = per_block(g.rng.uniform(0, 15, width * blocks), dtype)
    return add_node(
        g, kind, g.reals(*g.shape(1, 3), depth, dtype=dtype),
        g.const(g.rng.integers(0, 256, (width, blocks, block_size * bits // 8)), np.uint8),
        per_block(g.normal(width * blocks, scale=0.2 / 2**bits), dtype), zero_points, "",
        g.maybe(lambda: g.const(g.normal(width), dtype)),
        K=depth, N=width, bits=bits, block_size=block_size, **g.some(accuracy_level=g.pick(0, 1)),
    )  # fmt: skip


def byte_type(g):
    return g.pick(np.uint8, np.int8)


def grid(g, dtype, scale=0.05, optional=True):
    """A scale and a zero point. Unrelated scales put few results on a rounding tie."""
    scale = g.parameter(scale * g.rng.uniform(0.5, 2))
    if optional and g.chance(0.25):
        return scale, ""
    return scale, g.parameter(np.iinfo(dtype).min + g.between(60, 190), dtype)


def quantised(g, dtype, *shape, **options):
    limits = np.iinfo(dtype)
    return g.integers(limits.min, limits.max, dtype, *shape), *grid(g, dtype, **options)


@generates("QLinearAdd", "QLinearMul")
def quantised_arithmetic(g, kind):
    shape, dtype = g.shape(1, 4), byte_type(g)
    shapes = [shape, [g.pick(size, size, 1) for size in shape[g.between(0, len(shape)) :]]]
    a, b = (quantised(g, dtype, *shape, optional=False) for shape in shapes[:: g.pick(1, -1)])
    return add_node(g, kind, *a, *b, *grid(g, dtype, 0.1))


@generates("QLinearSigmoid", "QLinearLeakyRelu")
def quantised_activation(g, kind):
    dtype, is_leaky = byte_type(g), kind == "QLinearLeakyRelu"
    attributes = g.some(alpha=g.pick(0.0, 0.3, -1.2)) if is_leaky else {}
    result = grid(g, dtype, 0.05 if is_leaky else 0.01)
    return add_node(g, kind, *quantised(g, dtype, *g.shape(1, 4)), *result, **attributes)


@generates("QLinearSoftmax")
def quantised_softmax(g, kind):
    # The CPU kernel overflows on a row of one element.
    shape, dtype = [g.size(2, 6) for _ in range(g.between(1, 4))], byte_type(g)
    attributes = {"opset": g.pick(11, 13), **g.some(axis=g.between(-len(shape), len(shape) - 1))}
    scale, zero = g.scalar(g.pick(1 / 256, 1 / 255, 0.013)), g.const(np.iinfo(dtype).min, dtype)
    x, x_scale, x_zero = quantised(g, dtype, *shape, scale=0.02)
    (y,) = add_node(g, kind, x, x_scale, x_zero, scale, zero, **attributes)
    if dtype == np.int8:
        # The signed CPU kernel wraps a probability near 1 to -128; the unsigned one saturates.
        def shifted(codes, by, to):
            wide = g.Cast(codes, to=TensorProto.INT32)
            return g.Cast(g.Add(wide, g.const(by, np.int32)), to=to)

        codes, zero = shifted(x, 128, TensorProto.UINT8), g.const(0, np.uint8)
        (unsigned,) = add_node(g, kind, codes, x_scale, zero, scale, zero, **attributes)
        g.stand_ins[y] = shifted(unsigned, -128, TensorProto.INT8)
    return [y]


@generates("QLinearAveragePool", "QLinearGlobalAveragePool")
def quantised_pool(g, kind):
    rank, dtype, attributes = g.between(1, 3), byte_type(g), g.some(channels_last=g.pick(0, 1, 1))
    window = [g.between(1, 4) for _ in range(rank)]
    sides = [g.size(side, side + 5) for side in window]
    is_global = kind == "QLinearGlobalAveragePool"
    if not is_global:
        attributes |= g.some(ceil_mode=1, count_include_pad=1) | {"kernel_shape": window}
        if g.chance(0.8):
            attributes["strides"] = [g.between(1, 5) for _ in window]
        attributes |= g.pick(
            {},
            {"pads": [g.between(0, side - 1) for side in window * 2]},
            {"auto_pad": g.pick("VALID", "SAME_UPPER", "SAME_LOWER")},
        )
    shape = [g.size(1, 2), *sides]
    shape.insert(len(shape) if attributes.get("channels_last") else 1, g.between(1, 9))
    x = quantised(g, dtype, *shape, optional=False)
    return add_node(g, kind, *x, *grid(g, dtype, optional=not is_global), **attributes)


@generates("QLinearConcat")
def quantised_concat(g, kind):
    shape, dtype, parts = g.shape(1, 4), byte_type(g), []
    axis, result = g.between(-len(shape), len(shape) - 1), grid(g, dtype, optional=False)
    for _ in range(g.between(1, 4)):
        shape[axis] = g.size(1, 4)
        x, *own = quantised(g, dtype, *shape, optional=False)
        parts += [x, *g.pick(own, own, result)]
    return add_node(g, kind, *result, *parts, axis=axis)


@generates("QGemm")
def quantised_gemm(g, kind):
    rows, depth, width, dtype = g.size(1, 9), g.between(1, 40), g.between(1, 20), byte_type(g)
    attributes = g.some(alpha=g.pick(0.5, -1.3), transA=g.pick(0, 1, 1), transB=g.pick(0, 1, 1))
    a_shape = (depth, rows) if attributes.get("transA") else (rows, depth)
    b_shape = (width, depth) if attributes.get("transB") else (depth, width)
    b_type, columns = g.pick(dtype, np.int8), g.pick((), (width,))
    # With larger signed weights, the kernel saturates pairs of products on some CPUs.
    low, high = (0, 256) if b_type == np.uint8 else (-63, 64)
    b = (
        g.parameter(g.rng.integers(low, high, b_shape), b_type),
        g.parameter(g.rng.uniform(0.001, 0.004, columns)),
        g.parameter(g.rng.integers(low, high, columns), b_type),
    )
    bias_shape = g.pick([], [width], [1, width], [rows, 1], [rows, width])
    bias = g.maybe(lambda: g.integers(-9999, 9999, np.int32, *bias_shape))
    result = grid(g, dtype) if g.chance(0.8) else ()
    a = quantised(g, dtype, *a_shape, optional=False)
    return add_node(g, kind, *a, *b, bias, *result, **attributes)
