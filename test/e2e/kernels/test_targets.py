"""Named targets, Vulkan Profiles files and the local device."""

import json

import harness
import pytest
from harness import Graph, command, compile_model, inspect, refusal
from zoo_models import MODELS, export_zoo

GPUS = ("nvidia", "amd", "intel", "apple", "adreno", "mali", "desktop")
NO_DRIVER = {"VK_DRIVER_FILES": "none.json"}


def layer():
    g = Graph()
    return g, g.model(g.Softmax(g.MatMul(g.random(70, 48), g.weight(48, 72))))


def targets_of(folder, *targets):
    """Without the variants that are derived from another."""
    pack = compile_model(layer()[1], folder, "--target", ",".join(map(str, targets)))
    names = [variant["target"] for variant in inspect(pack)["variants"]]
    return [name for name in names if not name.endswith(("-coopmat", "-dot2", "-nofp16"))]


def refused(folder, target):
    return refusal(layer()[1], folder, "--target", target)


def profiles(**entries):
    """The text of a file whose profiles are for Vulkan 1.3 unless they say otherwise."""
    complete = {
        name: {"api-version": "1.3.204", "capabilities": []} | entry
        for name, entry in entries.items()
    }
    return json.dumps({"capabilities": {}, "profiles": complete}, indent=2)


def write(path, text):
    path.write_text(text)
    return path


def assert_runs_right(folder, target):
    g, model = layer()
    pack = compile_model(model, folder, "--target", target)
    (got,) = harness.run_pack(pack, g.feeds.values(), 1)
    harness.assert_close(got, harness.oracle(model, g.feeds)[0], str(target))


@pytest.mark.parametrize("target", [*GPUS, "native"])
def test_a_target_computes_the_right_answer(tmp_path, target):
    assert_runs_right(tmp_path, target)


def test_another_vendors_variant_is_passed_over(tmp_path):
    assert targets_of(tmp_path, "portable", "mali", "mali") == ["mali", "portable"]
    done = command("vkpack", "bench", tmp_path / "model.vkpack", "--runs", 1, "--json")
    report = json.loads(done.stdout)
    assert report["variant"] == ("mali" if "Mali" in report["device"] else "portable")


def test_a_saved_profile_gives_the_kernels_of_native_without_a_driver(tmp_path):
    saved = write(tmp_path / "device.json", command("vkpack", "devices", "--json").stdout)
    (name,) = json.loads(saved.read_text())["profiles"]
    compile_model(layer()[1], tmp_path, "--target", "native")
    emit = "vkmlc", tmp_path / "model.onnx", "--emit", "glsl", "--target"
    native, offline = command(*emit, "native"), command(*emit, saved, env=NO_DRIVER)
    assert "void main" in native.stdout
    assert offline.stdout.replace(name, "native") == native.stdout


def test_vulkaninfos_export_is_a_target_under_its_own_name(tmp_path):
    assert command("vulkaninfo", "--json", cwd=tmp_path).returncode == 0
    (export,) = tmp_path.glob("VP_VULKANINFO*.json")  # On lavapipe that name has a comma.
    (name,) = json.loads(export.read_text())["profiles"]
    assert targets_of(tmp_path, "portable", export) == [name, "portable"]
    assert_runs_right(tmp_path, export)


@pytest.mark.parametrize(
    ("env", "cause"),
    [(NO_DRIVER, "no Vulkan driver"), ({"VKPACK_DEVICE": "abacus"}, 'named "abacus"'),
     ({"VKPACK_DEVICE": "99"}, "no Vulkan device 99")],
)  # fmt: skip
def test_only_native_needs_a_device(tmp_path, monkeypatch, env, cause):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    assert cause in refused(tmp_path, "native")
    assert targets_of(tmp_path, "amd") == ["amd"]


def test_one_of_several_profiles_is_chosen_by_name(tmp_path):
    file = write(tmp_path / "two.json", profiles(VP_A={"api-version": "1.1.0"}, VP_B={}))
    assert '"VP_A", "VP_B"' in refused(tmp_path, file)
    assert 'no profile "VP_C"' in refused(tmp_path, f"{file}#VP_C")
    wanted = "portable", f"{file}#VP_A", f"{file}#VP_B", "desktop", f"{file}#VP_A"
    assert targets_of(tmp_path, *wanted) == ["desktop", "VP_B", "VP_A", "portable"]


def test_a_required_profile_may_lie_beside_the_file(tmp_path):
    new = {"api-version": "1.1.0", "profiles": ["VP_OLD"]}
    file = write(tmp_path / "VP_NEW.json", profiles(VP_NEW=new))
    assert 'requires the profile "VP_OLD"' in refused(tmp_path, file)
    write(tmp_path / "VP_OLD.json", profiles(VP_OLD={"profiles": ["VP_NEW"]}))
    assert targets_of(tmp_path, file) == ["VP_NEW"]
    assert inspect(tmp_path / "model.vkpack")["variants"][0]["vulkan"] == "1.3"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_profile_saved_on_windows_is_read(tmp_path, encoding):
    file = tmp_path / "DEVICE.JSON"
    file.write_text(profiles(VP_A={}), encoding, newline="\r\n")
    assert targets_of(tmp_path, file) == ["VP_A"]


def test_a_profiles_name_stays_text(tmp_path):
    file = write(tmp_path / "odd.json", profiles(**{"猫 {0}\n\x1b[2J": {}}))
    assert targets_of(tmp_path, file) == ["猫 {0}\\n\\e[2J"]


def test_a_wrong_target_is_refused_with_its_cause(tmp_path):
    assert "adreno, mali, desktop, portable, native" in refused(tmp_path, "nvidea")
    assert "No such file" in refused(tmp_path, tmp_path / "absent.json")
    assert "line 2, column 1" in refused(tmp_path, write(tmp_path / "cut.json", "{\n"))
    assert "not a Vulkan Profiles file" in refused(tmp_path, write(tmp_path / "other.json", "{}"))
    assert "no name" in refused(tmp_path, write(tmp_path / "blank.json", profiles(**{"": {}})))
    clash = write(tmp_path / "clash.json", profiles(portable={}))
    assert 'two different targets are named "portable"' in refused(tmp_path, f"{clash},portable")


@pytest.mark.full
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("name", MODELS)
def test_every_target_compiles_the_zoo(tmp_path, name, precision):
    """vkmlc itself validates each kernel, and checks it against its target's limits."""
    model = export_zoo(name) / name / "model.onnx"
    targets = "cpu", *GPUS, "portable"
    pack = compile_model(model, tmp_path, "--target", ",".join(targets), "--precision", precision)
    assert {variant["target"] for variant in inspect(pack)["variants"]} >= set(targets)
    pack.unlink()
