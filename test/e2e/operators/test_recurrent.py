"""RNN, GRU and LSTM."""

import numpy as np
import pytest
from harness import Graph, compile_model, inspect, oracle, refusal

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
STEPS, INPUTS, HIDDEN = 3, 5, 4


def weights(g, kind, directions):
    rows = GATES[kind] * HIDDEN
    shapes = [(rows, INPUTS), (rows, HIDDEN), (2 * rows,)]
    return [g.weight(directions, *shape, scale=0.7) for shape in shapes]


def layer(g, kind, x, lengths="", states=(), **attributes):
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    inputs = [x, *weights(g, kind, directions), lengths]
    if states:
        inputs += [*states, g.weight(directions, 3 * HIDDEN)] if kind == "LSTM" else states[:1]
    count = 3 if kind == "LSTM" else 2
    return getattr(g, kind)(*inputs, outputs=count, hidden_size=HIDDEN, **attributes)


def test_both_directions_stop_at_each_length_for_any_batch(check_sizes):
    def build(*lengths):
        g, batch = Graph(), len(lengths)
        x = g.input(g.normal(STEPS, batch, INPUTS), declared=[STEPS, "N", INPUTS])
        given = g.input(lengths, np.int32, declared=["N"])
        states = [g.input(g.normal(2, batch, HIDDEN), declared=[2, "N", HIDDEN]) for _ in "hc"]
        g.rng = np.random.default_rng(1)
        options = {"direction": "bidirectional", "clip": 0.9}
        return g, [
            *layer(g, "LSTM", x, given, states, **options),
            *layer(g, "GRU", x, given, states, linear_before_reset=1, **options),
        ]

    check_sizes(build, (3, 1, 0, 2), (2,))


def test_a_symbolic_length_repeats_the_kernels_of_one_step(check_sizes):
    def build(steps, lengths):
        g = Graph()
        x = g.input(g.normal(steps, len(lengths), INPUTS), declared=["T", "N", INPUTS])
        given = g.input(lengths, np.int32, declared=["N"])
        g.rng = np.random.default_rng(1)
        return g, [
            *layer(g, "LSTM", x, given, direction="bidirectional"),
            *layer(g, "GRU", x, direction="reverse"),
        ]

    variant = inspect(check_sizes(build, (5, (5, 2)), (1, (1,)), (200, (7, 200, 0))))["variants"][0]
    assert variant["readbacks"] == 0 and variant["dispatches"] < 40


def test_options_and_activations(check):
    g = Graph()
    x = g.random(2, 2, INPUTS)
    mixed = {
        "activations": ["HardSigmoid", "LeakyRelu", "Softsign", "Sigmoid", "ScaledTanh", "Elu"],
        "activation_alpha": [0.3, 0.1, 1.5, 0.8],
        "activation_beta": [0.4, 0.6],
    }
    affine = {"activation_alpha": [0.5, 0.1], "activation_beta": [0.2]}
    check(
        g,
        *layer(g, "LSTM", x, direction="bidirectional", input_forget=1, **mixed),
        *layer(g, "GRU", x, direction="reverse"),
        *layer(g, "GRU", x, activations=["Affine", "ThresholdedRelu"], **affine),
        *layer(g, "RNN", x, direction="bidirectional", activations=["Relu", "Softplus"]),
    )


def test_batch_first_layout_swaps_the_states_too(check):
    """ONNX Runtime has only the other layout."""

    def build(layout):
        g = Graph()
        swap = (lambda value: value.swapaxes(0, 1)) if layout else (lambda value: value)
        x = g.input(swap(g.normal(2, 3, INPUTS)).copy())
        states = [g.input(swap(g.normal(2, 3, HIDDEN)).copy()) for _ in "hc"]
        return g, layer(g, "LSTM", x, "", states, direction="bidirectional", layout=layout)

    plain, outputs = build(0)
    y, h, c = oracle(plain.model(*outputs), plain.feeds)
    g, outputs = build(1)
    check(g, *outputs, expected=[y.transpose(2, 0, 1, 3), h.swapaxes(0, 1), c.swapaxes(0, 1)])


@pytest.mark.parametrize(
    ("kind", "attributes"), [("LSTM", {}), ("GRU", {"linear_before_reset": 1})]
)
def test_both_directions_share_three_dispatches_a_step(tmp_path, kind, attributes):
    g, steps = Graph(), 6
    y = layer(g, kind, g.random(steps, 1, INPUTS), direction="bidirectional", **attributes)[0]
    pack = compile_model(g.model(y), tmp_path, "--target", "portable")
    assert inspect(pack)["variants"][0]["dispatches"] <= 3 * steps + 3


@pytest.mark.parametrize(
    ("steps", "attributes", "cause"),
    [
        (0, {}, "needs at least one step"),
        (2, {"activations": ["Sigmoid"]}, "needs 2 activations, not 1"),
        (2, {"activations": ["Sigmoid", "Gelu"]}, 'no activation "Gelu"'),
        (2, {"activations": ["Sigmoid", "ScaledTanh"]}, "needs an alpha and a beta"),
    ],
)
def test_refusals(tmp_path, steps, attributes, cause):
    g = Graph()
    x = g.input(g.normal(1, 1, INPUTS), declared=[steps, 1, INPUTS])
    assert cause in refusal(g.model(*layer(g, "GRU", x, **attributes)), tmp_path)
