"""Each of ONNX Runtime's own operators, with random attributes and shapes, against that engine."""

import re
import zlib

import fused_nodes  # noqa: F401 (adds its generators)
import numpy as np
import onnx
import pytest
from contrib_nodes import GENERATORS, RandomGraph
from harness import assert_close, command, compile_model, oracle, run_pack

NODES_IN_A_MODEL = 5
LATER = pytest.mark.full, pytest.mark.in_turn
SEEDS = [0, 1, *(pytest.param(seed, marks=LATER) for seed in range(2, 20))]


def test_every_operator_has_a_generator():
    listed = set()
    for section in command("vkmlc", "--operators").stdout.split("\n## ")[1:]:
        domain, names = section.split()[0], re.findall(r"^\| `(\w+)`", section, re.MULTILINE)
        domain = "" if domain == "ai.onnx" else domain
        listed |= {name for name in names if not onnx.defs.has(name, domain)}
    assert listed == set(GENERATORS)


def expected_values(g, outputs):
    model = g.model(*(g.stand_ins.get(name, name) for name in outputs))
    kept = [node for node in g.nodes if node.output[0] not in g.stand_ins]
    model.graph.ClearField("node")
    model.graph.node.extend(kept)
    return oracle(model, g.feeds)


def assert_agrees(got, want, what):
    if want.dtype.kind == "f":
        tolerance = 1e-2 if want.dtype == np.float16 else 1e-4
        assert_close(got, want, what, tolerance, tolerance)
        return
    # A result that is all but a rounding tie may fall either way.
    assert_close(got.astype(float), want.astype(float), what, rtol=0, atol=1)
    assert got.dtype == want.dtype and np.count_nonzero(got != want) <= 1 + want.size // 100, what


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", GENERATORS)
def test_random_nodes_agree_with_onnx_runtime(tmp_path, variants, kind, seed):
    g = RandomGraph([zlib.crc32(kind.encode()), seed])
    outputs = [name for _ in range(NODES_IN_A_MODEL) for name in GENERATORS[kind](g, kind)]
    expected, pack = expected_values(g, outputs), compile_model(g.model(*outputs), tmp_path)
    nodes = {name: onnx.printer.to_text(node) for node in g.nodes for name in node.output}
    for variant in variants:
        got = run_pack(pack, g.feeds.values(), len(outputs), "--variant", variant)
        for name, value, want in zip(outputs, got, expected, strict=True):
            assert_agrees(value, want, f"{name} on {variant}, of {nodes[name]}")
