import harness
import pytest


@pytest.fixture(scope="session")
def variants(tmp_path_factory):
    g = harness.Graph()
    model = g.model(g.Relu(g.random(1)))
    return harness.runnable_variants(harness.compile_model(model, tmp_path_factory.mktemp("probe")))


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
