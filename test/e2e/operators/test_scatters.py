"""ScatterElements, ScatterND, TensorScatter and MaxUnpool."""

import numpy as np
import pytest
from harness import Graph, command, inspect, refusal

pytestmark = pytest.mark.second_driver

REDUCTIONS = ("none", "add", "mul", "max", "min")


def test_scatter_elements_applies_duplicates_in_order(check):
    g = Graph()
    x, updates, outputs = g.random(3, 4, 9), g.random(2, 4, 7), []
    for number, reduction in enumerate(REDUCTIONS):
        axis = number % 3
        indices = g.rng.integers(-3, 3, (2, 4, 7))
        for made in (g.input, g.const):
            picks = made(indices, np.int32 if number % 2 else np.int64)
            outputs.append(g.ScatterElements(x, picks, updates, axis=axis, reduction=reduction))
    known = g.weight(3, 4, 9), g.const(indices), g.weight(2, 4, 7)
    check(g, *outputs, g.ScatterElements(*known, axis=1, reduction="add"), rtol=0, atol=1e-6)


def test_scatter_nd_writes_slices_by_tuples(check):
    g = Graph()
    x, outputs = g.input(g.rng.integers(-(2**40), 2**40, (3, 4, 40))), []
    for number, reduction in enumerate(REDUCTIONS):
        width = number % 3 + 1
        indices = g.input(g.rng.integers(-3, 3, (2, 3, width)))
        updates = g.input(g.rng.integers(-9, 9, (2, 3, *(3, 4, 40)[width:])))
        outputs.append(g.ScatterND(x, indices, updates, reduction=reduction))
    check(g, *outputs)


def test_a_known_index_out_of_range_is_refused(tmp_path):
    g = Graph()
    model = g.model(g.ScatterElements(g.random(4), g.ints(0, 4, 1), g.random(3)))
    assert "index 4 is out of range for length 4" in refusal(model, tmp_path)


def test_one_element_takes_any_number_of_updates(check):
    g = Graph()
    indices = g.input(g.rng.random(150_000) < 0.01, np.int32)
    updates = g.input(g.rng.integers(0, 9, 150_000), np.int32)
    check(g, g.ScatterElements(g.input([1, 2, 3], np.int32), indices, updates, reduction="add"))


def test_the_last_update_wins_whatever_the_memory_held(check):
    g = Graph()
    x, outputs = g.random(3000), []
    for count, reach in (5000, 3000), (40, 3000), (5000, 3), (2500, 3000):
        # Each table of writers takes the memory of the one before.
        indices = g.input(g.rng.integers(0, reach, count))
        x = g.ScatterElements(x, indices, g.Add(g.random(count), g.ReduceMax(x)))
        outputs.append(x)
    pack = check(g, *outputs)
    assert "nn.merge" not in command("vkmlc", pack.with_suffix(".onnx"), "--emit=import").stdout


def test_assignment_to_a_slice_needs_no_sort(check_sizes):
    def build(rows, columns):
        g = Graph()
        x = g.input(g.normal(rows, columns, 3), declared=["R", "C", 3])
        zero, one, two = (g.const(value, np.int64) for value in range(3))
        height, width = (g.Gather(g.Shape(x), axis) for axis in (zero, one))
        down = g.Unsqueeze(g.Range(zero, height, one), g.ints(1, 2, 3))
        across = g.Unsqueeze(g.Range(one, width, two), g.ints(0, 2, 3))
        back = g.const([[[[2], [1]]]], np.int64)
        grid = g.Shape(g.Add(g.Add(down, across), back))
        indices = g.Concat(*(g.Expand(part, grid) for part in (down, across, back)), axis=-1)
        updates = g.Slice(x, g.ints(1, 0), g.ints(2**62, 2), g.ints(1, 2), g.ints(2, 1))
        return g, [g.ScatterND(x, indices, updates, reduction="add")]

    assert inspect(check_sizes(build, (3, 5), (1, 2), (2, 8)))["variants"][0]["dispatches"] <= 2


def test_scatters_follow_symbolic_sizes(check_sizes):
    def build(nodes, edges):
        g = Graph()
        x = g.input(g.normal(nodes, 16), declared=["N", 16])
        indices = g.input(g.rng.integers(-nodes, nodes, (edges, 1)), declared=["E", 1])
        updates = g.input(g.normal(edges, 16), declared=["E", 16])
        spread = g.Expand(indices, g.Shape(updates))
        return g, [
            g.ScatterND(x, indices, updates),
            g.ScatterElements(x, spread, updates, reduction="add"),
            g.ScatterElements(x, indices, g.ReduceMax(updates, g.ints(1)), reduction="min"),
        ]

    check_sizes(build, (5, 9), (1, 1), (3, 0), (700, 3001))


@pytest.mark.parametrize(("mode", "starts"), [("linear", [0, 4]), ("circular", [6, 19])])
def test_tensor_scatter_writes_each_sample_at_its_own_place(check, mode, starts):
    g = Graph(opset=24)
    past, update = g.random(2, 3, 7, 4), g.random(2, 3, 3, 4)
    moved, first = g.feeds[past].copy(), g.feeds[past].copy()
    first[:, :, :3] = g.feeds[update]
    for sample, start in enumerate(starts):
        moved[sample][:, (start + np.arange(3)) % 7] = g.feeds[update][sample]
    y = g.TensorScatter(past, update, g.input(starts, np.int64), mode=mode)
    check(g, y, g.TensorScatter(past, update, mode=mode), expected=[moved, first])


def test_max_unpool_puts_each_value_at_its_flat_index(check):
    g = Graph()
    indices = g.input(g.rng.integers(0, 2 * 2 * 5 * 4, (2, 2, 3, 2)))
    window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 0]}
    check(g, g.MaxUnpool(g.random(2, 2, 3, 2), indices, **window))


@pytest.mark.parametrize("opset", [12, 22])
def test_unpooling_goes_back_to_an_odd_size(check_sizes, opset):
    def build(height, width):
        g, window = Graph(opset), {"kernel_shape": [2, 2], "strides": [2, 2]}
        x = g.input(g.normal(1, 2, height, width), declared=[1, 2, "h", "w"])
        return g, [g.MaxUnpool(*g.MaxPool(x, outputs=2, **window), g.Shape(x), **window)]

    check_sizes(build, (5, 7), (4, 3))
