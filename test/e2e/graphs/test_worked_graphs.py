"""Whole jobs that users put in a graph, each against NumPy."""

import colorsys

import numpy as np
import pytest
from harness import Graph, assert_close, compile_model, run_pack
from onnx import TensorProto

FLOAT = TensorProto.FLOAT
RATIOS = np.float32([1, 2, 0.5])


def anchors_of(rows, columns, scale):
    """As centre y, centre x, height and width."""
    return np.float32(
        [
            ((y + 0.5) / rows, (x + 0.5) / columns, scale / ratio**0.5, scale * ratio**0.5)
            for y in range(rows)
            for x in range(columns)
            for ratio in RATIOS
        ]
    )


def corners(boxes):
    return np.concatenate([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2], 1)


def overlaps(a, b):
    shared = np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])
    shared = np.maximum(shared, 0).prod(2)
    return shared / (
        (a[:, 2:] - a[:, :2]).prod(1)[:, None] + (b[:, 2:] - b[:, :2]).prod(1) - shared
    )


def test_ssd_anchors_follow_the_size_of_the_feature_map(check):
    g = Graph()
    shape = g.Shape(g.input(g.normal(1, 2, 3, 5), declared=[1, 2, "rows", "columns"]))
    grid = g.Concat(g.Slice(shape, g.ints(2), g.ints(4)), g.ints(3, 1), axis=0)

    def centres(axis, others):
        length = g.Gather(shape, g.const(axis, np.int64))
        cells = g.Range(g.const(0, np.int64), length, g.const(1, np.int64))
        middles = g.Add(g.Cast(cells, to=FLOAT), g.scalar(0.5))
        return g.Unsqueeze(g.Div(middles, g.Cast(length, to=FLOAT)), g.ints(*others))

    roots = g.Sqrt(g.const(RATIOS[:, None]))
    parts = centres(2, (1, 2, 3)), centres(3, (0, 2, 3))
    parts += g.Div(g.scalar(0.2), roots), g.Mul(g.scalar(0.2), roots)
    boxes = g.Concat(*(g.Expand(part, grid) for part in parts), axis=3)
    check(g, g.Reshape(boxes, g.ints(-1, 4)), expected=[anchors_of(3, 5, 0.2)])


def test_anchors_match_their_best_truth_and_each_truth_its_best_anchor(check):
    g = Graph()
    anchors = corners(anchors_of(6, 6, 0.3))
    truths = np.float32([[0.1, 0.12, 0.42, 0.4], [0.5, 0.41, 0.9, 0.63], [0.7, 0.05, 0.78, 0.14]])
    given = g.Unsqueeze(g.input(truths, declared=["truths", 4]), g.ints(1))
    (low, high), (own_low, own_high) = (
        g.Split(each, axis=-1, num_outputs=2, outputs=2) for each in (given, g.const(anchors))
    )

    def area(sides):
        return g.ReduceProd(g.Relu(sides), g.ints(-1), keepdims=0)

    shared = area(g.Sub(g.Min(high, own_high), g.Max(low, own_low)))
    united = g.Sub(g.Add(area(g.Sub(high, low)), area(g.Sub(own_high, own_low))), shared)
    iou = g.Div(shared, united)
    is_close = g.Greater(g.ReduceMax(iou, g.ints(0), keepdims=0), g.scalar(0.5))
    matches = g.Where(is_close, g.ArgMax(iou, axis=0, keepdims=0), g.ints(-1))
    numbers = g.Range(g.const(0, np.int64), g.Squeeze(g.Shape(iou, end=1)), g.const(1, np.int64))
    matches = g.ScatterElements(matches, g.ArgMax(iou, axis=1, keepdims=0), numbers)
    positives = g.NonZero(g.GreaterOrEqual(matches, g.ints(0)))

    exact = overlaps(truths, anchors)
    wanted = np.where(exact.max(0) > 0.5, exact.argmax(0), -1)
    wanted[exact.argmax(1)] = range(len(truths))
    check(g, matches, positives, expected=[wanted, np.array(np.nonzero(wanted >= 0))])


def test_boxes_are_decoded_and_suppressed(check):
    g = Graph()
    anchors = anchors_of(8, 8, 0.3)
    offsets, logits = g.normal(len(anchors), 4), g.normal(len(anchors), 4, scale=2)
    shifts, growths = g.Split(g.input(offsets), axis=1, num_outputs=2, outputs=2)
    centres = g.Add(g.const(anchors[:, :2]), g.Mul(shifts, g.const(0.1 * anchors[:, 2:])))
    halves = g.Mul(g.const(anchors[:, 2:] / 2), g.Exp(g.Mul(growths, g.scalar(0.2))))
    boxes = g.Concat(g.Sub(centres, halves), g.Add(centres, halves), axis=1)
    scores = g.Slice(g.Transpose(g.Softmax(g.input(logits))), g.ints(1), g.ints(4))
    batch = (g.Unsqueeze(each, g.ints(0)) for each in (boxes, scores))
    picks = g.NonMaxSuppression(*batch, g.ints(20), g.floats(0.45), g.floats(0.6))
    kept = g.Gather(boxes, g.Gather(picks, g.const(2, np.int64), axis=1))
    classes = g.Gather(picks, g.const(1, np.int64), axis=1)
    confidences = g.GatherND(scores, g.Slice(picks, g.ints(1), g.ints(3), g.ints(1)))

    sizes = anchors[:, 2:] * np.exp(0.2 * offsets[:, 2:])
    decoded = corners(np.hstack([anchors[:, :2] + 0.1 * offsets[:, :2] * anchors[:, 2:], sizes]))
    chances = (np.exp(logits) / np.exp(logits).sum(1, keepdims=True)).T[1:]
    iou, wanted = overlaps(decoded, decoded), []
    for label, row in enumerate(chances):
        chosen = []
        for box in np.argsort(-row, kind="stable"):
            if row[box] > 0.6 and len(chosen) < 20 and not (iou[box, chosen] > 0.45).any():
                chosen.append(box)
        wanted += [(label, box) for box in chosen]
    labels, numbers = np.int64(wanted).T
    assert len(labels) > 30
    check(
        g, kept, classes, confidences, expected=[decoded[numbers], labels, chances[labels, numbers]]
    )


def turn_hue(g, image, turn):
    """Through hue, chroma and value. `image` has its channels on axis 1."""
    red, green, blue = g.Split(image, axis=1, num_outputs=3, outputs=3)
    value = g.Max(red, green, blue)
    chroma = g.Sub(value, g.Min(red, green, blue))

    def sixths(a, b, start):
        return g.Add(g.Div(g.Sub(a, b), g.Max(chroma, g.scalar(1e-12))), g.scalar(start))

    hue = g.Where(g.Equal(value, green), sixths(blue, red, 2), sixths(red, green, 4))
    hue = g.Where(g.Equal(value, red), sixths(green, blue, 0), hue)
    phases = g.Add(g.Add(hue, g.Mul(turn, g.scalar(6))), g.const([[[11]], [[9]], [[7]]], "f"))
    phases = g.Mod(phases, g.scalar(6), fmod=1)
    depth = g.Clip(g.Min(phases, g.Sub(g.scalar(4), phases)), g.scalar(0), g.scalar(1))
    return g.Sub(value, g.Mul(chroma, depth))


def test_random_flips_and_colour_jitter(tmp_path, variants):
    """The draws are outputs too, from which NumPy does the same."""
    g = Graph()
    images = np.float32(g.rng.uniform(0, 1, (16, 3, 4, 5)))
    x = g.input(images)
    limits = [(0.0, 1.0), (-0.2, 0.2), (0.5, 1.5), (0.5, 1.5), (-0.1, 0.1)]
    draws = [g.RandomUniform(shape=[16, 1, 1, 1], low=low, high=high) for low, high in limits]
    coin, brightness, contrast, saturation, hue = draws

    def away_from(centre, image, factor):
        moved = g.Add(centre, g.Mul(g.Sub(image, centre), factor))
        return g.Clip(moved, g.scalar(0), g.scalar(1))

    mirrored = g.Slice(x, g.ints(-1), g.ints(-99), g.ints(3), g.ints(-1))
    y = g.Add(g.Where(g.Less(coin, g.scalar(0.5)), mirrored, x), brightness)
    y = away_from(g.ReduceMean(y, g.ints(1, 2, 3)), y, contrast)
    y = turn_hue(g, away_from(g.ReduceMean(y, g.ints(1)), y, saturation), hue)
    pack = compile_model(g.model(y, *draws), tmp_path)

    for variant in variants:
        got, *drawn = run_pack(pack, [images], 6, "--variant", variant)
        assert 0 < (drawn[0] < 0.5).sum() < 16
        want = np.where(drawn[0] < 0.5, images[..., ::-1], images) + drawn[1]
        for axes, factor in (((1, 2, 3), drawn[2]), (1, drawn[3])):
            centre = want.mean(axes, keepdims=True)
            want = np.clip(centre + (want - centre) * factor, 0, 1)
        for image, row, column in np.ndindex(16, 4, 5):
            h, s, v = colorsys.rgb_to_hsv(*want[image, :, row, column])
            want[image, :, row, column] = colorsys.hsv_to_rgb(
                (h + drawn[4][image].item()) % 1, s, v
            )
        assert_close(got, want, variant)


class Term:
    """A tensor of a graph with Python's operators, so that one formula serves it and NumPy."""

    def __init__(self, g, name):
        self.g, self.name = g, name

    def apply(self, kind, other):
        operand = other.name if isinstance(other, Term) else self.g.scalar(other)
        return Term(self.g, getattr(self.g, kind)(self.name, operand))

    def __add__(self, other):
        return self.apply("Add", other)

    def __sub__(self, other):
        return self.apply("Sub", other)

    def __mul__(self, other):
        return self.apply("Mul", other)

    def __truediv__(self, other):
        return self.apply("Div", other)

    def __pow__(self, other):
        return self.apply("Pow", other)

    def __matmul__(self, other):
        return self.apply("MatMul", other)


def sgd(gradient):
    return [gradient * 0.01]


def nesterov(gradient, velocity):
    velocity = velocity * 0.9 + gradient
    return [(gradient + velocity * 0.9) * 0.01, velocity]


def rmsprop(gradient, power):
    power = power * 0.9 + gradient**2 * 0.1
    return [gradient / (power**0.5 + 1e-8) * 0.01, power]


def adadelta(gradient, power, change_power):
    power = power * 0.9 + gradient**2 * 0.1
    change = gradient * ((change_power + 1e-4) / (power + 1e-4)) ** 0.5
    return [change, power, change_power * 0.9 + change**2 * 0.1]


@pytest.mark.parametrize(
    ("rule", "moments"), [(sgd, 0), (nesterov, 1), (rmsprop, 1), (adadelta, 2)]
)
def test_optimisers_fit_a_line_with_their_state_on_the_device(tmp_path, variants, rule, moments):
    def step(rows, targets, weights, *state):
        change, *state = rule((rows @ weights - targets) @ rows, *state)
        return [weights - change, *state]

    g = Graph()
    data = [g.normal(12, 5), g.normal(12)]
    state = [np.zeros(5, "f")] * (1 + moments)
    inputs = [g.input(value) for value in data + state]
    outputs = [term.name for term in step(*(Term(g, name) for name in inputs))]
    feeds = [f"--state={a}={b}" for a, b in zip(inputs[2:], outputs, strict=True)]
    pack = compile_model(g.model(*outputs), tmp_path, *feeds)
    for _ in range(20):
        state = step(*data, *state)
    assert np.linalg.norm(data[0] @ state[0] - data[1]) < np.linalg.norm(data[1])
    for variant in variants:
        got = run_pack(pack, data, len(state), "--steps", 20, "--variant", variant)
        for value, want in zip(got, state, strict=True):
            assert_close(value, want, variant, rtol=1e-3)
