"""Forks and Ctrl-C. Each case is a process of its own, which a fault leaves hanging."""

import os
import signal
import subprocess
import sys
import textwrap

import onnx
import pytest
from harness import compile_model

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it has no fork and no setitimer")

HEADER = '<ir_version: 10, opset_import: ["": 21]>'
# Each adds x to a sum: while that stays below `limit`, or `count` times.
WHILE_LOOP = """g (float[1] x, float[1] limit) => (float[1] y) {
    yes = Constant <value = bool {1}> ()
    y = Loop ("", yes, x) <body = b (int64 i, bool c, float[1] s) => (bool[1] on, float[1] t) {
        t = Add (s, x)
        on = Less (t, limit)
    }>
}"""
FOR_LOOP = """g (float[1] sum, float[1] x, int64 count) => (float[1] next, float[1] y) {
    next = Loop (count, "", sum) <body = b (int64 i, bool c, float[1] s) => (bool d, float[1] t) {
        t = Add (s, x)
        d = Identity (c)
    }>
    y = Neg (next)
}"""
# One dispatch, of hours at a length of millions.
PAIRS = """g (float[N, 1] a, float[M] b) => (float[N] y) {
    axes = Constant <value = int64[1] {1}> ()
    difference = Sub (a, b)
    y = ReduceMax <keepdims = 0> (difference, axes)
}"""
PRELUDE = """
import multiprocessing, os, signal, sys, threading, time
import numpy as np, vkmlc

session = vkmlc.InferenceSession(sys.argv[1])
ENDLESS = {"x": [0], "limit": [1]}

def count_to(limit, using=None):
    return (using or session).run(None, {"x": [1], "limit": [limit]})[0].item()

def refusal(action):
    try:
        action()
    except vkmlc.RunError as error:
        return str(error)
    raise AssertionError("it was not refused")

def interrupt(action):
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        action()
    except KeyboardInterrupt:
        return
    raise AssertionError("it was not interrupted")

def in_child(action):
    if (pid := os.fork()) == 0:
        action()
        sys.exit(7)  # Through the interpreter's shutdown, and the driver's.
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 7

def run_for_ever_on_another_thread():
    threading.Thread(target=session.run, args=(None, ENDLESS), daemon=True).start()
    while session._lock.acquire(blocking=False):
        session._lock.release()
        time.sleep(0.01)
    time.sleep(0.2)
"""


def compile_text(graph, folder, *flags):
    return compile_model(onnx.parser.parse_model(HEADER + graph), folder, *flags)


@pytest.fixture(scope="module")
def while_loop(tmp_path_factory):
    return compile_text(WHILE_LOOP, tmp_path_factory.mktemp("loop"))


def play(pack, script):
    source = PRELUDE + textwrap.dedent(script)
    arguments = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", source, pack]
    with subprocess.Popen(
        arguments,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell's background job would pass on that it ignores Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            errors = process.communicate(timeout=120)[1]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert process.returncode == 0 and "nanobind" not in errors, errors


def test_a_forked_child_is_refused_the_session_and_exits(while_loop):
    script = """
        def child():
            global session
            assert session.get_inputs()[0].name == "x"
            for action in lambda: count_to(3), session.reset_states, session.get_statistics:
                assert "before the process forked" in refusal(action)
            del session

        assert count_to(3) == 3
        in_child(lambda: None)
        in_child(child)
        # Such a thread may take the place of one of the driver's.
        in_child(lambda: threading.Thread(target=time.sleep, args=[999], daemon=True).start())
        assert count_to(4) == 4
    """
    play(while_loop, script)


def test_a_forked_child_can_make_its_own_session(while_loop):
    script = """
        def count_anew(limit):
            return count_to(limit, vkmlc.InferenceSession(sys.argv[1]))

        assert count_to(3) == 3
        in_child(lambda: count_anew(5) == 5 or os._exit(1))
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map(count_anew, [2, 3, 4]) == [2, 3, 4]
            assert "forked" in refusal(lambda: pool.map(count_to, [2]))
    """
    play(while_loop, script)


def test_a_fork_during_another_threads_run_hangs_nothing(while_loop):
    script = """
        def child():
            assert "before the process forked" in refusal(lambda: count_to(3))
            assert "parent was using" in refusal(lambda: vkmlc.InferenceSession(sys.argv[1]))

        run_for_ever_on_another_thread()
        for _ in range(5):
            in_child(child)
        os._exit(0)
    """
    play(while_loop, script)


def test_ctrl_c_stops_an_endless_loop(while_loop):
    script = """
        for limit in 3, 4:
            interrupt(lambda: session.run(None, ENDLESS))
            assert count_to(limit) == limit
    """
    play(while_loop, script)


def test_ctrl_c_stops_the_wait_for_another_threads_run(while_loop):
    script = """
        run_for_ever_on_another_thread()
        interrupt(lambda: count_to(3))
        os._exit(0)
    """
    play(while_loop, script)


def test_a_signal_handler_that_returns_lets_the_run_go_on(while_loop):
    script = """
        refusals = []

        def handler(*_):
            refusals.append(refusal(lambda: count_to(3)))
            if len(refusals) == 3:
                raise KeyboardInterrupt
            signal.setitimer(signal.ITIMER_REAL, 0.1)

        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        try:
            session.run(None, ENDLESS)
        except KeyboardInterrupt:
            assert all("the session is running" in text for text in refusals)
        assert count_to(3) == 3 and len(refusals) == 3
    """
    play(while_loop, script)


def test_ctrl_c_stops_one_long_dispatch(tmp_path):
    script = """
        long = np.zeros(2_000_000, "f")
        interrupt(lambda: session.run(None, {"a": long[:, None], "b": long}))
        assert session.run(None, {"a": [[5]], "b": [1, 2]})[0].item() == 4
    """
    play(compile_text(PAIRS, tmp_path), script)


def test_ctrl_c_stops_a_long_loop_and_the_states_need_a_reset(tmp_path):
    script = """
        def add(count):
            return -session.run(None, {"x": [1], "count": count})[0].item()

        assert add(2) == 2
        interrupt(lambda: add(2_000_000_000))
        assert "reset_states()" in refusal(lambda: add(1))
        session.reset_states()
        assert [add(3), add(3)] == [3, 6]
    """
    play(compile_text(FOR_LOOP, tmp_path, "--state=sum=next"), script)
