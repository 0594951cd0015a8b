"""The compiler inside a Python process, which it shares with threads, signals, forks and ONNX."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import pytest
import vkmlc
from harness import Graph, command, compile_model

PRELUDE = """
import os, signal, sys, threading, time
small, large, pack = (open(name, "rb").read() for name in sys.argv[1:4])

def compile_on_another_thread():
    has_begun = threading.Event()
    options = {"progress": lambda line: line == "optimising" and has_begun.set()}
    threading.Thread(target=vkmlc.compile, args=[large], kwargs=options, daemon=True).start()
    has_begun.wait()
"""


@pytest.fixture(scope="module")
def model():
    g = Graph(opset=20)
    y = g.Gelu(g.MatMul(g.random(3, 5), g.weight(5, 4)), approximate="tanh")
    return g.model(g.HardSwish(g.Gelu(y, domain="com.microsoft")))


@pytest.fixture(scope="module")
def play(model, tmp_path_factory):
    """Runs a script in a process of its own, which a fault crashes or leaves hanging."""
    folder = tmp_path_factory.mktemp("models")
    g = Graph()
    y = g.random(4, 4)
    for number in range(20_000):
        y = g.Gemm(y, y, alpha=number + 0.5)
    onnx.save(g.model(y), folder / "large.onnx")
    files = folder / "model.onnx", folder / "large.onnx", compile_model(model, folder)

    def run(script, env=None):
        done = command(
            sys.executable, "-W", "ignore::DeprecationWarning", "-c",
            PRELUDE + textwrap.dedent(script), *files, env=env,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )  # fmt: skip
        assert (done.returncode, done.stderr) == (0, "")

    return run


def test_it_starts_no_process_and_makes_no_file(play):
    play("""
        import vkmlc
        assert "libvkmlc" not in open("/proc/self/maps").read()
        seen = []
        sys.addaudithook(lambda event, _: seen.append(event))
        assert vkmlc.compile(small) == pack
        assert not [e for e in seen if e.startswith(("subprocess", "tempfile", "os.", "open"))]
    """)


def test_threads_compile_at_once_to_the_same_bytes(model):
    targets = ["portable", "cpu"] * 3
    with ThreadPoolExecutor(len(targets)) as pool:
        packs = list(pool.map(lambda target: vkmlc.compile(model, target=target), targets))
    assert packs == [vkmlc.compile(model, target=target) for target in targets[:2]] * 3


def test_progress_is_told_and_its_exception_cancels(model, tmp_path):
    lines = []
    vkmlc.InferenceSession(model, progress=lines.append)
    assert lines[0] == "reading" and lines[-1] == "packing weights"
    with pytest.raises(ZeroDivisionError):
        vkmlc.compile(model, progress=lambda line: 1 / 0)


def test_an_error_has_its_diagnostics():
    g = Graph()
    with pytest.raises(vkmlc.CompileError, match=r'^model.onnx: error: node "Odd_0"') as raised:
        vkmlc.compile(g.model(g.Odd(g.random(1))))
    [only] = raised.value.diagnostics
    assert (only.severity, only.node) == ("error", "Odd_0") and only.cause and only.way_out
    with pytest.raises(vkmlc.CompileError, match="--fast"):
        vkmlc.compile(b"", flags=["--fast"])
    with pytest.raises(ValueError, match="null byte"):
        vkmlc.compile("model\0.onnx")


def test_flags_write_the_files_that_the_command_does(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert b"void main()" in vkmlc.compile(model, flags=["--emit", "glsl"])
    vkmlc.compile(model, target="portable", flags=["--report=r.html", "--tune", "--tune-budget=0"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.tuning.json", "r.html"]
    with pytest.raises(vkmlc.CompileError, match="would overwrite the tuning file"):
        vkmlc.compile(model, "model.tuning.json", flags=["--tuning=model.tuning.json"])


def test_a_change_of_folder_does_not_move_the_outputs(model, tmp_path):
    (tmp_path / "other").mkdir()

    def move(line):
        if line == "importing":
            os.chdir(tmp_path / "other")

    with contextlib.chdir(tmp_path):
        vkmlc.compile(model, flags=["--report=r.html"], progress=move)
    assert (tmp_path / "r.html").exists()


def test_external_data_of_a_model_in_memory(model, tmp_path):
    apart = onnx.ModelProto.FromString(model.SerializeToString())
    onnx.save(apart, tmp_path / "m", save_as_external_data=True, location="w", size_threshold=0)
    content, whole = (tmp_path / "m").read_bytes(), vkmlc.compile(model)
    assert vkmlc.compile(content, external_data=tmp_path) == whole
    assert vkmlc.compile(content, external_data={"w": (tmp_path / "w").read_bytes()}) == whole
    with pytest.raises(vkmlc.CompileError, match="given as bytes"):
        vkmlc.compile(content)
    with pytest.raises(vkmlc.CompileError, match="would overwrite the model's external data"):
        vkmlc.compile(content, tmp_path / "w", external_data=tmp_path)


@pytest.mark.parametrize(
    "value",
    [
        np.arange(6, dtype=">i8").reshape(2, 3).T,
        np.array(True),
        np.array([1, -2], ml_dtypes.bfloat16),
        np.array([1, -2], ml_dtypes.int4),
        np.array([1, -2], ml_dtypes.float8_e5m2),
    ],
    ids=lambda value: value.dtype.name,
)
def test_a_constant_keeps_its_value(value):
    g = Graph(opset=21)
    k = g.input(value.astype(value.dtype.newbyteorder("=")))
    summed = g.model(g.Add(g.Cast(k, to=onnx.TensorProto.FLOAT), g.input(1, "f", name="x")))
    session = vkmlc.InferenceSession(summed, constants={k: value}, target="portable")
    np.testing.assert_array_equal(session.run(None, {"x": 1})[0], value.astype("f") + 1)


@pytest.mark.parametrize("vkmlc_is_first", [False, True])
def test_onnx_and_onnx_runtime_share_the_process(play, vkmlc_is_first):
    play(f"""
        def compile_it():
            import vkmlc
            assert vkmlc.compile(small) == pack

        if {vkmlc_is_first}:
            compile_it()
        import numpy, onnx, onnxruntime

        def schemas():
            every = onnx.defs.get_all_schemas_with_history()
            return sorted((each.domain, each.name, each.since_version) for each in every)

        before = schemas()
        assert not [each for each in before if each[0] == "com.microsoft"]
        compile_it()
        assert schemas() == before
        feeds = {{"x0": numpy.ones((3, 5), "f")}}
        [expected] = onnxruntime.InferenceSession(small).run(None, feeds)
        import vkmlc
        [got] = vkmlc.InferenceSession(small).run(None, feeds)
        assert numpy.allclose(got, expected, 1e-3, 1e-5)

        for domain, name, version in before:
            onnx.defs.deregister_schema(name, version, domain)
        compile_it()
    """)


def test_it_knows_the_newest_opset_that_onnx_does():
    newest = onnx.defs.onnx_opset_version()
    g = Graph(opset=newest + 1)
    with pytest.raises(vkmlc.CompileError, match=f"with opset {newest} or lower"):
        vkmlc.compile(g.model(g.Neg(g.random(1))))


def test_a_locale_with_a_decimal_comma_changes_no_byte(play, tmp_path):
    make = [
        shutil.which("localedef", path=os.defpath) or "false",
        "-i",
        "de_DE",
        "-f",
        "ISO-8859-1",
    ]
    if subprocess.run([*make, tmp_path / "de"], capture_output=True).returncode != 0:
        pytest.skip("the machine cannot make that locale")
    script = """
        import locale, vkmlc
        locale.setlocale(locale.LC_ALL, "de")
        assert vkmlc.compile(small) == pack and locale.str(0.5) == "0,5"
    """
    play(script, env={"LOCPATH": str(tmp_path)})


def test_ctrl_c_stops_a_compile_and_the_next_one_works(play):
    # The signal comes from a thread, which needs the GIL.
    play("""
        import vkmlc
        vkmlc.compile(small)
        before = len(os.listdir("/proc/self/task"))
        timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
        try:
            timer.start()
            vkmlc.compile(large)
            raise AssertionError("it was not interrupted")
        except KeyboardInterrupt:
            timer.join()
        assert vkmlc.compile(small) == pack
        while len(os.listdir("/proc/self/task")) > before:
            time.sleep(0.01)
    """)


def test_the_interpreter_exits_while_a_daemon_compiles(play):
    play("""
        import vkmlc
        compile_on_another_thread()
    """)


def test_a_forked_child_compiles_unless_the_parent_was_compiling(play):
    play("""
        import vkmlc

        def outcome_in_child():
            if (pid := os.fork()) == 0:
                try:
                    vkmlc.InferenceSession(pack)
                    sys.exit(7 if vkmlc.compile(small) == pack else 1)
                except vkmlc.CompileError as error:
                    sys.exit(8 if "parent was compiling" in str(error) else 1)
            return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

        vkmlc.compile(small, target="native")
        assert outcome_in_child() == 7
        compile_on_another_thread()
        assert outcome_in_child() == 8
    """)
