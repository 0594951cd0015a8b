"""vkmlc as a command, and what vkpack makes of its packs."""

import contextlib
import os
import pty
import re
import subprocess

import numpy as np
import onnx
import pytest
from harness import Graph, assert_close, command, compile_model, inspect, oracle, refusal, run_pack

IR_STAGES = {"import": "nn.conv", "simplify": "nn.conv", "fuse": "nn.fused", "plan": "plan."}
HOSTILE_NAMES = [
    'say "no"\\',
    "two\nlines",
    "\x1b[2J\x9b",
    "*/ void main() {",
    "gl_Position",
    "{0}%n",
]


def network():
    g = Graph()
    y = g.Relu(g.Conv(g.random(1, 3, 8, 8), g.weight(8, 3, 3, 3), g.weight(8), pads=[1] * 4))
    y = g.Concat(g.MaxPool(y, kernel_shape=[3, 3], pads=[1] * 4), y, axis=1)
    return g, g.model(g.Softmax(g.Gemm(g.Flatten(g.GlobalAveragePool(y)), g.weight(16, 5))))


@pytest.fixture
def vkmlc(tmp_path):
    """Runs in a folder that holds only net.onnx."""
    onnx.save(network()[1], tmp_path / "net.onnx")
    return lambda *arguments: command("vkmlc", *arguments, cwd=tmp_path)


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    return compile_model(network()[1], tmp_path_factory.mktemp("pack"))


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def on_terminal(folder, *arguments):
    screen, terminal = pty.openpty()
    shown = b""
    with subprocess.Popen(arguments, cwd=folder, stdout=terminal, stderr=terminal):
        os.close(terminal)
        with contextlib.suppress(OSError):  # Linux ends a terminal's output with an error.
            while text := os.read(screen, 4096):
                shown += text
    os.close(screen)
    return shown.decode()


def test_a_compile_ends_with_one_line_and_a_pack_named_for_the_model(vkmlc, tmp_path):
    done = vkmlc("net.onnx")
    summary = (
        r"net.vkpack: .+B, (\d+) dispatches, \d+ kernels \(cpu, desktop, portable\), "
        r".+ arena, in .+ s\n"
    )
    assert (done.returncode, done.stderr) == (0, "")
    dispatches = int(re.fullmatch(summary, done.stdout)[1])
    assert dispatches == inspect(tmp_path / "net.vkpack")["variants"][0]["dispatches"]
    assert names_in(tmp_path) == ["net.onnx", "net.vkpack"]


@pytest.mark.usefixtures("vkmlc")
def test_a_terminal_shows_progress_until_the_summary_replaces_it(tmp_path):
    *progress, last = on_terminal(tmp_path, "vkmlc", "net.onnx").split("\r\x1b[K")
    assert any(re.fullmatch(r"compiling kernels \d+/\d+", line) for line in progress)
    assert last.startswith("net.vkpack: ") and last.count("\n") == 1
    assert on_terminal(tmp_path, "vkmlc", "net.onnx", "--quiet") == ""


def test_the_same_model_gives_the_same_bytes_in_a_file_and_on_standard_output(
    vkmlc, tmp_path, pack
):
    assert vkmlc("net.onnx").returncode == 0
    assert (tmp_path / "net.vkpack").read_bytes() == pack.read_bytes()
    piped = subprocess.check_output(["vkmlc", "net.onnx", "-o", "-"], cwd=tmp_path)
    assert piped == pack.read_bytes()


def test_target_chooses_the_variants(vkmlc, tmp_path):
    assert vkmlc("--target", "portable", "net.onnx").returncode == 0
    assert [each["target"] for each in inspect(tmp_path / "net.vkpack")["variants"]] == ["portable"]
    done = vkmlc("net.onnx", "--target", "cpu,abacus")
    assert done.returncode == 1 and 'unknown target "abacus"' in done.stderr


@pytest.mark.parametrize("stage", IR_STAGES)
def test_emitted_ir_parses_back(vkmlc, tmp_path, stage):
    done = vkmlc("net.onnx", "--emit", stage)
    assert IR_STAGES[stage] in done.stdout and names_in(tmp_path) == ["net.onnx"]
    parsed = command("vkmlc-opt", input=done.stdout)
    assert parsed.returncode == 0, parsed.stderr
    assert command("vkmlc-opt", input=parsed.stdout).stdout == parsed.stdout


@pytest.mark.parametrize(("stage", "mark"), [("glsl", "void main()"), ("spirv", "OpEntryPoint")])
def test_emitted_kernels_are_those_of_the_pack(vkmlc, tmp_path, pack, stage, mark):
    assert vkmlc("net.onnx", "--emit", stage, "-o", "listing").stdout == ""
    count = sum(variant["kernels"] for variant in inspect(pack)["variants"])
    assert (tmp_path / "listing").read_text().count(mark) == count


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "net.onnx other.onnx",
        "net.onnx --fast",
        "net.onnx -o",
        "net.onnx --emit tea",
        "net.onnx --precision fp8",
        "net.onnx --dim N",
        "net.onnx --dim N=-1",
        "net.onnx --dim N=4..2",
        "net.onnx --dim N=1 --dim N=2",
        "net.onnx --shape x0=1,3,8,8",
        "net.onnx --shape x0=99999999999999999999",
        "net.onnx --const x0",
    ],
)
def test_a_wrong_command_line_exits_with_2(vkmlc, tmp_path, arguments):
    done = vkmlc(*arguments.split())
    assert done.returncode == 2 and done.stderr.startswith("vkmlc: error: ")
    assert names_in(tmp_path) == ["net.onnx"]


def test_help_and_version_need_no_model(vkmlc):
    for flag, text in [("--help", "--shape NAME="), ("--version", "vkmlc ")]:
        done = vkmlc(flag)
        assert done.returncode == 0 and text in done.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.onnx -o old", "No such file"),
        ("net.onnx -o old --dim N=1", "no symbolic dimension"),
        ("net.onnx -o absent/new", "cannot write"),
        ("net.onnx -o .", "it is a folder"),
        ("net.onnx -o ./net.onnx", "would overwrite the model"),
        ("net.onnx --tuning old -o old", "would overwrite the tuning file"),
        ("net.onnx --tune --report ./net.tuning.json", "would overwrite the tuning file"),
    ],
)
def test_a_failure_leaves_the_folder_as_it_was(vkmlc, tmp_path, arguments, cause):
    (tmp_path / "old").write_text("an earlier pack")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = vkmlc(*arguments.split())
    assert (done.returncode, done.stdout) == (1, "")
    assert "error: " in done.stderr and cause in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (np.zeros((1, 3, 8, 9), np.float32), ["[1, 3, 8, 8]", "[1, 3, 8, 9]"]),
        (np.zeros((3, 8, 8), np.float32), ["[1, 3, 8, 8]", "[3, 8, 8]"]),
        (np.zeros((1, 3, 8, 8), np.int32), ["float32", "int32"]),
    ],
)
def test_a_run_refuses_the_wrong_shape_or_type(pack, tmp_path, value, words):
    np.save(tmp_path / "x.npy", value)
    done = command("vkpack", "run", pack, "--input", "x.npy", "--output", "y.npy", cwd=tmp_path)
    assert done.returncode == 1 and all(word in done.stderr for word in ["error:", '"x0"', *words])
    assert names_in(tmp_path) == ["x.npy"]


def test_only_running_needs_a_vulkan_driver(vkmlc, tmp_path, monkeypatch):
    monkeypatch.setenv("VK_DRIVER_FILES", str(tmp_path / "absent.json"))
    assert vkmlc("net.onnx").returncode == 0
    np.save(tmp_path / "x.npy", network()[0].feeds["x0"])
    done = command("vkpack", "run", "net.vkpack", "--input", "x.npy", "--output", "y", cwd=tmp_path)
    assert done.returncode == 1 and "error: " in done.stderr and "no Vulkan driver" in done.stderr
    assert not (tmp_path / "y").exists()


def test_staging_gives_the_same_answer(pack, variants):
    g, model = network()
    for variant in variants:
        (got,) = run_pack(pack, g.feeds.values(), 1, "--staging", "--variant", variant)
        assert_close(got, oracle(model, g.feeds)[0], variant)


def named_graph(kind):
    """Each hostile name is that of an input and a node, and with a mark, of an output."""
    g = Graph()
    for name in HOSTILE_NAMES:
        x = g.input(g.normal(2, 2), name=name)
        g.nodes.append(onnx.helper.make_node(kind, [x], [name + "'"], name))
    return g, [name + "'" for name in HOSTILE_NAMES]


def is_plain(text):
    return text.replace("\n", "").isprintable() and "\nlines" not in text


def test_hostile_names_reach_the_pack_intact_and_the_screen_as_text(check):
    g, outputs = named_graph("Exp")
    pack = check(g, *outputs)
    assert [each["name"] for each in inspect(pack)["inputs"]] == HOSTILE_NAMES
    for stage in (*IR_STAGES, "glsl", "spirv"):
        listing = command("vkmlc", pack.with_suffix(".onnx"), "--emit", stage).stdout
        assert listing and is_plain(listing), stage
        assert stage not in IR_STAGES or command("vkmlc-opt", input=listing).returncode == 0
    for arguments in (["inspect", pack], ["bench", pack, "--runs", 1, "--profile"]):
        report = command("vkpack", *arguments).stdout
        assert "gl_Position" in report and is_plain(report)


def test_hostile_names_stay_text_in_a_refusal(tmp_path):
    g, outputs = named_graph("Odd\x1b[1m\nlines")
    message = refusal(g.model(*outputs), tmp_path)
    assert is_plain(message) and message.count("error: node") == len(HOSTILE_NAMES)


def test_hostile_dimension_names_parse_back(tmp_path):
    g = Graph()
    names = [*HOSTILE_NAMES, "d0", "min", "f32", "to"]
    onnx.save(g.model(g.Flatten(g.input(g.normal(), declared=names))), tmp_path / "m.onnx")
    listing = command("vkmlc", tmp_path / "m.onnx", "--emit", "simplify").stdout
    assert listing and is_plain(listing)
    assert command("vkmlc-opt", input=listing).stdout.strip() == listing.strip()
