"""How tensors are stored, and files that are not what they should be."""

import gzip
import pickle

import numpy as np
import onnx
import pytest
from harness import Graph, command, compile_model, inspect, refusal, run_pack
from onnx import TensorProto, helper

VALUES = np.arange(100, dtype=np.float32)


def with_external_weight(**entries):
    """A model that adds 100 floats from another file to its input."""
    g = Graph()
    model = g.model(g.Add(g.random(100), g.const(VALUES)))
    weight = model.graph.initializer[0]
    weight.ClearField("raw_data")
    weight.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        weight.external_data.add(key=key, value=str(value))
    return model


def write_without_data(model, path):
    """onnx.save would look at the external data."""
    path.write_bytes(model.SerializeToString())
    return path


def error_for(path):
    done = command("vkmlc", path, "-o", path.with_name("refused.vkpack"))
    assert done.returncode == 1 and done.stderr.startswith(f"{path}: error: "), done.stderr
    assert not path.with_name("refused.vkpack").exists()
    return done.stderr


def weight_in(pack):
    return run_pack(pack, [np.zeros(100, np.float32)], 1)[0]


def test_weights_listed_as_inputs_are_not_asked_for(tmp_path):
    g = Graph(opset=8)
    model = g.model(g.Add(g.random(100), g.const(VALUES)))
    model.ir_version = 3
    model.graph.input.insert(0, helper.make_tensor_value_info("c0", TensorProto.FLOAT, [100]))
    pack = compile_model(model, tmp_path)
    assert [each["name"] for each in inspect(pack)["inputs"]] == ["x0"]
    np.testing.assert_array_equal(weight_in(pack), VALUES)

    np.save(tmp_path / "other.npy", -VALUES)
    pack = compile_model(model, tmp_path, "--const", f"c0={tmp_path}/other.npy")
    np.testing.assert_array_equal(weight_in(pack), -VALUES)


def test_typed_fields_and_raw_data_give_the_same_pack(tmp_path):
    g = Graph()
    x = g.random(70)
    types = ["bool", "f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
    weights = [g.const(np.arange(-9, 61).astype(dtype)) for dtype in types]
    model = g.model(*(g.Mul(x, g.Cast(weight, to=TensorProto.FLOAT)) for weight in weights))
    raw = compile_model(model, tmp_path).read_bytes()
    for tensor in model.graph.initializer:
        value = g.constants[tensor.name]
        tensor.CopyFrom(helper.make_tensor(tensor.name, tensor.data_type, value.shape, value))
        assert not tensor.raw_data
    assert compile_model(model, tmp_path).read_bytes() == raw


def test_external_data_gives_the_same_pack(tmp_path):
    g = Graph()
    shape = g.Constant(value=onnx.numpy_helper.from_array(np.int64([4, -1])))
    model = g.model(
        g.Reshape(g.Conv(g.random(1, 3, 6, 6), g.weight(4, 3, 3, 3), g.weight(4)), shape)
    )
    inline = compile_model(model, tmp_path).read_bytes()
    path = tmp_path / "split.onnx"
    options = {"location": "split.data", "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, path, save_as_external_data=True, **options)
    assert compile_model(path, tmp_path).read_bytes() == inline
    assert command("vkmlc", "split.onnx", cwd=tmp_path).returncode == 0
    assert (tmp_path / "split.vkpack").read_bytes() == inline


def test_external_data_may_lie_at_any_offset_in_a_subfolder(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/w").write_bytes(bytes(4099) + VALUES.tobytes() + b"more")
    path = write_without_data(with_external_weight(location="data/w", offset=4099), tmp_path / "m")
    np.testing.assert_array_equal(weight_in(compile_model(path, tmp_path)), VALUES)


def test_model_and_data_may_both_be_links_into_one_store(tmp_path):
    store, snapshot = tmp_path / "store", tmp_path / "snapshot"
    store.mkdir()
    snapshot.mkdir()
    VALUES.tofile(store / "1")
    (snapshot / "w").symlink_to("../store/1")
    (snapshot / "m").symlink_to(write_without_data(with_external_weight(location="w"), store / "2"))
    np.testing.assert_array_equal(weight_in(compile_model(snapshot / "m", tmp_path)), VALUES)


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "absent"}, 'cannot read the weights file "absent"'),
        ({"location": "."}, "cannot read"),
        ({}, "cannot read"),
        ({"location": "w", "offset": 1}, "is truncated"),
        ({"location": "w", "offset": 2**64 - 1}, "is truncated"),
        ({"location": "w", "offset": -4}, "wrong offset or length"),
        ({"location": "w", "length": 396}, "wrong offset or length"),
    ],
)
def test_missing_or_short_external_data_is_refused(tmp_path, entries, cause):
    VALUES.tofile(tmp_path / "w")
    assert cause in error_for(write_without_data(with_external_weight(**entries), tmp_path / "m"))


@pytest.mark.parametrize(
    "location", ["../model-w", "./../model-w", "{}/model-w", "link", "up/model-w"]
)
def test_external_data_cannot_leave_the_models_folder(tmp_path, location):
    folder = tmp_path / "model"
    folder.mkdir()
    VALUES.tofile(tmp_path / "model-w")
    (folder / "link").symlink_to("../model-w")
    (folder / "up").symlink_to("..")
    model = with_external_weight(location=location.format(tmp_path))
    assert "is not inside the model's folder" in error_for(write_without_data(model, folder / "m"))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, "has 8 bytes of data, but its shape needs 12"),
        ({"dims": [3], "float_data": [1]}, "has 4 bytes of data"),
        ({"dims": [2**20, 2**20]}, "has 0 bytes of data"),
        ({"dims": [-1]}, "has a negative or too large size"),
        ({"dims": [0, *[2**30] * 3]}, "has a negative or too large size"),
        ({"data_type": TensorProto.STRING}, "has the unsupported element type STRING"),
        ({"data_type": 999}, "has the unsupported element type 999"),
    ],
)
def test_a_tensor_that_contradicts_itself_is_refused(tmp_path, fields, cause):
    g = Graph()
    model = g.model(g.Relu("w"))
    model.graph.initializer.add(**{"name": "w", "data_type": TensorProto.FLOAT} | fields)
    assert f'tensor "w" {cause}' in refusal(model, tmp_path)


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    assert "No such file" in error_for(tmp_path / "absent.onnx")
    (tmp_path / "folder").mkdir()
    assert "cannot read the model" in error_for(tmp_path / "folder")


def test_truncated_and_random_files_are_refused(tmp_path):
    g = Graph()
    whole = g.model(g.Add(g.random(100), g.const(VALUES))).SerializeToString()
    cuts = [1, 2, 50, len(whole) // 2, len(whole) - 6, len(whole) - 1]
    for contents in [*(whole[:cut] for cut in cuts), g.rng.bytes(999)]:
        (tmp_path / "m").write_bytes(contents)
        assert "truncated, or is not an ONNX model" in error_for(tmp_path / "m")


@pytest.mark.parametrize(
    ("contents", "kind"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
        (b"\xef\xbb\xbf\r\n<!DOCTYPE html><html>", "HTML"),
        (b"PK\3\4" + bytes(99), "PyTorch checkpoint"),
        (pickle.dumps({"weight": [1.0]}, protocol=2), "PyTorch checkpoint"),
        (b'\x10\0\0\0\0\0\0\0{"__metadata__":{}}', "safetensors"),
        (gzip.compress(b"model", mtime=0), "gzip"),
    ],
)
def test_another_kind_of_file_is_named(tmp_path, contents, kind):
    (tmp_path / "m.onnx").write_bytes(contents)
    assert kind in error_for(tmp_path / "m.onnx")
