import zlib

import harness
import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Whatever checks answers on each variant does so under the unkind driver."""
    for item in items:
        if "variants" in item.fixturenames:
            item.add_marker("unkind")


@pytest.fixture(scope="session")
def all_variants(tmp_path_factory):
    g = harness.Graph()
    model = g.model(g.Relu(g.random(1)))
    return harness.runnable_variants(harness.compile_model(model, tmp_path_factory.mktemp("probe")))


@pytest.fixture
def variants(request, all_variants):
    """Those that the device can run. Among a test's many seeds, the two for GPUs can take turns."""
    gpus = "desktop", "portable"
    if request.node.get_closest_marker("in_turn") and {"cpu", *gpus} <= {*all_variants}:
        return ["cpu", gpus[zlib.crc32(request.node.name.encode()) % 2]]
    return all_variants


@pytest.fixture
def check(tmp_path, variants):
    """Compiles the graph, and compares each variant with ONNX Runtime, or with `expected`."""

    def run(graph, *outputs, flags=(), expected=None, **tolerances):
        model = graph.model(*outputs)
        expected = harness.oracle(model, graph.feeds) if expected is None else expected
        pack = harness.compile_model(model, tmp_path, *flags)
        for variant in variants:
            got = harness.run_pack(pack, graph.feeds.values(), len(outputs), "--variant", variant)
            for name, value, want in zip(outputs, got, expected, strict=True):
                harness.assert_close(value, want, f"{name} on {variant}", **tolerances)
        return pack

    return run


@pytest.fixture
def check_sizes(tmp_path, variants):
    """Compiles the graph for the first sizes, and compares with ONNX Runtime at each of them.

    `build(*sizes)` returns a graph and its outputs; only the graph's inputs may differ by size.
    """

    def run(build, *sizes, flags=(), env=None, **tolerances):
        graph, outputs = build(*sizes[0])
        model = graph.model(*outputs)
        pack = harness.compile_model(model, tmp_path, *flags)
        for size in sizes:
            feeds = build(*size)[0].feeds
            inputs, expected = feeds.values(), harness.oracle(model, feeds)
            for variant in variants:
                got = harness.run_pack(pack, inputs, len(outputs), "--variant", variant, env=env)
                for name, value, want in zip(outputs, got, expected, strict=True):
                    what = f"{name} on {variant} at {size}"
                    harness.assert_close(value, want, what, **tolerances)
        return pack

    return run
