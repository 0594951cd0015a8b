"""Random operators. The seeds are fixed, so a bound of five deviations cannot fail by chance."""

import math

import numpy as np
import onnx
import pytest
from harness import Graph, compile_model, run_pack
from onnx import TensorProto

pytestmark = pytest.mark.second_driver
COUNT = 1 << 16


def assert_share(is_hit, chance):
    assert abs(np.mean(is_hit) - chance) <= 5 * math.sqrt(chance * (1 - chance) / np.size(is_hit))


def test_distributions(tmp_path, variants):
    g = Graph()
    x = g.input(np.full(COUNT, 0.3, "f"), declared=["n"])
    logits = g.input([[0, -np.inf, math.log(3), -np.inf], [-np.inf, 5, 5, 5]], "f")
    outputs = [
        g.RandomUniform(shape=[256, 256], low=-1.0, high=3.0, seed=1.0),
        g.RandomNormalLike(x, mean=2.0, scale=0.5, seed=1.0),
        g.Bernoulli(x, dtype=TensorProto.BOOL),
        g.Multinomial(logits, sample_size=COUNT),
        *g.Dropout(x, g.scalar(0.25), g.input(True), seed=3, outputs=2),
    ]
    pack = compile_model(g.model(*outputs), tmp_path)
    for variant in variants:
        flat, bell, coins, classes, dropped, mask = run_pack(
            pack, g.feeds.values(), 6, "--variant", variant
        )
        assert flat.min() >= -1 and flat.max() < 3
        for tenth in range(1, 10):
            assert_share(flat < -1 + 0.4 * tenth, tenth / 10)
        for deviations in (-3, -1, 0, 0.5, 2):
            assert_share(bell < 2 + 0.5 * deviations, (1 + math.erf(deviations / 2**0.5)) / 2)
        assert_share(coins, 0.3)
        for row, chances in zip(
            classes, [(1 / 4, 0, 3 / 4, 0), (0, 1 / 3, 1 / 3, 1 / 3)], strict=True
        ):
            for label, chance in enumerate(chances):
                assert_share(row == label, chance)
        assert_share(mask, 0.75)
        np.testing.assert_allclose(dropped, mask * 0.4, rtol=1e-6)
        # Neighbours, and nodes with one seed, are independent.
        assert_share((flat[:, ::2] < 1) == (flat[:, 1::2] < 1), 0.5)
        assert_share((flat.ravel() < 1) == (abs(bell - 2) < 0.5 * 0.67449), 0.5)


def test_a_seed_gives_one_series_on_every_variant_and_each_run_draws_anew(tmp_path, variants):
    g = Graph()
    state = g.input(np.zeros(64, "f"), name="last")
    drawn = g.RandomUniformLike(state)
    pack = compile_model(g.model(drawn), tmp_path, "--state", f"last={drawn}")
    first = run_pack(pack, [], 1)[0]
    for variant in variants:
        assert (run_pack(pack, [], 1, "--variant", variant, "--staging")[0] == first).all()
    for flags in (["--seed", 1], ["--seed", 2**32], ["--steps", 2]):
        assert not np.isin(run_pack(pack, [], 1, *flags)[0], first).any()


@pytest.mark.parametrize("steps", [3, 40], ids=["unrolled", "repeated"])
def test_each_step_of_a_loop_draws_anew(tmp_path, steps):
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 21]>
        g () => (float[?, 4] y) <int64 n = {{{steps}}}> {{
            y = Loop (n, "") <body = b (i, c) => (c, r) {{ r = RandomUniform <shape = [4]> () }}>
        }}""")
    assert len(np.unique(run_pack(compile_model(model, tmp_path), [], 1)[0])) == 4 * steps


def test_dropout_that_is_not_training_changes_nothing(check):
    g = Graph()
    x = g.random(50)
    outputs = g.Dropout(x, g.input(0.9, "f"), g.input(False), outputs=2)
    check(g, *outputs, expected=[g.feeds[x], np.ones(50, bool)], rtol=0, atol=0)
