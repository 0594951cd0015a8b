"""The benchmark's judgement: what counts as a time, which time wins, and what the table says."""

from math import inf

import numpy as np
import pytest

from tools.bench import sizes, sizes_report
from tools.bench.case import check_answer
from tools.bench.engine import EngineError, Timing, call
from tools.bench.ncnn_settings import Settings, search
from tools.bench.report import NCNN, OURS, YARDSTICK, Report, estimate_ncnn, markdown
from tools.bench.rounds import race


def timing(ms, settings="", device="llvmpipe (LLVM)"):
    return Timing(device, settings, ms, ms + 1)


def contender(*turns, log=None, name=""):
    """Takes the given times in turn, and fails at a None."""
    left = list(turns)

    def measure(runs):
        if log is not None:
            log.append(name)
        if (ms := left.pop(0)) is None:
            raise EngineError("wrong answer")
        return timing(ms, name)

    return measure


def test_answer_within_the_bound_passes_without_its_batch_axis():
    check_answer([np.full(4, 1.0005)], [np.ones((1, 4))], 1e-3)


@pytest.mark.parametrize("got", [np.full((2, 3), 1.002), np.full((2, 3), np.nan), np.ones((3, 2))])
def test_wrong_second_output_is_refused(got):
    with pytest.raises(EngineError, match="wrong answer"):
        check_answer([np.ones(2), got], [np.ones(2), np.ones((2, 3))], 1e-3)


@pytest.mark.parametrize(
    ("script", "cause"),
    [("echo 'a: error: b' >&2; echo note >&2; exit 1", "a: error: b"), ("kill $$", "signal 15")],
)
def test_failed_command_gives_its_cause(script, cause):
    with pytest.raises(EngineError, match=cause):
        call("sh", "-c", script)


def test_search_combines_the_options_that_help():
    def time_ms(s):
        return 100 - 30 * s.fp16 + 50 * s.cooperative_matrix + 20 * s.winograd + 9 * s.sgemm

    finalists = search(time_ms)
    assert finalists[0] == Settings(True, False, winograd=False, sgemm=False)
    assert Settings(True, False) in finalists


def test_search_outlasts_a_noisy_first_measurement():
    noise = [1000, 1000]
    finalists = search(lambda s: (200 if s.fp16 else 100) + (noise.pop() if noise else 0))
    assert not finalists[0].fp16


def test_search_drops_settings_that_do_not_work():
    finalists = search(lambda s: inf if s.fp16 or not s.winograd else 100)
    assert finalists and all(s.winograd and not s.fp16 for s in finalists)
    assert search(lambda s: inf) == []


def test_engines_take_turns_and_keep_their_best():
    log = []
    a, b, c = (
        contender(*turns, log=log, name=name)
        for name, turns in {"a": (9, 5, 7), "b": (4, 8, 8), "c": (6, 6, 3)}.items()
    )
    outcomes = race({"one": [a], "two": [b, c]}, rounds=3, runs=1)
    assert "".join(log) == "abcabcabc"
    assert (outcomes["one"].min_ms, outcomes["one"].median_ms) == (5, 8)
    assert (outcomes["two"].min_ms, outcomes["two"].settings) == (3, "c")


def test_contender_that_fails_once_has_no_time():
    engines = {"one": [contender(1, None)], "two": [contender(1, None), contender(5, 6, 7)]}
    outcomes = race(engines, rounds=3, runs=1)
    assert outcomes["one"] == "wrong answer"
    assert outcomes["two"].min_ms == 5


def test_table_takes_its_mean_over_the_models_that_both_can_run():
    def row(peer):
        return {OURS: timing(10), NCNN: peer, YARDSTICK: timing(2)}

    models = {"a": row(timing(20, "fp32")), "b": row(timing(80)), "c": row("no such layer")}
    lines = markdown(Report({"CPU": "Z80"}, models)).splitlines()
    assert lines[2] == "| a | 10.0 | 20.0 | 2.0 | 2.00 | 5.00 | fp32 |"
    assert lines[4] == "| c | 10.0 | cannot run | 2.0 |  | 5.00 |  |"
    assert lines[5] == "| Geometric mean |  |  |  | **4.00** | **5.00** |  |"
    assert lines[-2:] == ["- CPU: Z80", "- ncnn cannot run c: no such layer"]


def test_estimate_says_so_and_holds_only_where_it_was_recorded():
    outcomes = {OURS: timing(50), YARDSTICK: timing(10)}
    estimate = estimate_ncnn("resnet18", outcomes)
    assert estimate.min_ms == pytest.approx(186)
    assert "not run" in estimate.settings
    assert isinstance(estimate_ncnn("srvgg", outcomes), str)
    assert isinstance(estimate_ncnn("resnet18", {**outcomes, OURS: timing(1, device="GPU")}), str)


def sizes_targets(symbolic_ms=11, step_bind_ms=1, power=1):
    """The verdict on each target, in the table's order."""

    def figures(ms, bind_ms=1):
        return sizes_report.Figures(ms, bind_ms, 0, 0)

    report = sizes_report.SizesReport(
        facts={},
        encoders={
            sizes_report.SYMBOLIC: figures(symbolic_ms),
            sizes_report.FIXED: figures(10, bind_ms=99),  # creating a session, which binds nothing
            sizes_report.STATIC: figures(11),
        },
        steps={16: figures(1), 2048: figures(2, step_bind_ms)},
        yardstick_step_ms={16: 1, 2048: 2},
        arena_bytes={n: 4096 * n + n**power for n in sizes.PROMPT_LENGTHS},
    )
    lines = sizes_report.markdown(report).splitlines()
    return [line.endswith("| met |") for line in lines if "| met |" in line or "missed" in line]


def test_each_target_for_symbolic_sizes_is_judged_by_itself():
    assert sizes_targets() == [True, True, True, True]
    assert sizes_targets(symbolic_ms=12) == [False, True, True, True]
    assert sizes_targets(step_bind_ms=6) == [True, True, False, True]
    assert sizes_targets(power=2) == [True, True, True, False]


def test_sizes_take_turns_and_keep_the_best_call_and_the_median_binding():
    clock = iter([9, 1, 5, 2, 7, 30])

    def turn():
        ms = next(clock)
        return {"min_ms": ms, "bind_ms": ms, "host_copied_bytes": 8, "device_copied_bytes": 0}

    results = sizes.take_turns({"a": turn, "b": turn}, rounds=3)
    assert sizes.summarise(results["a"]) == sizes_report.Figures(5, 7, 8, 0)
    assert sizes.summarise(results["b"]) == sizes_report.Figures(1, 2, 8, 0)
