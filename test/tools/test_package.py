"""The archive must work far from the build, on a machine that has only glibc and a driver."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("archive")]

ROOT = Path(__file__).parents[2]
MODEL = ROOT / "docs/examples/digits/digits.onnx"
GLIBC = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread))\.so\.\d+")


def run_bare(*command, **env):
    """Run with only `env` set; returns the status, standard error and the loaded libraries."""
    done = subprocess.run(command, env={**env, "LD_DEBUG": "files"}, capture_output=True, text=True)
    log = [line for line in done.stderr.splitlines() if not re.match(r"\s*\d+:", line)]
    loaded = [Path(os.path.normpath(x)) for x in re.findall(r"calling init: (/.*)", done.stderr)]
    return done.returncode, "\n".join(log), loaded


def foreign(libraries, folder):
    return [x for x in libraries if not (x.is_relative_to(folder) or GLIBC.fullmatch(x.name))]


def test_archive_is_small_and_complete(archive, unpacked):
    assert archive.stat().st_size < 30e6
    for name in [
        "include/vkpack.h",
        "include/vkmlc.h",
        "lib/libvkpack.so",
        "lib/libvkmlc.so",
        "LICENSE",
        "licenses/libvulkan-loader",
    ]:
        assert (unpacked / name).exists()
    assert not [file for file in (unpacked / "lib").iterdir() if GLIBC.fullmatch(file.name)]


def test_binaries_search_only_beside_themselves(unpacked):
    for binary in [*unpacked.glob("bin/*"), *unpacked.glob("lib/*.so*")]:
        rpath = subprocess.check_output(["patchelf", "--print-rpath", binary], text=True)
        assert rpath.strip() in ("$ORIGIN", "$ORIGIN/../lib")


def test_loader_looks_for_the_machines_drivers(unpacked):
    _, log, loaded = run_bare(unpacked / "bin/vkpack", "devices", VK_LOADER_DEBUG="driver")
    assert unpacked / "lib/libvulkan.so.1" in loaded
    assert {"/usr/share/vulkan/icd.d", "/etc/vulkan/icd.d"} <= set(log.split())


def test_tools_compile_and_run_with_their_own_libraries(unpacked, tmp_path):
    pack, image, answer = (tmp_path / name for name in ("a.vkpack", "image.npy", "answer.npy"))
    status, log, loaded = run_bare(unpacked / "bin/vkmlc", MODEL, "-o", pack)
    assert status == 0, log
    assert loaded and not foreign(loaded, unpacked)

    np.save(image, np.random.default_rng(0).random((1, 1, 28, 28), np.float32))
    [driver] = Path(sys.prefix, "share/vulkan/icd.d").glob("lvp_icd.*.json")
    command = [unpacked / "bin/vkpack", "run", pack, "--input", image, "--output", answer]
    status, log, _ = run_bare(*command, VK_DRIVER_FILES=str(driver))
    assert status == 0, log
    [expected] = onnxruntime.InferenceSession(MODEL).run(None, {"image": np.load(image)})
    np.testing.assert_allclose(np.load(answer), expected, rtol=1e-3, atol=1e-5)

    # Without a driver, all that vkpack loads is loaded on its own account.
    no_driver = {"VK_DRIVER_FILES": str(tmp_path / "none"), "VK_LOADER_LAYERS_DISABLE": "~all~"}
    status, _, loaded = run_bare(*command, **no_driver)
    assert status == 1
    assert loaded and not foreign(loaded, unpacked)


def test_gpu_script_runs_from_the_archive_alone(unpacked, tmp_path):
    [driver] = Path(sys.prefix, "share/vulkan/icd.d").glob("lvp_icd.*.json")
    env = {"PATH": os.defpath, "PYTHON": sys.executable, "VK_DRIVER_FILES": str(driver)}
    zoo = subprocess.check_output([ROOT / "dev", "zoo", "srvgg"], text=True).splitlines()[-1]
    command = [
        unpacked / "gpu-check", "results", "--cases=^test_relu$|^pow_negative", f"--zoo={zoo}",
        "--models=srvgg", "--precisions=fp32", "--bench-flags=--rounds 1",
    ]  # fmt: skip
    subprocess.run(command, cwd=tmp_path, env={**env, "HOME": str(tmp_path)}, check=True)
    summary = (tmp_path / "results/summary.md").read_text()
    assert summary.count("| portable | 1 | 0 |") == 2
    assert "| srvgg |" in summary
    for peer in "ncnn", "IREE", "ORT WebGPU", "PyTorch":
        assert f"- {peer}: skipped: " in summary
