"""`./dev compare` must see any change of a kernel, and none where there is none."""

import os
import shutil
import subprocess
import sys

import onnx.parser
import pytest

from tools.bench.engine import ROOT
from tools.dev import listings
from tools.dev.compare_kernels import Pair, pair_kernels

MODEL = '<ir_version: 10, opset_import: ["": 19]> g (float[5] x) => (float[5] y) {{ y = {}(x) }}'


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VKMLC_CACHE_DIR", str(tmp_path / "cache"))


def write_model(file, operator):
    onnx.save(onnx.parser.parse_model(MODEL.format(operator)), file)
    return file


def write_script(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"#!/bin/sh\n{text}\n")
    file.chmod(0o755)


def make_base(folder, command):
    """A build whose compiler counts its calls, and then runs the command."""
    write_script(folder / "base/bin/vkmlc", f"echo >>{folder}/calls\n{command}")
    return folder / "base"


def compare(*arguments):
    command = sys.executable, "-m", "tools.dev.compare_kernels", *arguments
    flags = "--target=portable", "--precision=fp32"
    return subprocess.run([*command, *flags], cwd=ROOT, capture_output=True, text=True)


def totals(done):
    """Same, changed, added and gone."""
    [line] = (line for line in done.stdout.splitlines() if line.startswith("all "))
    return [int(word) for word in line.split()[1:5]]


def test_equal_compilers_agree_and_listings_last_until_a_compiler_changes(tmp_path):
    model = write_model(tmp_path / "model.onnx", "Floor")
    base = make_base(tmp_path, f'exec {shutil.which("vkmlc")} "$@"')
    for _ in range(2):
        done = compare(base, model)
        assert (done.returncode, totals(done)) == (0, [1, 0, 0, 0]), done.stderr
    assert (tmp_path / "calls").read_text() == "\n"

    other = write_model(tmp_path / "other.onnx", "Ceil")
    make_base(tmp_path, f'shift; exec {shutil.which("vkmlc")} {other} "$@"')
    done = compare(base, model, "--diff")
    assert (done.returncode, totals(done)[0]) == (1, 0), done.stderr
    lines = done.stdout.splitlines()
    assert any(line.startswith("-") and "ceil(" in line for line in lines)
    assert any(line.startswith("+") and "floor(" in line for line in lines)


def test_cases_of_the_suite_get_the_constants_that_they_need():
    done = compare(os.environ["VKMLC_BUILD_DIR"], "--suite=^test_reduce_sum_keepdims_example$")
    assert (done.returncode, totals(done)) == (0, [1, 0, 0, 0]), done.stderr


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("echo error: no >&2; exit 1", 1, "refused by the base"),
        ("exit 70", 2, "exited with 70"),
        ("echo OpCapability Shader", 2, "no kernel's heading"),
    ],
)
def test_a_side_without_kernels_is_not_agreement(tmp_path, command, status, message):
    done = compare(make_base(tmp_path, command), write_model(tmp_path / "model.onnx", "Floor"))
    assert done.returncode == status and message in done.stdout + done.stderr


def test_kernels_pair_by_code_first_and_within_their_variant():
    before = {"cpu add_0": "a", "cpu conv_1": "b", "cpu conv_2": "c", "amd pool_0": "d"}
    after = {"cpu conv_0": "B", "cpu matmul_1": "c", "cpu pool_2": "d"}
    assert set(pair_kernels(before, after)) == {
        Pair("same", "cpu conv_2", "cpu matmul_1"),
        Pair("changed", "cpu conv_1", "cpu conv_0"),
        Pair("gone", before="cpu add_0"),
        Pair("gone", before="amd pool_0"),
        Pair("added", after="cpu pool_2"),
    }


def test_a_revision_is_built_once_from_what_was_committed(tmp_path):
    clone = tmp_path / "clone"
    build = 'mkdir -p "$VKMLC_BUILD_DIR/bin"; echo committed >"$VKMLC_BUILD_DIR/bin/vkmlc"'
    write_script(clone / "dev", f"echo >>{tmp_path}/builds; {build}")
    git = "git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@example.com"
    for step in (["init"], ["add", "dev"], ["commit", "--no-verify", "-m", "first"]):
        subprocess.run([*git, *step], check=True, capture_output=True)
    write_script(clone / "dev", "exit 1")
    for _ in range(2):
        assert (listings.build_revision("HEAD", clone) / "bin/vkmlc").read_text() == "committed\n"
    assert (tmp_path / "builds").read_text() == "\n"
    with pytest.raises(RuntimeError, match="no build folder or revision"):
        listings.build_revision("absent", clone)
