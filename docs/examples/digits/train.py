"""Draw distorted digits, train a small network on them, and write digits.onnx and digit.png.

Run it with `./dev exec python docs/examples/digits/train.py`. It takes under a minute.
"""

from pathlib import Path
from typing import Any, Protocol

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from picture import SIDE, to_input
from PIL import Image, ImageDraw, ImageFont, ImageOps

Array = NDArray[Any]

HERE = Path(__file__).parent
CANVAS = 96
FONT = ImageFont.load_default(64)
TRAINING_COUNT, TEST_COUNT, EPOCHS, BATCH = 12000, 1000, 4, 50
rng = np.random.default_rng(0)


def draw(digit: int) -> Image.Image:
    """The digit in Pillow's own font, thickened, slanted and bent at random."""
    glyph = Image.new("L", (CANVAS, CANVAS))
    middle, stroke = CANVAS / 2, int(rng.integers(0, 5))
    ImageDraw.Draw(glyph).text((middle, middle), str(digit), 255, FONT, "mm", stroke_width=stroke)
    coarse = rng.normal(0, 2.2, (2, 5, 5)).astype(np.float32)
    bend = np.array([Image.fromarray(axis).resize(glyph.size) for axis in coarse])
    slant = np.eye(2) + rng.normal(0, 0.13, (2, 2))
    places = np.tensordot(slant, np.indices(glyph.size) - middle, 1) + middle + bend
    rows, columns = places.round().clip(0, CANVAS - 1).astype(int)
    return ImageOps.invert(Image.fromarray(np.asarray(glyph)[rows, columns]))


def draw_set(count: int) -> tuple[Array, Array]:
    labels = rng.integers(0, 10, count)
    return np.array([to_input(draw(label)) for label in labels])[:, None], labels


class Layer(Protocol):
    """An ONNX operator that can learn. `backward` takes one step of gradient descent."""

    def forward(self, x: Array) -> Array: ...
    def backward(self, dy: Array, rate: float) -> Array: ...
    def export(self) -> tuple[str, list[Array], dict[str, Any]]: ...


class Gemm:
    def __init__(self, before: int, after: int) -> None:
        self.weight = rng.normal(0, (2 / before) ** 0.5, (after, before)).astype(np.float32)
        self.bias = np.zeros(after, np.float32)

    def forward(self, x: Array) -> Array:
        self.x = x
        return np.asarray(x @ self.weight.T + self.bias)

    def backward(self, dy: Array, rate: float) -> Array:
        dx: Array = dy @ self.weight
        self.weight -= rate * dy.T @ self.x
        self.bias -= rate * dy.sum(0)
        return dx

    def export(self) -> tuple[str, list[Array], dict[str, Any]]:
        return "Gemm", [self.weight, self.bias], {"transB": 1}


class Conv:
    """3x3 and padded: a Gemm over each pixel's neighbourhood."""

    def __init__(self, before: int, after: int) -> None:
        self.gemm = Gemm(before * 9, after)

    def forward(self, x: Array) -> Array:
        n, channels, h, w = x.shape
        windows = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
        rows = windows.transpose(0, 2, 3, 1, 4, 5).reshape(-1, channels * 9)
        return self.gemm.forward(rows).reshape(n, h, w, -1).transpose(0, 3, 1, 2)

    def backward(self, dy: Array, rate: float) -> Array:
        n, channels, h, w = dy.shape
        rows = self.gemm.backward(dy.transpose(0, 2, 3, 1).reshape(-1, channels), rate)
        windows = rows.reshape(n, h, w, -1, 3, 3).transpose(4, 5, 0, 3, 1, 2)
        dx = np.zeros((n, windows.shape[3], h + 2, w + 2), np.float32)
        for i, j in np.ndindex(3, 3):
            dx[:, :, i : i + h, j : j + w] += windows[i, j]
        return dx[:, :, 1:-1, 1:-1]

    def export(self) -> tuple[str, list[Array], dict[str, Any]]:
        weight = self.gemm.weight.reshape(len(self.gemm.bias), -1, 3, 3)
        return "Conv", [weight, self.gemm.bias], {"kernel_shape": [3, 3], "pads": [1] * 4}


class Relu:
    def forward(self, x: Array) -> Array:
        self.positive = x > 0
        return x * self.positive

    def backward(self, dy: Array, rate: float) -> Array:
        return dy * self.positive

    def export(self) -> tuple[str, list[Array], dict[str, Any]]:
        return "Relu", [], {}


class MaxPool:
    def forward(self, x: Array) -> Array:
        y: Array = np.maximum.reduce([x[:, :, i::2, j::2] for i, j in np.ndindex(2, 2)])
        self.chosen = x == y.repeat(2, 2).repeat(2, 3)
        return y

    def backward(self, dy: Array, rate: float) -> Array:
        return np.where(self.chosen, dy.repeat(2, 2).repeat(2, 3), 0)

    def export(self) -> tuple[str, list[Array], dict[str, Any]]:
        return "MaxPool", [], {"kernel_shape": [2, 2], "strides": [2, 2]}


class Flatten:
    def forward(self, x: Array) -> Array:
        self.shape = x.shape
        return x.reshape(len(x), -1)

    def backward(self, dy: Array, rate: float) -> Array:
        return dy.reshape(self.shape)

    def export(self) -> tuple[str, list[Array], dict[str, Any]]:
        return "Flatten", [], {}


def logits(layers: list[Layer], x: Array) -> Array:
    for layer in layers:
        x = layer.forward(x)
    return x


def learn(layers: list[Layer], x: Array, labels: Array, rate: float) -> None:
    """One step on the cross-entropy of the softmax."""
    scores = logits(layers, x)
    odds = np.exp(scores - scores.max(1, keepdims=True))
    gradient = (odds / odds.sum(1, keepdims=True) - np.eye(10, dtype=np.float32)[labels]) / len(x)
    for layer in reversed(layers):
        gradient = layer.backward(gradient, rate)


def to_onnx(layers: list[Layer]) -> onnx.ModelProto:
    nodes, weights, value = [], [], "image"
    for i, layer in enumerate(layers):
        kind, arrays, attributes = layer.export()
        name = f"{kind.lower()}{i}"
        names = [f"{name}.{part}" for part in ("weight", "bias")[: len(arrays)]]
        weights += list(map(numpy_helper.from_array, arrays, names))
        nodes.append(helper.make_node(kind, [value, *names], [name], name, **attributes))
        value = name
    nodes.append(helper.make_node("Softmax", [value], ["probabilities"], "softmax"))
    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 1, SIDE, SIDE])
    answer = helper.make_tensor_value_info("probabilities", onnx.TensorProto.FLOAT, [1, 10])
    graph = helper.make_graph(nodes, "digits", [image], [answer], weights)
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])


def main() -> None:
    layers: list[Layer] = [Conv(1, 8), Relu(), MaxPool(), Conv(8, 16), Relu(), MaxPool(), Flatten()]
    layers += [Gemm(16 * (SIDE // 4) ** 2, 48), Relu(), Gemm(48, 10)]
    images, labels = draw_set(TRAINING_COUNT)
    test_images, test_labels = draw_set(TEST_COUNT)
    for epoch in range(EPOCHS):
        for batch in rng.permutation(TRAINING_COUNT).reshape(-1, BATCH):
            learn(layers, images[batch], labels[batch], rate=0.05 / (1 + epoch))
        right = logits(layers, test_images).argmax(1) == test_labels
        print(f"epoch {epoch + 1}: {right.mean():.1%} of unseen digits right")
    model = to_onnx(layers)
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, HERE / "digits.onnx")
    draw(5).save(HERE / "digit.png")


if __name__ == "__main__":
    main()
