"""Random nodes of what ONNX Runtime's tools fuse or quantise, and of the operators it keeps."""

import ml_dtypes
import numpy as np
from contrib_nodes import add_node, byte_type, generates, grid, masked_attention, quantised

# With their parameters.
CONV_ACTIVATIONS = {"Relu": 0, "Tanh": 0, "Sigmoid": 0, "LeakyRelu": 1, "Clip": 2, "HardSigmoid": 2}
GEMM_ACTIVATIONS = {
    **dict.fromkeys(["Relu", "Tanh", "Sigmoid", "Softplus", "Softsign"], ()),
    **dict.fromkeys(["LeakyRelu", "Elu", "ThresholdedRelu"], ("alpha",)),
    **dict.fromkeys(["HardSigmoid", "ScaledTanh", "ParametricSoftplus"], ("alpha", "beta")),
    "Selu": ("alpha", "gamma"),
}


def window(g):
    sides = [g.between(1, 3), g.between(1, 3)]
    pads = [g.between(0, side - 1) for side in sides * 2]
    return sides, {"kernel_shape": sides, **g.some(strides=[g.between(1, 2), 2], pads=pads)}


def weight_codes(g, *shape):
    """With larger signed weights, the kernels saturate pairs of products on some CPUs."""
    dtype = byte_type(g)
    low, high = (0, 256) if dtype == np.uint8 else (-63, 64)
    columns = g.pick((), shape[-1:])
    return (
        g.const(g.rng.integers(low, high, shape), dtype),
        g.parameter(g.rng.uniform(0.001, 0.004, columns)),
        g.parameter(g.rng.integers(low, high, columns), dtype),
    )


@generates("FusedConv")
def fused_conv(g, kind):
    (sides, attributes), name, groups = window(g), g.pick(*CONV_ACTIVATIONS), g.pick(1, 2)
    if count := CONV_ACTIVATIONS[name]:
        attributes["activation_params"] = [0.2, 0.6][:count]
    x = g.reals(g.size(1, 2), 2 * groups, g.size(3, 7), g.size(3, 7))
    operands = x, g.parameter(g.normal(4, 2, *sides)), g.maybe(lambda: g.reals(4))
    plain = {key: value for key, value in attributes.items() if key != "activation_params"}
    addend = g.maybe(lambda: g.Sin(g.Conv(*operands[:2], group=groups, **plain)))
    return add_node(g, kind, *operands, addend, activation=name, group=groups, **attributes)


@generates("FusedGemm")
def fused_gemm(g, kind):
    name, rows, depth, width = g.pick(*GEMM_ACTIVATIONS), g.size(1, 5), g.between(1, 9), 6
    attributes = g.some(alpha=0.5, beta=-2.0, transA=1, transB=1)
    attributes |= {f"activation_{key}": g.pick(0.3, 1.4) for key in GEMM_ACTIVATIONS[name]}
    a = g.reals(*(rows, depth)[:: -1 if "transA" in attributes else 1])
    b = g.parameter(g.normal(*(depth, width)[:: -1 if "transB" in attributes else 1]))
    return add_node(g, kind, a, b, g.maybe(lambda: g.reals(width)), activation=name, **attributes)


@generates("FusedMatMul", "TransposeMatMul")
def fused_matmul(g, kind):
    batch, depth = g.shape(0, 2), g.between(1, 9)
    attributes, operands = g.some(alpha=-0.7, transA=1, transB=1), []
    for letter, sides in ("A", [g.size(1, 5), depth]), ("B", [depth, g.size(1, 5)]):
        first, last = sides[:: -1 if f"trans{letter}" in attributes else 1]
        if batch and kind == "FusedMatMul" and g.chance():
            attributes[f"transBatch{letter}"] = 1
            operands.append(g.reals(first, *batch, last))
        else:
            operands.append(g.reals(*batch, first, last))
    return add_node(g, kind, *operands, **attributes)


@generates("BiasAdd")
def bias_add(g, kind):
    shape = [*g.shape(2, 2), g.between(1, 9)]
    x, bias, skip = g.reals(*shape), g.parameter(g.normal(shape[-1])), g.reals(*shape)
    (y,) = add_node(g, kind, x, bias, skip)
    g.stand_ins[y] = g.Add(g.Add(x, bias), skip)
    return [y]


@generates("NhwcMaxPool")
def max_pool(g, kind):
    x = g.integers(0, 127, byte_type(g), g.size(1, 2), g.size(3, 7), g.size(3, 7), 3)
    return add_node(g, kind, x, **window(g)[1], **g.some(ceil_mode=1))


@generates("EmbedLayerNormalization", "QEmbedLayerNormalization")
def embedding(g, kind):
    tokens, width, has_segments = (g.size(1, 3), g.size(1, 6)), g.between(4, 20), g.chance()
    ids = g.integers(0, 8, np.int32, *tokens)
    segments = g.integers(0, 1, np.int32, *tokens) if has_segments else ""
    shapes = [(9, width), (7, width), (2, width) if has_segments else None, (width,), (width,)]
    mask, epsilon = g.maybe(lambda: g.integers(0, 1, np.int32, *tokens)), g.some(epsilon=0.1)
    if kind.startswith("Q"):
        tables = [g.const(g.rng.integers(0, 256, s), np.uint8) if s else "" for s in shapes]
        grids = [grid(g, np.uint8, 0.01, optional=False) if s else ("", "") for s in shapes]
        rest = [pair[i] for i in (0, 1) for pair in grids]
        return add_node(g, kind, ids, segments, *tables, mask, *rest, outputs=2, **epsilon)
    tables = [g.parameter(g.normal(*shape)) if shape else "" for shape in shapes]
    positions = g.maybe(lambda: g.integers(0, 6, np.int32, g.pick(1, tokens[0]), tokens[1]))
    outputs = g.pick(2, 3)
    return add_node(g, kind, ids, segments, *tables, mask, positions, outputs=outputs, **epsilon)


@generates("MatMulIntegerToFloat", "DynamicQuantizeMatMul")
def matmul_to_float(g, kind):
    shape, width = [*g.shape(1, 2), g.between(1, 40)], g.between(1, 20)
    b, b_scale, b_zero = weight_codes(g, shape[-1], width)
    last = g.pick(b_zero, ""), g.maybe(lambda: g.reals(width))
    if kind.startswith("Dynamic"):
        return add_node(g, kind, g.reals(*shape), b, b_scale, *last)
    a, a_scale, a_zero = quantised(g, np.uint8, *shape)
    return add_node(g, kind, a, b, a_scale, b_scale, a_zero, *last)


@generates("QAttention")
def quantised_attention(g, kind):
    batch, length, heads, depth = g.size(1, 3), g.size(1, 6), g.between(1, 3), g.between(1, 12)
    width = 3 * heads * g.between(1, 9)
    x, x_scale, x_zero = quantised(g, np.uint8, batch, length, depth, scale=0.01)
    w, w_scale, w_zero = weight_codes(g, depth, width)
    mask, _, attributes = masked_attention(g, batch, heads, length, length)
    operands = x, w, g.parameter(g.normal(width)), x_scale, w_scale, mask, x_zero, w_zero
    return add_node(g, kind, *operands, **attributes)


@generates("QLinearConv")
def quantised_conv(g, kind):
    (sides, attributes), is_last = window(g), g.pick(0, 1)
    image = [g.size(3, 7), g.size(3, 7)]
    x = quantised(g, np.uint8, 1, *([*image, 3] if is_last else [3, *image]), optional=False)
    w = g.const(g.rng.integers(-63, 64, (4, 3, *sides)), np.int8)
    w_grid = g.parameter(g.rng.uniform(0.001, 0.004)), g.const(0, np.int8)
    result = grid(g, np.uint8, optional=False)
    return add_node(g, kind, *x, w, *w_grid, *result, channels_last=is_last, **attributes)


@generates("QLinearWhere")
def quantised_where(g, kind):
    shape, dtype = g.shape(1, 3), byte_type(g)
    condition = g.integers(0, 1, bool, *shape)
    a, b = (quantised(g, dtype, *shape, optional=False) for _ in "ab")
    result = grid(g, dtype, optional=False)
    (y,) = add_node(g, kind, condition, *a, *b, *result)
    # Loading this node crashes ONNX Runtime.
    chosen = g.Where(condition, g.DequantizeLinear(*a), g.DequantizeLinear(*b))
    g.stand_ins[y] = g.QuantizeLinear(chosen, *result)
    return [y]


@generates("QuantizeLinear", "DequantizeLinear")
def quantisation(g, kind):
    dtype, rows = g.pick(np.uint8, np.int8, np.uint16, np.int16), g.size(1, 5)
    channels = g.pick((), (4,))
    scale = g.parameter(g.rng.uniform(0.001, 0.1, channels))
    zero = g.parameter(g.rng.integers(0, 100, channels), dtype)
    x = g.reals(rows, 4) if kind.startswith("Q") else g.integers(0, 127, dtype, rows, 4)
    return add_node(g, kind, x, scale, zero, **({"axis": 1} if channels else {}))


@generates("DynamicQuantizeLSTM")
def quantised_lstm(g, kind):
    direction, width, batch = g.pick("forward", "reverse", "bidirectional"), 5, g.size(1, 3)
    count, depth = 1 + (direction == "bidirectional"), g.between(1, 6)
    x, bias = g.reals(g.size(1, 5), batch, depth), g.maybe(lambda: g.reals(count, 8 * width))
    codes, grids, floats = [], [], []
    for rows in depth, width:
        shape = g.pick((count,), (count, 4 * width))
        steps = g.rng.integers(0, 256, (count, rows, 4 * width))
        scale, zero = g.rng.uniform(0.001, 0.004, shape), g.rng.integers(100, 150, shape)
        codes.append(g.const(steps, np.uint8))
        grids += [g.const(scale, np.float32), g.const(zero, np.uint8)]
        real = (steps - zero.reshape(count, 1, -1)) * scale.reshape(count, 1, -1)
        floats.append(g.const(real.transpose(0, 2, 1), np.float32))
    attributes = {"hidden_size": width, "direction": direction, "outputs": 3}
    outputs = add_node(g, kind, x, *codes, bias, "", "", "", "", *grids, **attributes)
    # The CPU kernel also quantises the inputs and the states.
    g.stand_ins.update(zip(outputs, g.LSTM(x, *floats, bias, **attributes), strict=True))
    return outputs


@generates("GatherBlockQuantized")
def gather_blocks(g, kind):
    dtype, blocks = g.pick(np.uint8, ml_dtypes.int4, ml_dtypes.uint4), g.between(1, 3)
    bits = g.pick(4, 8) if dtype == np.uint8 else 4
    per_byte, limits = 8 // bits if dtype == np.uint8 else 1, ml_dtypes.iinfo(dtype)

    def codes(count):
        shape = 9, -(-count // per_byte)
        return g.const(g.rng.integers(limits.min, limits.max + 1, shape).astype(dtype))

    indices = g.integers(-9, 8, g.pick(np.int32, np.int64), *g.shape(1, 2))
    scales = g.parameter(g.normal(9, blocks), g.real_type())
    # The CPU kernel overlooks that each row's zero points start on a byte.
    zero_points = g.maybe(lambda: codes(blocks)) if blocks % per_byte == 0 else ""
    operands = codes(16 * blocks), indices, scales, zero_points
    return add_node(g, kind, *operands, bits=bits, block_size=16)


@generates("MatMulBnb4")
def bnb4(g, kind):
    depth, width, block = g.between(1, 40), g.between(1, 20), g.pick(16, 64)
    codes = g.const(g.rng.integers(0, 256, -(-depth * width // 2)), np.uint8)
    scales = g.const(g.rng.uniform(0.1, 1, -(-depth * width // block)), np.float32)
    sizes = {"K": depth, "N": width, "block_size": block, "quant_type": g.pick(0, 1)}
    return add_node(g, kind, g.reals(*g.shape(1, 2), depth), codes, scales, **sizes)


@generates("GridSample")
def grid_sample(g, kind):
    x, points = g.reals(2, 3, g.size(2, 5), g.size(2, 5)), g.reals(2, 3, 4, 2, scale=0.7)
    attributes = g.some(
        mode=g.pick("bilinear", "nearest", "bicubic"),
        padding_mode=g.pick("zeros", "reflection"),
        align_corners=1,
    )
    return add_node(g, kind, x, points, **attributes)


@generates("Trilu")
def triangle(g, kind):
    edge = g.maybe(lambda: g.parameter(g.between(-2, 2), np.int64))
    return add_node(g, kind, g.reals(*g.shape(2, 3)), edge, **g.some(upper=0))


@generates("GatherND")
def gather_tuples(g, kind):
    return add_node(g, kind, g.reals(4, 5, 3), g.integers(0, 2, np.int32, 6, g.between(1, 3)))


@generates("ExpandDims")
def expand_dims(g, kind):
    x, axis = g.reals(*g.shape(2, 3)), g.between(-3, 2)
    (y,) = add_node(g, kind, x, g.const(axis, np.int32))
    g.stand_ins[y] = g.Unsqueeze(x, g.ints(axis))
    return [y]


@generates("Range")
def steps(g, kind):
    ends = (g.parameter([g.between(low, low + 5)], np.int64) for low in (-3, 4))
    return add_node(g, kind, *ends, g.maybe(lambda: g.const([2], np.int64)))


@generates("Affine", "ScaledTanh", "ParametricSoftplus", "Scale", "ImageScaler", "Crop")
def withdrawn(g, kind):
    g.opset = 9
    attributes = {
        "Scale": {"scale": 1.5},
        "ImageScaler": {"scale": 0.5, "bias": [0.1, -2.0, 3.0]},
        "Crop": {"border": [g.between(0, 2) for _ in range(4)], **g.some(scale=[2, 3])},
    }.get(kind, {"alpha": g.pick(0.4, 2.0), "beta": g.pick(-1.5, 0.7)})
    x = g.reals(g.size(1, 2), 3, g.size(5, 7), g.size(6, 8))
    return [getattr(g, kind)(x, **attributes)]


@generates("DynamicSlice")
def dynamic_slice(g, kind):
    g.opset = 9
    starts, ends = (g.parameter([g.between(low, low + 2)], np.int64) for low in (0, 3))
    return [g.DynamicSlice(g.reals(6, 7), starts, ends, g.ints(g.pick(0, 1)))]
