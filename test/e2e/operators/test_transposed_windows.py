"""ConvTranspose, Col2Im, and the pools and norms that ONNX's own cases barely reach."""

import numpy as np
from harness import Graph


def test_transposed_convolution_has_phases_for_any_stride_and_dilation(check):
    g = Graph()
    line, image = g.random(2, 4, 7), g.random(1, 6, 4, 5)
    lines = [(16, 8, 1, 4), (2, 5, 1, 0), (4, 3, 2, 1), (3, 4, 6, 5), (3, 1, 2, 5), (2, 2, 1, 5)]
    outputs = [
        g.ConvTranspose(
            line, g.weight(4, 3, size), strides=[stride], dilations=[dilation], pads=[pad, 1]
        )
        for size, stride, dilation, pad in lines
    ]
    ragged = {"strides": [2, 3], "pads": [1, 0, 1, 2], "output_padding": [1, 2]}
    check(
        g,
        *outputs,
        g.Relu(g.ConvTranspose(image, g.weight(6, 4, 3, 4), g.weight(8), group=2, **ragged)),
        g.ConvTranspose(image, g.random(6, 1, 3, 3), group=6, strides=[2, 2], output_shape=[8, 10]),
        g.ConvTranspose(image, g.weight(6, 2, 3, 3), strides=[2, 2], auto_pad="SAME_LOWER"),
    )


def test_windows_follow_symbolic_sizes(check_sizes):
    def build(batch, height, width):
        g = Graph()
        up, wide = g.weight(4, 3, 4, 3), g.weight(4, 2, 3, 3)
        x = g.input(np.round(g.normal(batch, 4, height, width)), declared=["n", 4, "h", "w"])
        pool = {"kernel_shape": [3, 2], "pads": [1, 1, 1, 0], "strides": [2, 1]}
        return g, [
            g.ConvTranspose(x, up, strides=[2, 2], pads=[1, 1, 1, 0]),
            g.ConvTranspose(x, wide, strides=[2, 3], dilations=[1, 2], auto_pad="SAME_UPPER"),
            g.MaxPool(x, outputs=2, **pool)[1],
            g.MaxPool(x, outputs=2, storage_order=1, dilations=[2, 1], **pool)[1],
            g.LpPool(x, p=3, **pool),
            g.GlobalLpPool(x),
            g.LRN(x, size=3, alpha=0.5),
        ]

    check_sizes(build, (2, 9, 6), (1, 4, 11))


def test_col2im_sums_overlaps_and_leaves_gaps(check):
    g = Graph()
    spread = {"strides": [2, 3], "dilations": [2, 2], "pads": [1, 0, 2, 1]}
    check(g, g.Col2Im(g.random(2, 12, 15), g.ints(8, 11), g.ints(2, 3), **spread))
