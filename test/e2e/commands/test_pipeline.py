"""The pipeline of passes, as vkmlc shows it and as targets shape it."""

import re

import onnx
import pytest
from harness import Graph, command, compile_model, inspect, refusal


def layer():
    g = Graph()
    return g.model(g.Relu(g.Conv(g.random(1, 2, 6, 6), g.weight(3, 2, 3, 3), g.weight(3))))


@pytest.fixture
def vkmlc(tmp_path):
    onnx.save(layer(), tmp_path / "net.onnx")

    def run(*flags):
        done = command("vkmlc", "net.onnx", "--target", "portable", *flags, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done

    return run


def dumps_in(log):
    return re.findall(r"IR Dump (Before|After) \w+ \(([\w-]+)\)", log)


def test_the_ir_is_printed_around_the_passes_named_and_the_pack_is_the_same(vkmlc, tmp_path):
    vkmlc("-o", "plain.vkpack")
    log = vkmlc("--mlir-print-ir-before=fuse", "--mlir-print-ir-after=fuse,plan-arena").stderr
    assert dumps_in(log) == [("Before", "fuse"), ("After", "fuse"), ("After", "plan-arena")]
    assert ["nn.fused" in dump for dump in log.split("IR Dump")[1:]] == [False, True, False]
    assert (tmp_path / "net.vkpack").read_bytes() == (tmp_path / "plain.vkpack").read_bytes()


def test_both_commands_run_the_same_passes_to_the_same_plan(vkmlc):
    ours = vkmlc("--emit", "plan", "--mlir-print-ir-after-all")
    imported = vkmlc("--emit", "import").stdout
    theirs = command("vkmlc-opt", "--vkmlc-pipeline", "--mlir-print-ir-after-all", input=imported)
    passes = [dump for dump in dumps_in(theirs.stderr) if not dump[1].startswith("for-each")]
    assert dumps_in(ours.stderr) == passes and passes[-1] == ("After", "verify-plan")
    assert " ".join(ours.stdout.split()) in " ".join(theirs.stdout.split())


def test_timing_lists_the_passes(vkmlc):
    report = vkmlc("--mlir-timing").stderr
    assert re.search(r"%\) +fold-constants\n.*%\) +fuse\n", report, re.DOTALL)


def test_an_unknown_pass_is_refused(tmp_path):
    assert 'no pass is named "fsue"' in refusal(layer(), tmp_path, "--mlir-print-ir-after=fsue")


def test_a_target_with_more_buffers_fuses_more_and_shares_the_weights(check, tmp_path):
    g = Graph()
    y = g.MatMul(g.random(8, 64), g.weight(64, 512))
    for _ in range(6):
        y = g.Add(y, g.random(8, 512))
    check(g, y)
    facts = inspect(compile_model(g.model(y), tmp_path))
    counts = {variant["target"]: variant["dispatches"] for variant in facts["variants"]}
    assert counts == {"cpu": 4, "desktop": 1, "portable": 4}
    assert facts["weight_bytes"] < 1.1 * 64 * 512 * 4
