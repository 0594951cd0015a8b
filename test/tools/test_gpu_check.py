"""The script for a GPU machine must find faults, and name all that it skips."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from tools.bench.engine import ROOT
from tools.gpu import judge, suites, variants

TRAP = "pow_negative_base_constant_exponents"


@pytest.fixture(scope="module")
def found():
    return variants.probe("fp32")


@pytest.fixture(scope="module")
def onnx_suite():
    return suites.onnx_suite()


def results(make, found):
    return {verdict.result for verdict in judge.judge(make, "fp32", found.unfit)}


def gpu_check(out, *arguments, **env):
    command = [sys.executable, "-m", "tools.gpu", out, "--precisions=fp32", *arguments]
    env = {**os.environ, "VKMLC_CACHE_DIR": str(out / "cache"), **env}
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)


def without(folder, *packages):
    """A PYTHONPATH on which the packages fail to import."""
    for name in packages:
        (folder / f"{name}.py").write_text(f"raise ImportError('no {name} here')")
    return str(folder)


@pytest.mark.unkind
@pytest.mark.parametrize("name", suites.trap_suite())
def test_trap_passes_on_each_variant(found, name):
    verdicts = judge.judge(suites.trap_suite()[name], "fp32", found.unfit)
    assert {verdict.result for verdict in verdicts} == {judge.PASSED}, verdicts
    assert "portable" in {verdict.variant for verdict in verdicts}


def test_one_wrong_element_is_a_fault(found):
    example = suites.trap_suite()[TRAP]()
    last = example.expected[-1].copy()
    last[3] *= 1.01
    spoiled = replace(example, expected=[*example.expected[:-1], last])
    assert results(lambda: spoiled, found) == {judge.WRONG}


@pytest.mark.parametrize(
    ("got", "want", "in_fp32", "in_fp16"),
    [
        (np.float32([1, 1.005]), np.float32([1, 1]), False, True),
        (np.float32([1, 1.05]), np.float32([1, 1]), False, False),
        (np.float32([np.inf, 1.005]), np.float32([np.inf, 1]), False, True),
        (np.float32([np.nan]), np.float32([np.nan]), True, True),
        (np.float32([np.nan]), np.float32([0]), False, False),
        (np.float32([[1]]), np.float32([1]), False, False),
        (np.int64([1000]), np.int64([1001]), False, False),
    ],
)
def test_only_floats_get_a_wider_tolerance_in_fp16(got, want, in_fp32, in_fp16):
    assert [not judge.mismatch(got, want, None, half) for half in (False, True)] == [
        in_fp32,
        in_fp16,
    ]


@pytest.mark.parametrize(
    ("name", "result"),
    [
        ("test_reshape_one_dim", judge.PASSED),  # its shape must become a constant
        ("test_cast_FLOAT_to_BFLOAT16", judge.PASSED),
        ("test_image_decoder_decode_png_rgb", judge.REFUSED),
        ("test_equal_string", judge.SKIPPED),
        ("test_bernoulli", judge.SKIPPED),
    ],
)
def test_onnx_case_gets_its_verdict(found, onnx_suite, name, result):
    assert results(onnx_suite[name], found) == {result}


def test_missing_packages_and_models_are_named_and_the_rest_runs(tmp_path):
    path = without(tmp_path, "onnxruntime", "torch")
    flags = f"--cases=^test_relu$|{TRAP}", "--models=srvgg", f"--zoo={tmp_path / 'zoo'}"
    done = gpu_check(tmp_path, *flags, PYTHONPATH=path)
    assert done.returncode == 0, done.stderr
    summary = (tmp_path / "summary.md").read_text()
    assert "- skipped: srvgg cannot be exported here: ImportError: no onnxruntime here" in summary
    traps, suite = json.loads((tmp_path / "cases.json").read_text()).values()
    assert {v["result"] for v in traps[TRAP] + suite["test_relu"]} == {judge.PASSED}


def test_crash_of_one_variant_fails_the_run(tmp_path):
    vkpack = tmp_path / "vkpack"
    crash = 'case "$*" in *--variant=portable*) kill -SEGV $$;; esac'
    vkpack.write_text(f'#!/bin/sh\n{crash}\nexec "{shutil.which("vkpack")}" "$@"\n')
    vkpack.chmod(0o755)
    path = f"{tmp_path}:{os.environ['PATH']}"
    done = gpu_check(tmp_path, "--parts=traps", f"--cases={TRAP}", PATH=path)
    assert done.returncode == 1
    assert f"- failed on portable: {TRAP}: vkpack died of signal 11" in done.stdout


def test_run_that_checks_nothing_fails(tmp_path):
    done = gpu_check(tmp_path, "--parts=traps", "--cases=no such trap")
    assert (done.returncode, "error: no case" in done.stderr) == (1, True)
    done = gpu_check(tmp_path, PYTHONPATH=without(tmp_path, "onnx"))
    assert (done.returncode, "needs numpy and onnx" in done.stderr) == (1, True)
