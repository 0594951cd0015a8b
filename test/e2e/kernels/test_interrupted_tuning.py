"""A tuning run that is interrupted, or dies, keeps what it has measured."""

import contextlib
import json
import os
import re
import select
import signal
import subprocess
import sys
import time

import onnx
import pytest
from harness import BUILD, Graph, command

TUNE = "vkmlc", "model.onnx", "--target=portable", "--tune", "--tune-budget=1000"
PYTHON = (
    sys.executable,
    "-c",
    f"import vkmlc; vkmlc.compile('model.onnx', 'model.vkpack', flags={TUNE[2:]})",
)
# A trial makes two pipelines. The default schedule has the first, and a candidate up to three.
IN_FIRST_CANDIDATE, AFTER_A_CANDIDATE = 3, 9


def mishap(kind, pipeline):
    return {
        "VK_ADD_LAYER_PATH": str(BUILD / "test/runtime/layers"),
        "VK_INSTANCE_LAYERS": "VK_LAYER_VKMLC_mishap",
        "MISHAP": kind,
        "MISHAP_AT": str(pipeline),
    }


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    g = Graph()
    onnx.save(g.model(g.MatMul(g.random(21, 40), g.weight(40, 24))), tmp_path / "model.onnx")
    (tmp_path / "model.vkpack").write_text("an earlier pack")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def kernel_in(folder):
    [kernel] = json.loads((folder / "model.tuning.json").read_text())["kernels"]
    return kernel


def assert_kept_and_resumed(folder):
    assert {path.name for path in folder.iterdir()} - {"hung"} == {
        "model.onnx",
        "model.tuning.json",
        "model.vkpack",
    }
    assert (folder / "model.vkpack").read_text() == "an earlier pack"
    kept = kernel_in(folder)
    assert len(kept["milliseconds"]) >= 2 and None not in kept["milliseconds"].values()
    assert kept["schedule"] in kept["milliseconds"]

    done = command(*TUNE)
    assert done.returncode == 0, done.stderr
    whole = kernel_in(folder)
    assert None not in whole["milliseconds"].values() and "unfinished" not in whole
    tried = int(re.search(r"(\d+) schedules tried, 0 left", done.stderr)[1])
    assert 0 < tried == len(whole["milliseconds"]) - len(kept["milliseconds"])


@contextlib.contextmanager
def hung(arguments, folder):
    """Gives a process whose driver has stopped in the middle of a call."""
    with subprocess.Popen(
        arguments,
        stdin=subprocess.PIPE,
        env={**os.environ, **mishap("hang", AFTER_A_CANDIDATE)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            while not (folder / "hung").exists():
                assert process.poll() is None
                time.sleep(0.02)
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("arguments", [TUNE, PYTHON], ids=["command", "python"])
def test_a_signal_ends_it_at_once_and_a_later_run_goes_on(folder, arguments, number):
    with hung(arguments, folder) as process:
        process.send_signal(number)
        assert process.wait(120) == -number
        # Python's child shares its standard input, which breaks when both have ended.
        broken = select.poll()
        broken.register(process.stdin, select.POLLERR)
        assert broken.poll(120_000), "the compiler still runs"
    assert_kept_and_resumed(folder)


def test_a_lost_device_ends_it_and_no_schedule_is_blamed(folder):
    done = command(*TUNE, env=mishap("lose", AFTER_A_CANDIDATE))
    assert done.returncode == 1 and re.search("error: .*MatMul.* device was lost", done.stderr)
    assert_kept_and_resumed(folder)


def test_a_pipeline_that_fails_is_no_lost_device(folder):
    done = command(*TUNE, env=mishap("reject", IN_FIRST_CANDIDATE))
    assert done.returncode == 0 and "cannot run" in done.stderr and ", 0 left" in done.stderr
    assert list(kernel_in(folder)["milliseconds"].values()).count(None) == 1


def test_a_schedule_that_crashes_the_driver_twice_is_given_up(folder):
    for count in (1, 2):
        assert command(*TUNE, env=mishap("crash", IN_FIRST_CANDIDATE)).returncode == -signal.SIGKILL
        [(schedule, endings)] = kernel_in(folder)["unfinished"].items()
        assert endings == count
    done = command(*TUNE)
    assert done.returncode == 0 and f'rejected schedule "{schedule}"' in done.stderr
    times = kernel_in(folder)["milliseconds"]
    assert [name for name, taken in times.items() if taken is None] == [schedule]
