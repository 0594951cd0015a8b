"""The archives for Windows and AArch64, under Wine and QEMU, with packs that were compiled here."""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import vkmlc

from tools.bench import peers
from tools.bench.case import check_answer
from tools.bench.engine import ROOT, call
from tools.bench.folders import fill_once
from tools.dev import cross
from tools.dev.emulation import under_qemu, under_wine

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("platforms")]

ON_WINDOWS = """
import sys
sys.modules["_wmi"] = None  # Wine 8 hangs in it
packages, library, folder = sys.argv[1:]
sys.path.append(packages)
import numpy, onnxruntime as ort
ort.register_execution_provider_library("vkmlc", library)
options = ort.SessionOptions()
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
devices = [each for each in ort.get_ep_devices() if each.ep_name == "VkmlcExecutionProvider"]
options.add_provider_for_devices(devices[:1], {"cache_dir": folder + "/模型"})
session = ort.InferenceSession(folder + "/compiled.onnx", options, enable_fallback=0)
numpy.save(folder + "/answer.npy", session.run(None, dict(numpy.load(folder + "/feed.npz")))[0])
"""


def unpack(platform, tmp_path_factory):
    archive = call(ROOT / "dev", "package", platform.name).splitlines()[-1]
    shutil.unpack_archive(archive, elsewhere := tmp_path_factory.mktemp("archive") / "outils 工具")
    [folder] = elsewhere.iterdir()
    return folder


@pytest.fixture(scope="module")
def windows(tmp_path_factory):
    return unpack(cross.WINDOWS, tmp_path_factory)


@pytest.fixture(scope="module")
def aarch64(tmp_path_factory):
    return unpack(cross.AARCH64, tmp_path_factory)


@pytest.fixture(params=["digits", "magika", "silero"])
def trained(request, tmp_path):
    """A model, its inputs, a folder whose name is not ASCII, and a check of the first output."""
    shipped = peers.install(Path(__file__).with_name("models.txt"))
    rng, state = np.random.default_rng(0), np.zeros((1, 1, 128), "f")
    text = np.frombuffer(Path(__file__).read_bytes()[:2048], np.uint8).astype(np.int32)
    model, inputs = {
        "digits": (ROOT / "docs/examples/digits/digits.onnx", [rng.random((1, 1, 28, 28), "f")]),
        "magika": (shipped / "magika/models/standard_v3_3/model.onnx", [text[None]]),
        "silero": (
            shipped / "silero_vad/data/silero_vad_16k_sequence.onnx",
            [rng.random((5, 576), "f") - 0.5, state, state],
        ),
    }[request.param]
    session = onnxruntime.InferenceSession(model)
    feed = dict(zip((info.name for info in session.get_inputs()), inputs, strict=True))
    want = session.run(None, feed)
    (folder := tmp_path / "modèles 模型").mkdir()
    return model, feed, folder, want


def check_command(vkpack, trained, drive=""):
    model, feed, folder, want = trained
    pack = vkmlc.compile(model, folder / "模型.vkpack")
    outputs = [folder / f"答え{i}.npy" for i in range(len(want))]
    for i, value in enumerate(feed.values()):
        np.save(folder / f"é{i}.npy", value)
    inputs = [f"--input={drive}{folder}/é{i}.npy" for i in range(len(feed))]
    call(
        *vkpack,
        "run",
        f"{drive}{pack}",
        *inputs,
        *(f"--output={drive}{file}" for file in outputs),
        "--variant=cpu",
    )
    check_answer([np.load(file) for file in outputs], want, 1e-3)


def test_trained_models_under_wine(windows, trained):
    check_command([*under_wine(), windows / "bin/vkpack.exe"], trained, "Z:")


def test_trained_models_under_qemu(aarch64, trained):
    check_command([*under_qemu(), aarch64 / "bin/vkpack"], trained)


def test_arm_takes_the_cpu_schedules_unasked(aarch64, tmp_path):
    vkpack = [*under_qemu(), aarch64 / "bin/vkpack"]
    pack = vkmlc.compile(ROOT / "docs/examples/digits/digits.onnx", tmp_path / "digits.vkpack")
    assert json.loads(call(*vkpack, "bench", pack, "--runs=1", "--json"))["variant"] == "cpu"
    assert (aarch64 / "lib/libvkpack.so").stat().st_size < 500_000
    assert "CreateEpFactories" in call("llvm-nm", "-D", aarch64 / "lib/libvkpack-provider.so")


def test_the_runtimes_tests_under_wine():
    program = cross.build(cross.WINDOWS, "vkpack-library-test") / "test/runtime"
    # Wine 8 hides the driver's cooperative matrices, which these expect.
    some = "--gtest_filter=-Drivers.*:Matrices.TheChosenShape*"
    log = call(*under_wine(), program / "vkpack-library-test.exe", some)
    assert int(re.search(r"PASSED  \] (\d+)", log)[1]) > 200


def test_the_runtimes_tests_under_qemu():
    program = cross.build(cross.AARCH64, "vkpack-library-test") / "test/runtime"
    # Each pipeline takes the emulated driver about a second.
    some = "--gtest_filter=Pack*:Expressions*:KernelCode*:VariantChoice*:CacheFile*:Buffers*"
    log = call(*under_qemu(), program / "vkpack-library-test", some)
    assert int(re.search(r"PASSED  \] (\d+)", log)[1]) > 30


def test_a_program_links_as_with_msvc_and_finds_nothing_of_mingw(windows, tmp_path):
    for binary in windows.glob("bin/*"):
        needed = call("llvm-readobj", "--needed-libs", binary).lower()
        assert not re.search(r"libstdc|libgcc|winpthread", needed), binary
    (tmp_path / "app.c").write_text("""
        const char *vkpack_version(void);
        int start(void) { return vkpack_version()[1] != '.'; }""")
    call("clang", "--target=x86_64-pc-windows-msvc", "-c", "app.c", "-o", "app.obj", cwd=tmp_path)
    flags = "/entry:start", "/subsystem:console", "/nodefaultlib"
    call("lld-link", *flags, "app.obj", windows / "lib/vkpack.lib", cwd=tmp_path)
    call(*under_wine(windows / "bin"), tmp_path / "app.exe")


@pytest.fixture(scope="module")
def windows_python(tmp_path_factory):
    """Python for Windows, and a folder with PyPI's ONNX Runtime for it."""
    file = tmp_path_factory.mktemp("python") / "environment.yml"
    file.write_text("channels: [conda-forge, nodefaults]\ndependencies: [python=3.12]\n")
    prefix = cross.create_environment(file, "python-win-64", CONDA_SUBDIR="win-64")
    pip = sys.executable, "-m", "pip", "install", "--only-binary=:all:", "--no-deps"
    wanted = "--platform=win_amd64", "--python-version=3.12", "onnxruntime==1.24.1", "numpy==1.26.4"
    packages = fill_once(
        "onnxruntime-1.24.1-win-64", lambda to: call(*pip, "--target", to, *wanted)
    )
    return prefix, packages


def test_trained_models_through_the_thin_provider_under_wine(windows, windows_python, trained):
    (model, feed, folder, want), (prefix, packages) = trained, windows_python
    # ONNX Runtime itself takes a model's path only in the letters of the system's code page.
    folder = folder.rename(folder.with_name("modèles"))
    options = vkmlc.provider.add_to(onnxruntime.SessionOptions(), cache_megabytes=0)
    onnxruntime.ModelCompiler(options, model).compile_to_file(str(folder / "compiled.onnx"))
    np.savez(folder / "feed.npz", **feed)
    (folder / "app.py").write_text(ON_WINDOWS)
    paths = folder / "app.py", packages, windows / "bin/vkpack-provider.dll", folder
    call(*under_wine(prefix / "Library/bin"), prefix / "python.exe", *(f"Z:{x}" for x in paths))
    check_answer([np.load(folder / "answer.npy")], want[:1], 1e-3)
    assert [file.suffix for file in (folder / "模型").iterdir()] == [".pipelines"]
