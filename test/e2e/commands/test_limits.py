"""Input past the compiler's limits, damaged files, and compiles that cannot finish."""

import resource
import signal

import numpy as np
import onnx
import pytest
from harness import Graph, command, compile_model, inspect, refusal
from onnx import helper
from random_graphs import RandomGraph


def cap():
    """Processor time, which other jobs do not use up."""
    for limit, amount in (resource.RLIMIT_DATA, 2 << 30), (resource.RLIMIT_CPU, 10):
        resource.setrlimit(limit, (amount, amount))


def test_too_many_axes_are_refused_wherever_they_arise(tmp_path):
    for make in (
        lambda g: g.Relu(g.random(*[1] * 33)),
        lambda g: g.Relu(g.weight(*[1] * 33)),
        lambda g: g.Reshape(g.random(1), g.ints(*[1] * 33)),
    ):
        g = Graph()
        assert "has 33 axes, and the limit is 32" in refusal(g.model(make(g)), tmp_path)


def test_symbolic_sizes_that_would_overflow_are_refused(tmp_path):
    g = Graph()
    x = g.input(g.normal(1, 1, 1), declared=["A", "B", "C"])
    model = g.model(g.Pad(x, g.ints(*[2**29] * 6)))
    assert "too large" in refusal(model, tmp_path)


def test_a_tensor_that_a_pass_cannot_flatten_is_refused_by_name(tmp_path):
    g = Graph()
    model = g.model(g.Expand(g.input(np.ones((1, 1), np.uint8)), g.ints(2**20, 2**20)))
    message = refusal(model, tmp_path)
    assert "(Expand, opset" in message and "too large" in message


def test_a_rule_that_overflows_at_the_largest_size_leaves_other_sizes_alone(check_sizes):
    def build(n):
        g = Graph()
        x = g.input(g.normal(n, n, n), declared=["N", "N", "N"])
        return g, [g.Gather(g.Reshape(x, g.ints(-1)), g.ints(8))]

    check_sizes(build, (3,), (4,))


def test_too_many_nodes_are_refused(tmp_path):
    g = Graph()
    model = g.model(g.Relu(g.random(1)))
    model.graph.node.extend(g.nodes * 2**18)
    assert "the limit is 262144" in refusal(model, tmp_path)


def test_a_file_over_2_gb_is_refused_unread(tmp_path):
    with (tmp_path / "m.onnx").open("wb") as file:
        file.truncate(3 << 30)
    assert "larger than the 2 GB" in command("vkmlc", tmp_path / "m.onnx", preexec_fn=cap).stderr


def test_a_cycle_is_called_one(tmp_path):
    g = Graph()
    model = g.model(g.Neg(g.Add(g.random(1), "Neg_1_0")))
    assert "cycle" in refusal(model, tmp_path)


def field(number, payload):
    """A field of a protobuf message. Python's own protobuf would not nest so deep."""
    size, length = len(payload), b""
    while size >= 128:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + payload


@pytest.mark.parametrize(("depth", "status"), [(64, 0), (65, 1), (3000, 1)])
def test_graphs_nest_up_to_the_limit(tmp_path, depth, status):
    def graph(output, *nodes):
        outputs = [helper.make_empty_tensor_value_info(output)]
        return helper.make_graph(nodes, "branch", [], outputs)

    leaf = graph("y0", helper.make_node("Neg", ["x0"], ["y0"]))
    inner = leaf.SerializeToString()
    for level in range(1, depth + 1):
        node = helper.make_node("If", ["c0"], [f"y{level}"], else_branch=leaf).SerializeToString()
        branch = onnx.AttributeProto(name="then_branch", type=onnx.AttributeProto.GRAPH)
        node += field(5, branch.SerializeToString() + field(6, inner))
        inner = graph(f"y{level}").SerializeToString() + field(1, node)
    g = Graph()
    g.random(2), g.const(True)
    (tmp_path / "m.onnx").write_bytes(g.model().SerializeToString() + field(7, inner))
    done = command("vkmlc", "m.onnx", cwd=tmp_path, preexec_fn=cap)
    assert done.returncode == status and (status == 0 or "more than 64 deep" in done.stderr), (
        done.stderr
    )


def test_folding_stays_within_its_budget(tmp_path):
    g = Graph()
    doubled = g.weight(1000)
    for _ in range(15):
        doubled = g.Concat(doubled, doubled, axis=0)
    onnx.save(g.model(g.Add(g.random(1), g.ReduceMax(doubled))), tmp_path / "m.onnx")
    done = command("vkmlc", "m.onnx", "--target=portable", cwd=tmp_path, preexec_fn=cap)
    assert done.returncode == 0, done.stderr
    assert inspect(tmp_path / "m.vkpack")["weight_bytes"] < 64 << 20


@pytest.mark.parametrize("is_killed", [False, True], ids=["full disk", "killed"])
def test_a_compile_that_cannot_finish_writing_leaves_the_old_pack(tmp_path, is_killed):
    g = Graph()
    pack = compile_model(g.model(g.Add(g.random(9999), g.weight(9999))), tmp_path)
    old = pack.read_bytes()

    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_killed else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    done = command("vkmlc", "model.onnx", "--target=portable", cwd=tmp_path, preexec_fn=limit_files)
    assert done.returncode == (-signal.SIGXFSZ if is_killed else 1)
    assert pack.read_bytes() == old
    assert is_killed or ("cannot write" in done.stderr and len(list(tmp_path.iterdir())) == 2)


def damage(whole, seed):
    """A truncation, and a flip of one bit."""
    rng, flipped = np.random.default_rng(seed), bytearray(whole)
    flipped[rng.integers(len(whole))] ^= 1 << rng.integers(8)
    return whole[: rng.integers(len(whole))], flipped


@pytest.mark.parametrize(
    "start", [0, *(pytest.param(n, marks=pytest.mark.full) for n in range(25, 1000, 25))]
)
def test_damaged_files_never_crash_and_no_damaged_pack_runs(tmp_path, start):
    graph = RandomGraph(start)
    model = graph.g.model(*graph.build(node_count=6))
    pack = compile_model(model, tmp_path).read_bytes()
    for seed in range(start, start + 25):
        for damaged in damage(model.SerializeToString(), seed):
            (tmp_path / "m.onnx").write_bytes(damaged)
            done = command("vkmlc", "m.onnx", "--target=portable", cwd=tmp_path, preexec_fn=cap)
            assert done.returncode in (0, 1) and "out of memory" not in done.stderr, (
                seed,
                done.stderr,
            )
        for damaged in damage(pack, seed):
            (tmp_path / "m.vkpack").write_bytes(damaged)
            done = command("vkpack", "bench", "m.vkpack", cwd=tmp_path, preexec_fn=cap)
            assert done.returncode == 1 and "error: m.vkpack: " in done.stderr, (seed, done.stderr)
