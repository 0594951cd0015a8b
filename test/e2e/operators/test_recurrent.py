"""RNN, GRU and LSTM."""

import json

import numpy as np
import onnx
import pytest
from harness import ONE_RUN, Graph, command, compile_model, inspect, oracle, refusal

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


CELLS = [
    ("LSTM", {}),
    ("GRU", {}),
    ("GRU", {"linear_before_reset": 1}),
    ("RNN", {}),
    ("RNN", {"activations": ["Relu"] * 2}),
]


def plain_layer(g, kind, x, width, lengths="", **attributes):
    """With states, and with no peepholes."""
    directions, rows = 1 + (attributes["direction"] == "bidirectional"), GATES[kind] * width
    shapes = [(rows, INPUTS), (rows, width), (2 * rows,)]
    inputs = [x, *(g.weight(directions, *shape, scale=0.7 * width**-0.5) for shape in shapes)]
    states = [g.random(directions, g.feeds[x].shape[1], width) for _ in range(1 + (kind == "LSTM"))]
    if "activations" in attributes:
        attributes["activations"] = attributes["activations"][:directions]
    options = {"outputs": 1 + len(states), "hidden_size": width, **attributes}
    return getattr(g, kind)(*inputs, lengths, *states, **options)


@pytest.mark.second_driver
@pytest.mark.parametrize(
    ("width", "direction"),
    [
        (13, "bidirectional"),
        (64, "reverse"),
        *(pytest.param(width, "forward", marks=pytest.mark.full) for width in (1, 8, 150, 256)),
    ],
)
def test_a_narrow_layer_takes_all_its_steps_in_one_dispatch(check, width, direction):
    g = Graph()
    x = g.random(21, 3, INPUTS)
    layers = [plain_layer(g, kind, x, width, direction=direction, **own) for kind, own in CELLS]
    pack = check(g, *(output for each in layers for output in each))
    assert all(each["dispatches"] <= 8 * len(CELLS) for each in inspect(pack)["variants"])


def test_a_long_sequence_is_cut_into_steps_that_follow_each_other(check_sizes):
    def build(steps):
        g = Graph()
        x = g.input(g.normal(steps, 2, INPUTS), declared=["T", 2, INPUTS])
        g.rng = np.random.default_rng(1)
        return g, plain_layer(g, "LSTM", x, 16, direction="bidirectional")

    pack = check_sizes(build, (3,), (300,), env={"VKPACK_MAX_BINDING_BYTES": "40000"})
    # No workgroup may run for long, however much a submission may hold.
    flags = "--dim", "T=200000", "--profile", "--json", *ONE_RUN
    profile = json.loads(command("vkpack", "bench", pack, *flags).stdout)["profile"]
    assert [each["pieces"] >= 4 for each in profile if "recur" in each["kernel"]] == [True]


@pytest.mark.full
@pytest.mark.parametrize("target", ["cpu", "portable"])
def test_the_host_evaluates_each_cell_as_the_device_does(tmp_path, target):
    g = Graph()
    x = g.random(5, 2, INPUTS)
    layers = [plain_layer(g, kind, x, 6, direction="bidirectional", **own) for kind, own in CELLS]
    onnx.save(g.model(*(each[0] for each in layers)), tmp_path / "model.onnx")
    done = command("vkmlc", "verify", tmp_path / "model.onnx", "--target", target)
    assert done.returncode == 0 or "cannot run" in done.stderr, done.stdout + done.stderr


def test_a_wide_layer_spreads_each_step_over_the_device(check):
    g = Graph()
    pack = check(g, *plain_layer(g, "LSTM", g.random(2, 1, INPUTS), 260, direction="forward"))
    assert "nn.recur" not in command("vkmlc", pack.with_suffix(".onnx"), "--emit=import").stdout


def test_the_steps_of_a_traced_loop_share_their_kernels(check):
    g = Graph()
    steps, mix, states = g.random(20, 1, 12), g.weight(12, 12), [g.random(1, 12)]
    for step in range(20):
        term = g.Gather(steps, g.const(19 - step, np.int64))
        states.append(g.Tanh(g.Add(g.MatMul(states[-1], mix), term)))
    pack = check(g, g.Concat(*states[1:], axis=0))
    assert all(each["kernels"] <= 4 for each in inspect(pack)["variants"])


def test_a_symbolic_length_takes_no_readback_and_few_kernels(check_sizes):
    def build(steps, lengths):
        g = Graph()
        x = g.input(g.normal(steps, len(lengths), INPUTS), declared=["T", "N", INPUTS])
        given = g.input(lengths, np.int32, declared=["N"])
        g.rng = np.random.default_rng(1)
        return g, [
            *layer(g, "LSTM", x, given, direction="bidirectional"),
            *layer(g, "GRU", x, direction="reverse"),
            *layer(g, "GRU", x, given),
            *layer(g, "GRU", x, direction="reverse", clip=3.0),
        ]

    variant = inspect(check_sizes(build, (5, (5, 2)), (1, (1,)), (200, (7, 200, 0))))["variants"][0]
    assert variant["readbacks"] == 0 and variant["dispatches"] < 60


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
    x = g.random(steps, 1, INPUTS)
    y = layer(g, kind, x, direction="bidirectional", clip=9.0, **attributes)[0]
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
