"""Whole packs on devices with little memory, or whose compilers fail."""

import json

import pytest
from harness import (
    ONE_RUN,
    Graph,
    assert_close,
    command,
    compile_model,
    oracle,
    run_pack,
    succeed,
    unkind,
)

# SPIR-V's numbers for capabilities.
SHADER, SUBGROUP_ARITHMETIC, ADDRESSES = 1, 63, 5347
DISCRETE = "discrete,noncoherent,garbage"


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """Its pack has 4 MB of weights in 80 tensors."""
    g = Graph()
    x = g.random(3, 160)
    for _ in range(40):
        x = g.Tanh(g.Add(g.MatMul(x, g.weight(160, 160, scale=0.08)), g.weight(160)))
    model = g.model(g.Softmax(g.Tile(x, g.ints(1, 8))))
    return compile_model(model, tmp_path_factory.mktemp("network")), g.feeds, oracle(model, g.feeds)


def assert_right(network, modes):
    pack, feeds, [want] = network
    [got] = run_pack(pack, feeds.values(), 1, env=unkind(modes))
    assert_close(got, want, modes, atol=1e-7)


def loaded_variant(pack, modes):
    report = succeed("vkpack", "bench", pack, *ONE_RUN, "--json", validate=False, env=unkind(modes))
    return json.loads(report)["variant"]


@pytest.mark.parametrize("modes", [DISCRETE, "noncoherent,garbage"])
def test_memory_need_be_neither_shared_nor_coherent_nor_clean(network, modes):
    assert_right(network, modes)


@pytest.mark.parametrize("heap", [1 << 20, 4096])
def test_what_the_local_heap_cannot_hold_lies_in_the_hosts(network, heap):
    assert_right(network, f"{DISCRETE},heap={heap}")


def test_allocations_do_not_grow_with_the_tensors_inside_a_model(network):
    assert_right(network, f"{DISCRETE},allocations=16")


def test_the_next_variant_is_loaded_when_a_pipeline_fails(network):
    pack = network[0]
    if loaded_variant(pack, "") != "cpu":
        pytest.skip("the order of the variants is lavapipe's")
    assert loaded_variant(pack, f"failing={ADDRESSES}") == "portable"
    assert_right(network, f"failing={ADDRESSES}")


def test_a_load_fails_if_no_variant_compiles_or_the_named_one_does_not(network):
    pack = network[0]
    for capability, flags in (SHADER, ()), (SUBGROUP_ARITHMETIC, ("--variant", "desktop")):
        done = command(
            "vkpack", "bench", pack, *ONE_RUN, *flags, env=unkind(f"failing={capability}")
        )
        assert done.returncode == 1 and "cannot compile kernel" in done.stderr, done.stderr
