"""Counts of the GPU kernels' instructions, loads and workgroups, in place of a GPU's times."""

import json
from dataclasses import replace

import pytest
from zoo_models import MODELS

from tools.bench.engine import call
from tools.dev import loops, yardstick
from tools.dev.dispatches import Dispatch, list_dispatches, starved_share
from tools.dev.models import find_models

AT_BATCH_1 = "resnet50", "minilm", "vit_tiny"
WIDE, NARROW = "ds_load_b128 v[0:3], v9", "ds_load_u16_d16 v0, v9"
PRODUCT = "v_wmma_f32_16x16x16_f16 v[0:7], v[8:15], v[16:23], v[0:7]"


def hot_loop(*lines):
    return loops.find_hot_loop("\n".join(x if x.endswith(":") else f"\t{x}" for x in lines), 32)


def test_an_inner_loop_counts_as_often_as_it_runs():
    loop = hot_loop(
        *("v_fma_f32 v0, v1, v2, v0", "BB1:", "buffer_load_dwordx4 v[0:3], v9", "s_barrier"),
        *("BB2:", "ds_read_b64 v[0:1], v9", "s_waitcnt lgkmcnt(0)", "v_pk_fma_f16 v0, v1, v2, v0"),
        *("s_add_u32 s4, s4, 2", "s_cmp_ge_i32 s4, 8", "s_cbranch_scc0 BB2"),
        *("s_branch BB1", "s_endpgm"),
    )
    assert (loop.instructions, loop.macs, loop.barriers, loop.note) == (3 + 4 * 5, 4 * 2, 1, "")
    assert (loop.shared_loads, loop.global_loads) == ({8: 4}, {16: 1})


@pytest.mark.parametrize(
    ("lines", "narrowest"),
    [
        (["BB1:", *[WIDE] * 9, PRODUCT, NARROW, "s_branch BB1"], 2),
        (["BB1:", WIDE, PRODUCT, "s_branch BB1", NARROW], 16),
        ([NARROW, WIDE, PRODUCT], 2),
        ([WIDE, PRODUCT, NARROW], 16),
        (["BB1:", NARROW, "v_fma_f32 v0, v1, v2, v0", "s_branch BB1"], None),
    ],
    ids=["one_among_wide", "epilogue", "unrolled", "unrolled_epilogue", "no_matrices"],
)
def test_the_narrowest_load_of_a_matrix_loop_counts(lines, narrowest):
    assert hot_loop(*lines).narrowest_for_matrices == narrowest


def test_a_row_falls_short_in_each_of_four_ways():
    loop = replace(hot_loop(WIDE, PRODUCT), instructions=7, macs=100, narrowest_for_matrices=8)
    row = replace(yardstick.ROWS[0], peer=7)
    assert not yardstick.Verdict(row, loops.Kernel(32, 96, 8, loop), 96).shortfalls
    worse = loops.Kernel(32, 96, 7, replace(loop, instructions=8, narrowest_for_matrices=4))
    assert len(yardstick.Verdict(row, worse, 95).shortfalls) == 4


def test_starved_dispatches_count_by_their_arithmetic():
    assert starved_share([Dispatch("a", [], 1, 95), Dispatch("b", [], 3, 96)]) == 0.25


@pytest.mark.full
@pytest.mark.parametrize("row", yardstick.ROWS, ids=lambda row: f"{row.name}-{row.mode}")
def test_row_holds(row):
    verdict = yardstick.judge(row)
    assert not verdict.shortfalls, str(verdict)


def compile_model(name, folder, target, precision):
    """The pack and its variants."""
    pack = folder / "model.vkpack"
    call("vkmlc", *find_models([name]), "-o", pack, "--target", target, "--precision", precision)
    return pack, json.loads(call("vkpack", "inspect", pack, "--json"))["variants"]


@pytest.mark.full
@pytest.mark.parametrize("name", MODELS)
def test_no_matrix_loop_has_a_narrow_shared_load(tmp_path, name):
    pack, variants = compile_model(name, tmp_path, "amd", "fp16")
    widths = {
        f"{variant['target']} {kernel}": each.loop.narrowest_for_matrices
        for variant in variants
        if "cooperativeMatrix" in variant["features"]
        for kernel, each in loops.measure(pack, "gfx1100", variant["target"]).items()
        if each.loop.narrowest_for_matrices
    }
    assert widths or name not in AT_BATCH_1
    assert not {key: x for key, x in widths.items() if x < yardstick.MIN_MATRIX_LOAD_BYTES}


@pytest.mark.full
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("target", ["amd", "nvidia"])
@pytest.mark.parametrize("name", AT_BATCH_1)
def test_under_a_tenth_of_the_arithmetic_is_in_small_dispatches(tmp_path, name, target, precision):
    pack, variants = compile_model(name, tmp_path, target, precision)
    # lavapipe has no mixed dot products.
    names = [x["target"] for x in variants if not x["target"].endswith("-dot2")]
    shares = {name: starved_share(list_dispatches(pack, name)) for name in names}
    assert max(shares.values()) < 0.1, shares
