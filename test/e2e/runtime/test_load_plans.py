"""Work on weights alone is done once, at load, and a pack holds each weight once."""

import re

import ml_dtypes
import numpy as np
import pytest
from harness import (
    Graph,
    assert_close,
    command,
    compile_model,
    inspect,
    oracle,
    refusal,
    run_pack,
)
from onnx import TensorProto, helper

OTHER_LAYOUTS = "--target=cpu:weight-block=16,desktop:weight-block=4,portable"


def variants_of(pack):
    return {variant["target"]: variant for variant in inspect(pack)["variants"]}


def convolutions():
    g = Graph()
    x = g.Relu(g.Conv(g.random(1, 32, 24, 24), g.weight(40, 32, 3, 3, scale=0.05), pads=[1] * 4))
    y = g.Conv(x, g.weight(40, 40, 3, 3, scale=0.05), g.weight(40), pads=[1] * 4)
    return g, g.Add(y, x)


def test_winograds_weights_are_transformed_once_and_stored_once(check, tmp_path):
    g, y = convolutions()
    pack = check(g, y, atol=1e-4, flags=["--report", tmp_path / "report.html"])
    cpu, portable = (variants_of(pack)[name] for name in ("cpu", "portable"))
    filters = 4 * 9 * 40 * (32 + 40)
    assert (cpu["load_dispatches"], cpu["dispatches"], portable["load_dispatches"]) == (2, 6, 0)
    sizes = inspect(pack)["weight_bytes"], portable["model_bytes"], cpu["max_load_bytes"]
    assert all(filters <= size < filters + 2048 for size in sizes)
    # Beside the transformed filters there is a page of zeros, but not the stored ones.
    assert 4 * filters <= cpu["model_bytes"] < 5 * filters
    assert (tmp_path / "report.html").read_text().count("run once, at load") == 1


@pytest.mark.parametrize(("kind", "flags"), [(np.float32, ["--precision=fp16"]), (np.float16, [])])
def test_fp16_filters_are_transformed_at_load_too(check, kind, flags):
    g = Graph()
    x = g.input(g.normal(1, 32, 24, 24), kind)
    y = g.Conv(g.Relu(x), g.const(g.normal(32, 32, 3, 3, scale=0.05), kind), pads=[1] * 4)
    pack = check(g, y, flags=flags, rtol=2e-3, atol=2e-3)
    cpu, filters = variants_of(pack)["cpu"], 2 * 9 * 32 * 32
    assert cpu["load_dispatches"] == 1 and inspect(pack)["weight_bytes"] < filters + 2048
    assert 8 * filters <= cpu["model_bytes"] < 10 * filters


def test_a_load_in_many_submissions_gives_the_same_bits(tmp_path, variants):
    g, y = convolutions()
    pack = compile_model(g.model(y), tmp_path, OTHER_LAYOUTS)
    for variant in variants:
        arguments = pack, g.feeds.values(), 1, "--variant", variant
        [whole] = run_pack(*arguments)
        [cut] = run_pack(*arguments, "--staging", env={"VKPACK_MAX_SUBMISSION_WORK": "100000"})
        np.testing.assert_array_equal(cut, whole)


def test_branches_share_what_is_prepared(check):
    g = Graph()
    x, filters = g.random(1, 32, 12, 12), g.weight(32, 32, 3, 3, scale=0.05)

    def branch(name, joiner):
        nodes = [
            helper.make_node("Conv", [x, filters], [f"{name}_conv"], pads=[1] * 4),
            helper.make_node(joiner, [f"{name}_conv", x], [f"{name}_joined"]),
            helper.make_node("Concat", [f"{name}_joined"] * len(name), [name], axis=0),
        ]
        return helper.make_graph(nodes, name, [], [helper.make_empty_tensor_value_info(name)])

    y = g.If(g.input(False), then_branch=branch("a", "Add"), else_branch=branch("bb", "Mul"))
    cpu = variants_of(check(g, y, atol=1e-4))["cpu"]
    assert (cpu["readbacks"], cpu["load_dispatches"]) == (1, 1)


def weights_of(g, kind, *shape):
    if kind == np.float32:
        return g.weight(*shape)
    if kind in (np.float16, ml_dtypes.float8_e4m3fn):
        return g.Cast(g.const(g.normal(*shape), kind), to=TensorProto.FLOAT)
    limits = ml_dtypes.iinfo(kind)
    values = g.rng.integers(limits.min, limits.max, shape, endpoint=True).astype(kind)
    return g.DequantizeLinear(g.const(values), g.const(g.rng.uniform(0, 0.01, shape[1]), "f"))


@pytest.mark.parametrize(
    "kind", [np.float32, np.float16, np.int8, ml_dtypes.int4, ml_dtypes.float8_e4m3fn]
)
def test_another_layout_is_made_at_load_and_is_as_narrow(check, tmp_path, kind):
    g = Graph(21)
    y = g.MatMul(g.random(5, 131), weights_of(g, kind, 131, 77))
    y = g.Add(y, g.weight(77))
    alone = inspect(compile_model(g.model(y), tmp_path, "--target=portable"))["weight_bytes"]
    pack = check(g, y, flags=[OTHER_LAYOUTS], atol=1e-4)
    assert inspect(pack)["weight_bytes"] == alone
    for name, variant in variants_of(pack).items():
        assert variant["load_dispatches"] == (name != "portable")
        assert variant["model_bytes"] < 1.1 * alone


def test_fp16_filters_and_float64_take_another_layout(check):
    g = Graph()
    x = g.Conv(g.random(1, 21, 7, 7), g.weight(37, 21, 3, 3, scale=0.1), g.weight(37))
    wide = g.MatMul(g.input(g.normal(3, 30), "d"), g.const(g.normal(30, 21), "d"))
    pack = check(g, x, wide, flags=[OTHER_LAYOUTS, "--precision=fp16"], atol=2e-2)
    assert variants_of(pack)["desktop"]["load_dispatches"] == 2


def test_a_single_target_stores_its_own_layout(tmp_path):
    g = Graph()
    model = g.model(g.MatMul(g.random(3, 40), g.weight(40, 50)))
    pack = compile_model(model, tmp_path, "--target=portable:weight-block=32")
    assert variants_of(pack)["portable"]["load_dispatches"] == 0
    assert inspect(pack)["weight_bytes"] >= 4 * 40 * 64
    assert_close(run_pack(pack, g.feeds.values(), 1)[0], oracle(model, g.feeds)[0], "y")


@pytest.mark.parametrize("option", ["weight-block=0", "weight-block=12", "weight-block=", "x=1"])
def test_a_bad_option_of_a_target_is_refused(tmp_path, option):
    g = Graph()
    error = refusal(g.model(g.Relu(g.random(1))), tmp_path, f"--target=portable:{option}")
    assert option in error and "power of two" in error


def test_verify_checks_the_kernels_of_the_load(tmp_path, all_variants):
    g, y = convolutions()
    model = g.model(y, g.MatMul(g.random(5, 131), weights_of(g, np.int8, 131, 77)))
    planned = variants_of(compile_model(model, tmp_path, OTHER_LAYOUTS))
    for name in all_variants:
        env = {"VKPACK_VARIANT": name}
        done = command("vkmlc", "verify", tmp_path / "model.onnx", OTHER_LAYOUTS, env=env)
        assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout + done.stderr
        count = planned[name]["dispatches"] + planned[name]["load_dispatches"]
        assert re.search(rf"kernels +{count} checked", done.stdout)


@pytest.mark.full
@pytest.mark.parametrize(("kind", "depth"), [(np.float32, 1100), (np.float16, 2200)])
def test_a_weight_beyond_one_binding_is_repacked_in_pieces(tmp_path, all_variants, kind, depth):
    g = Graph()
    model = g.model(g.MatMul(g.random(1, depth), weights_of(g, kind, depth, 32003)))
    pack = compile_model(model, tmp_path, OTHER_LAYOUTS)
    assert 128 << 20 < inspect(pack)["weight_bytes"] < 140 << 20
    [want] = oracle(model, g.feeds)
    for name in all_variants:
        [got] = run_pack(pack, g.feeds.values(), 1, "--variant", name)
        assert_close(got, want, name, atol=1e-3)
