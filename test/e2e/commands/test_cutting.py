"""Choosing a model's inputs and outputs by the names of its tensors."""

import numpy as np
import onnx
import pytest
from harness import Graph, command, compile_model, inspect, refusal, run_pack


def names(pack, kind):
    return [each["name"] for each in inspect(pack)[kind]]


def between_custom_nodes():
    g = Graph()
    first = g.Mystery(g.random(2, 3), domain="custom")
    middle = g.Add(g.Relu(first), g.random(3))
    return g.model(g.Mystery(middle, domain="custom")), first, middle


def test_the_part_between_unsupported_nodes_compiles(tmp_path):
    model, first, middle = between_custom_nodes()
    assert "--input-tensor or --output-tensor" in refusal(model, tmp_path)
    cut = "--output-tensor", middle, "--input-tensor"
    assert "NAME=float32" in refusal(model, tmp_path, *cut, first)
    pack = compile_model(model, tmp_path, *cut, f"{first}=float32", "--shape", f"{first}=2x3")
    assert (names(pack, "inputs"), names(pack, "outputs")) == (["x1", first], [middle])
    bias, x = np.float32([1, 2, 3]), np.float32([[1, -1, 2], [-3, 4, 0]])
    np.testing.assert_array_equal(run_pack(pack, [bias, x], 1)[0], np.maximum(x, 0) + bias)


def test_a_noted_type_serves_where_the_nodes_before_are_unsupported(tmp_path):
    model, first, middle = between_custom_nodes()
    noted = onnx.helper.make_tensor_value_info(first, onnx.TensorProto.FLOAT, ["rows", 3])
    model.graph.value_info.append(noted)
    pack = compile_model(model, tmp_path, "--input-tensor", first, "--output-tensor", middle)
    assert inspect(pack)["inputs"][1]["shape"] == ["rows", 3]


def test_a_node_keeps_its_other_outputs_and_the_type_is_derived(tmp_path):
    g = Graph()
    left, right = g.Split(
        g.input(g.normal(2, 4), declared=["n", 4]), axis=1, outputs=2, num_outputs=2
    )
    pack = compile_model(g.model(g.Sub(left, right)), tmp_path, "--input-tensor", right)
    assert inspect(pack)["inputs"][1]["shape"] == ["n", 2]
    x, given = g.normal(3, 4), g.normal(3, 2)
    np.testing.assert_array_equal(run_pack(pack, [x, given], 1)[0], x[:, :2] - given)
    verified = command("vkmlc", "verify", tmp_path / "model.onnx", "--output-tensor", left)
    assert verified.returncode == 0, verified.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--output-tensor", "Relu_0"], 'that is a node, whose first output is "Relu_0_0"'),
        (["--input-tensor", "none"], 'has no tensor named "none"'),
        (["--input-tensor", "Relu_0_0=text"], '"text" is no element type'),
        (["--input-tensor", "Neg_1_0", "--output-tensor", "Relu_0_0"], "no output depends on"),
        (["--output-tensor", "x0", "--output-tensor", "x0"], "is named twice"),
    ],
)
def test_a_wrong_cut_is_explained(tmp_path, flags, words):
    g = Graph()
    assert words in refusal(g.model(g.Neg(g.Relu(g.random(3)))), tmp_path, *flags)


@pytest.mark.parametrize("length", [4, 4000])
def test_a_git_lfs_pointer_is_not_taken_for_weights(tmp_path, length):
    g = Graph()
    model, path = g.model(g.Add(g.random(length), g.weight(length))), tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, location="w.bin", size_threshold=0)
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 16000\n"
    (tmp_path / "w.bin").write_text(pointer)
    done = command("vkmlc", path, "-o", tmp_path / "model.vkpack")
    assert done.returncode == 1 and '"w.bin" is a Git LFS pointer' in done.stderr
