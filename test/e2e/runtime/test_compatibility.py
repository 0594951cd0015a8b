"""What was released keeps working. Mend a failure here in the product, never in the kept files."""

import json
import shutil

import numpy as np
import pytest
from harness import (
    BUILD,
    assert_close,
    command,
    failed_run,
    inspect,
    run_pack,
    runnable_variants,
    succeed,
)
from released import INTERFACE, KEPT, interface


def name_of(file):
    return f"{file.parent.name}-{file.stem}"


@pytest.mark.second_driver
@pytest.mark.parametrize("file", sorted(KEPT.glob("*/*.vkpack")), ids=name_of)
def test_a_stored_pack_gives_its_answers(tmp_path, file, all_variants):
    pack, arrays = tmp_path / file.name, np.load(file.with_suffix(".npz"))
    shutil.copy(file, pack)
    inputs, outputs = ([arrays[n] for n in arrays if kind in n] for kind in ("input", "output"))
    tolerance = 2e-2 if file.stem == "halves" else 1e-4
    variants = runnable_variants(pack)
    assert {each["target"] for each in inspect(pack)["variants"]} & {*all_variants} <= {*variants}
    assert variants
    for variant in variants:
        got = run_pack(pack, inputs, len(outputs), "--variant", variant)
        for value, want in zip(got, outputs, strict=True):
            assert_close(value, want, variant, tolerance, tolerance)
        if "failure" in arrays:
            error = failed_run(pack, arrays["bad"], flags=["--variant", variant])
            assert str(arrays["failure"]) in error


@pytest.mark.parametrize("file", sorted(KEPT.glob("*/*.tuning.json")), ids=name_of)
def test_a_stored_tuning_file_is_used_whole(tmp_path, file):
    done = command("vkmlc", file.with_name("tuned.onnx"), "--tuning", file, cwd=tmp_path)
    count = len(json.loads(file.read_text())["kernels"])
    assert done.returncode == 0 and count > 0 and f"{count} of" in done.stderr, done.stderr


def test_a_tuning_file_of_format_1_migrates_whole(tmp_path):
    model, old, new = KEPT / "format-3/tuned.onnx", tmp_path / "old.json", tmp_path / "new.json"
    contents = json.loads(model.with_suffix(".tuning.json").read_text())
    for kernel in contents["kernels"]:  # Its winners are the defaults, which would show nothing.
        kernel["schedule"] = next(iter(kernel["milliseconds"]))
    contents["kernels"].append({**contents["kernels"][0], "fingerprint": "of-another-model"})
    for file in old, new:
        file.write_text(json.dumps(contents))

    def compile_with(*flags):
        done = command("vkmlc", model, *flags, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stderr, (tmp_path / "tuned.vkpack").read_bytes()

    compile_with("--tuning", new, "--tune", "--tune-budget=0")
    migrated = json.loads(new.read_text())
    assert migrated["vkmlc_tuning_format"] == 2
    assert [bool(kernel["fingerprint"]) for kernel in migrated["kernels"]] == [True, True, False]
    for before, after in zip(contents["kernels"], migrated["kernels"], strict=True):
        assert {**after, "fingerprint": after["laid_out"]}.items() >= before.items()
    assert compile_with("--tuning", new)[1] == compile_with("--tuning", old)[1] != compile_with()[1]
    assert "gives 2 of" in compile_with("--tuning", new, "--target=cpu:weight-block=16")[0]


def test_the_interface_only_grows():
    kept, present = set(INTERFACE.read_text().splitlines()), set(interface())
    assert not kept - present, "this was released, and must stay as it is"
    assert not present - kept, "record what is new: python test/e2e/support/released.py interface"


@pytest.mark.full
def test_100000_runs_on_four_threads_agree_in_flat_memory():
    soak, pack = BUILD / "test/runtime/soak", KEPT / "format-3/attention.vkpack"
    assert "100000 runs, 0 wrong" in succeed(soak, pack, 100_000, validate=False, timeout=1800)
