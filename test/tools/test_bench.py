"""The benchmark's judgement: what counts as a time, which time wins, and what the table says."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import partial
from math import inf
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from tools.bench import chart, decoding, product, rounds, sizes, sizes_report
from tools.bench.case import check_answer, load_case
from tools.bench.device import Device
from tools.bench.engine import ROOT, EngineError, Timing, call, call_measured
from tools.bench.ncnn_settings import SWITCHES, Settings, flip
from tools.bench.peer import Peer, Terms
from tools.bench.report import PYTORCH, WEBGPU, YARDSTICK, Report, as_json, markdown, ours
from tools.bench.rounds import race
from tools.bench.search import search

CPU, DESKTOP = ours("cpu"), ours("desktop")
STARTS = [Settings(False, True), Settings(True, False), Settings(True, True)]
CHANGES = [partial(flip, name) for name in SWITCHES]


def timing(ms, settings=""):
    return Timing("llvmpipe (LLVM)", settings, ms, ms + 1, load_ms=100 * ms, peak_bytes=ms * 10**6)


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


def test_command_that_hangs_is_ended():
    with pytest.raises(EngineError, match="no answer in 1 s"):
        call("sleep", "600", limit_s=1)


def test_peak_memory_is_the_commands_and_not_the_benchmarks():
    ballast = np.ones(300_000_000, np.uint8)
    script = "import sys; held = b'x' * int(sys.argv[1]); print('chatter\\n{\"a\": 1}')"
    small, large = (call_measured(sys.executable, "-c", script, str(n)) for n in (1, 10**8))
    assert small["a"] == 1
    assert small["peak_bytes"] < 10**8 < large["peak_bytes"] < ballast.nbytes


def test_load_time_takes_in_what_the_first_call_adds():
    reply = {"device": "", "min_ms": 4, "median_ms": 5, "load_ms": 20, "peak_bytes": 0}
    assert Timing.of({**reply, "first_run_ms": 75}, "").load_ms == 90
    assert Timing.of({**reply, "first_run_ms": 3}, "").load_ms == 20


def test_search_combines_the_options_that_help():
    def time_ms(s):
        return 200 - 30 * s.fp16 + 50 * s.cooperative_matrix + 20 * s.winograd + 9 * s.sgemm

    finalists = search(STARTS, CHANGES, time_ms)
    assert finalists[0] == Settings(True, False, winograd=False, sgemm=False)
    assert Settings(True, False) in finalists


def test_search_drops_settings_that_do_not_work():
    finalists = search(STARTS, CHANGES, lambda s: inf if s.fp16 or not s.winograd else 100)
    assert finalists and all(s.winograd and not s.fp16 for s in finalists)
    assert search(STARTS, CHANGES, lambda s: inf) == []


def test_hopeless_search_ends_after_its_starts():
    tried = []
    assert search(STARTS, CHANGES, lambda s: tried.append(s) or 100, hopeless_ms=99)
    assert tried == STARTS


class FakePeer(Peer):
    """Faster without winograd, and fastest but wrong in fp16."""

    name = "fake"

    def __init__(self, case, device="GPU", search_again=False):
        self.case, self.asked = case, 0
        super().__init__(Terms(Device(device), None, 1, search_again))

    def starts(self, case):
        return STARTS

    def changes(self, case):
        return [partial(flip, "winograd")]

    def details(self, case, folder, settings):
        return {"settings": settings}

    def ask(self, request):
        if not request:
            return {"version": "1", "devices": ["GPU", "other GPU"]}
        self.asked += 1
        settings = request["settings"]
        np.save(self.case.outputs[0], self.case.expected[0] * (1.1 if settings.fp16 else 1))
        ms = 1 if settings.fp16 else 20 if settings.winograd else 10
        fields = "min_ms", "median_ms", "first_run_ms", "load_ms", "peak_bytes"
        return {"device": "GPU", **dict.fromkeys(fields, ms)}


@pytest.fixture
def case(tmp_path, monkeypatch):
    monkeypatch.setenv("VKMLC_CACHE_DIR", str(tmp_path / "cache"))
    return product.make_case(tmp_path)


def test_peer_enters_only_settings_that_are_right(case):
    [only] = FakePeer(case).prepare(case).contenders
    assert (only(1).min_ms, only(1).settings) == (10, "fp32, cooperative matrices on, no winograd")


def test_peer_must_run_on_our_device(case):
    with pytest.raises(EngineError, match="does not find third GPU"):
        FakePeer(case, "third GPU")
    with pytest.raises(EngineError, match="it ran on GPU"):
        FakePeer(case, "other GPU").prepare(case)


def test_search_is_kept_until_the_model_or_its_sizes_change(case):
    def trials(case, **options):
        peer = FakePeer(case, **options)
        assert peer.prepare(case).trial_ms == 10
        return peer.asked

    assert [trials(case), trials(case), trials(case, search_again=True)] == [4, 0, 4]
    assert trials(replace(case, symbolic_shapes={"x": (1, 2)})) == 4
    case.model.with_suffix(".onnx.data").write_bytes(b"weights")
    assert trials(case) == 4


def test_engines_take_turns_and_keep_their_best():
    log = []
    a, b, c = (
        contender(*turns, log=log, name=name)
        for name, turns in {"a": (9, 5, 7), "b": (6, 8), "c": (7, 4, 3)}.items()
    )
    outcomes = race({"one": [a], "two": [b, c]}, rounds=3, runs=1)
    assert "".join(log) == "abcabcac"
    assert (outcomes["one"].min_ms, outcomes["one"].median_ms) == (5, 8)
    assert (outcomes["two"].min_ms, outcomes["two"].settings) == (3, "c")


def test_contender_that_fails_once_has_no_time():
    engines = {"one": [contender(1, None)], "two": [contender(1, None), contender(5, 6, 7)]}
    outcomes = race(engines, rounds=3, runs=1)
    assert outcomes["one"] == "wrong answer"
    assert outcomes["two"].min_ms == 5


def test_turns_fit_the_time_of_a_call_and_slow_engines_get_fewer():
    now, calls = 0, {}

    def engine(ms):
        def measure(runs):
            nonlocal now
            now += runs * ms / 1000
            calls.setdefault(ms, []).append(runs)
            return timing(ms)

        return [measure]

    race({ms: engine(ms) for ms in (1, 50, 10_000)}, rounds=3, runs=None, clock=lambda: now)
    assert calls == {1: [2, rounds.MAX_CALLS, rounds.MAX_CALLS], 50: [2, 20, 20], 10_000: [2, 2]}


@pytest.fixture
def report():
    def row(ncnn, iree):
        return {CPU: timing(10, "cpu"), "ncnn": ncnn, "IREE": iree, YARDSTICK: timing(2)}

    models = {
        "a": row(timing(20, "fp32"), timing(30, "O3")),
        "b<": row("no such layer", timing(80)),
        "c": row("crash", "wrong answer"),
    }
    return Report({"CPU": "Z80"}, models)


def test_table_compares_with_the_best_peer_that_can_run_each_model(report):
    lines = markdown(report).splitlines()
    assert lines[2:6] == [
        "| a | 10.0 | 20.0 | 30.0 | 2.00 | 2.00 |",
        "| b< | 10.0 | cannot run | 80.0 | 2.00 | 8.00 |",
        "| c | 10.0 | cannot run | cannot run | 2.00 |  |",
        "| Geometric mean |  |  |  |  | **4.00** |",
    ]
    assert {"| a | 1,000 | 2,000 | 3,000 | 200 |", "| a | 10 | 20 | 30 | 2 |"} < set(lines)
    assert {"| a | fp32 | O3 |", "- ncnn cannot run b<: no such layer"} < set(lines)
    assert "- ncnn / vkmlc (cpu): 2.00 by geometric mean, over 1 of 3 models" in lines
    assert not report.has_our_failures


def test_pytorch_is_no_vulkan_peer_and_any_of_our_variants_can_fail(report):
    report.models["a"] |= {PYTORCH: timing(7), ours("portable"): "wrong answer"}
    assert markdown(report).splitlines()[2].endswith("| 2.00 | 0.70 |")
    assert report.has_our_failures


def test_chart_scales_bars_by_speed_and_names_what_cannot_run(report):
    picture = ElementTree.fromstring(chart.svg(report))
    words = [element.text for element in picture.findall("{*}text")]
    _background, *widths = (float(bar.get("width")) for bar in picture.findall("{*}rect"))
    shares = [width / chart.LONGEST_BAR for width in widths]
    assert shares == pytest.approx([1, 1 / 2, 1 / 3, 1, 1 / 8, 1], abs=1e-3)
    assert "b<" in words and words.count("cannot run") == 3


def chart_words(report):
    return [
        element.text for element in ElementTree.fromstring(chart.svg(report)).findall("{*}text")
    ]


def test_each_variant_has_its_own_ratios_and_means(report):
    report.models["a"][DESKTOP], report.models["b<"][DESKTOP] = timing(80), timing(125)
    lines = markdown(report).splitlines()
    assert lines[0].endswith(f"| Best Vulkan peer / {CPU} | Best Vulkan peer / {DESKTOP} |")
    assert lines[2] == "| a | 10.0 | 80.0 | 20.0 | 30.0 | 2.00 | 2.00 | 0.25 |"
    assert lines[5].endswith("| **4.00** | **0.40** |")
    assert f"- ncnn / {DESKTOP}: 0.25 by geometric mean, over 1 of 3 models" in lines
    results = json.loads(json.dumps(as_json(report)))
    assert results["ratios"][f"IREE / {DESKTOP}"] == {"a": 0.375, "b<": 0.64}
    assert results["geometric_means"][f"Best Vulkan peer / {DESKTOP}"] == pytest.approx(0.4)
    words = chart_words(report)
    assert {CPU, DESKTOP, "80.0 ms", "2.0 times", "0.25 times"} < set(words)
    assert f"Right: {DESKTOP} over the best Vulkan peer, 0.40 by geometric mean" in words


def test_webgpu_is_a_vulkan_peer_and_its_work_on_the_cpu_is_marked(report):
    report.models["c"][WEBGPU] = replace(timing(50), on_cpu=("IsNaN", "Det"))
    lines = markdown(report).splitlines()
    assert lines[4] == "| c | 10.0 | cannot run | cannot run | 50.0 † | 2.00 | 5.00 |"
    assert f"- † {WEBGPU} runs part of c on the CPU: IsNaN, Det" in lines
    assert {"50.0 ms †", "† Some operators run on the CPU"} < set(chart_words(report))


@pytest.mark.full
def test_peers_decode_or_say_why_not(tmp_path):
    results = tmp_path / "results.json"
    call(sys.executable, "-m", "tools.bench", "decoding", "--rounds=1", f"--json={results}")
    outcomes = json.loads(results.read_text())["models"]["llama_tiny_kv"]
    assert outcomes["ncnn"].startswith("it has no layer")
    assert len({outcomes[name]["device"] for name in ("IREE", WEBGPU, DESKTOP)}) == 1


@pytest.mark.full
@pytest.mark.parametrize("name", ["srvgg", "llama_tiny_kv"])
def test_pytorch_rebuilds_the_network_that_was_exported(tmp_path, name):
    """On the CPU, which leaves out only the capture."""
    zoo = Path(subprocess.check_output([ROOT / "dev", "zoo", name], text=True).splitlines()[-1])
    case = (decoding.load_step if name == decoding.DECODER else load_case)(zoo / name, tmp_path)
    settings = {"model": name, "device": "cpu", "fp16": False, "channels_last": True}
    request = json.dumps(case.request(1) | settings, default=str)
    reply = call_measured(ROOT / "tools/zoo/python", "-m", "tools.bench.torch_worker", request)
    case.check(case.l2_bound)
    assert reply["device"] == "cpu"


def sizes_targets(symbolic_ms=11, step_bind_ms=1, power=1):
    """The verdict on each target, in the table's order."""

    def figures(ms, bind_ms=1):
        return sizes_report.Figures(ms, bind_ms, 0, 0)

    report = sizes_report.SizesReport(
        facts={},
        variant="cpu",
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
