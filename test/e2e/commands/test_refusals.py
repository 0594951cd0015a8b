"""Models that parse, but that break ONNX's rules or go beyond the compiler."""

import re
from pathlib import Path

import numpy as np
import pytest
from harness import Graph, command, compile_model, refusal
from onnx import TensorProto, helper

ROOT = Path(__file__).parents[3]
HUGE = 2**62


def assert_each_refused(g, folder, cases):
    """`cases` gives, by the output of each wrong node, words of the line that must refuse it."""
    lines = refusal(g.model(*cases), folder).splitlines()
    missed = {}
    for output, cause in cases.items():
        name = output.rpartition("_")[0]
        line = next((line for line in lines if f'error: node "{name}"' in line), "accepted")
        if cause not in line:
            missed[name] = line
    assert not missed


def test_wrong_windows_are_refused(tmp_path):
    g = Graph()
    x, w = g.random(1, 4, 6, 6), g.weight(2, 4, 3, 3)
    cases = {
        g.Conv(x, w, strides=[0, 1]): "strides must be 2 numbers of at least 1",
        g.Conv(x, w, strides=[1]): "strides",
        g.Conv(x, w, dilations=[HUGE, 1]): "dilations",
        g.Conv(x, w, dilations=[3, 1]): "larger than the padded input",
        g.Conv(x, w, pads=[-1, 0, 0, 0]): "pads",
        g.Conv(x, w, pads=[2**31 - 1] * 4, strides=[2**31 - 1] * 2): "too large",
        g.Conv(x, w, group=0): "0 groups",
        g.Conv(x, w, group=HUGE + 1): "groups",
        g.Conv(x, w, group=2): "does not fit the channels",
        g.Conv(x, w, kernel_shape=[2, 2]): "kernel_shape",
        g.Conv(x, w, auto_pad="SAME"): '"SAME" is none of NOTSET, VALID',
        g.Conv(x, w, g.weight(1)): "bias must have shape [2], not [1]",
        g.Conv(x, w, g.weight(2, 4)): "bias must have shape [2]",
        g.Conv(x, g.weight(4)): "does not fit input",
        g.Conv(x, g.weight(2, 4, 0, 3)): "does not fit input",
        g.Conv(g.random(), w): "does not fit input",
        g.MaxPool(x): "kernel_shape",
        g.MaxPool(x, kernel_shape=[2]): "does not fit input",
        g.MaxPool(x, kernel_shape=[-2, 2]): "kernel_shape",
        g.AveragePool(x, kernel_shape=[2**31 - 1, 2]): "larger than the padded input",
        g.GlobalAveragePool(g.random(3)): "channel axis",
    }
    assert_each_refused(g, tmp_path, cases)


def test_wrong_movements_are_refused(tmp_path):
    g = Graph()
    x, image, one = g.random(2, 6), g.random(1, 4, 3, 3), g.ints(1)
    cases = {
        g.Reshape(x, g.ints(5, -1)): "numbers of elements differ",
        g.Reshape(x, g.ints(-1, -1)): "-1 cannot be inferred",
        g.Reshape(x, g.ints(0, -1), allowzero=1): "-1 cannot be inferred",
        g.Reshape(x, g.ints(-2, -6)): "negative",
        g.Reshape(x, g.ints(2, 6, 0)): "copies axis 2",
        g.Reshape(x, g.ints(HUGE, 4, 3)): "too large",
        g.Flatten(x, axis=3): "axis 3 is out of range",
        g.Squeeze(x, one): "not of length 1",
        g.Unsqueeze(x, g.ints(0, -4)): "given twice",
        g.Unsqueeze(x, g.ints(-HUGE)): "out of range",
        g.Transpose(x, perm=[0, 0]): "given twice",
        g.Transpose(x, perm=[0]): "2 axes",
        g.Expand(x, g.ints(3, 6)): "does not broadcast",
        g.Expand(x, g.ints(2**30, 2**30, 1, 1)): "too large",
        g.Tile(x, one): "repeat count",
        g.Tile(x, g.ints(-1, 1)): "repeat count",
        g.Tile(x, g.ints(2**30, 1)): "too large",
        g.Slice(x, one, one, one, g.ints(0)): "step other than 0",
        g.Slice(x, one, g.ints(1, 2)): "for each axis",
        g.Slice(x, one, one, g.ints(2)): "out of range",
        g.Split(x, g.ints(7, -1), axis=1, outputs=2)[0]: "do not split 6",
        g.Split(x, g.ints(4, 4), axis=1, outputs=2)[0]: "do not split 6",
        g.Split(x, g.ints(2), outputs=2)[0]: "into 2 parts",
        g.Split(x, num_outputs=3, outputs=2)[0]: "num_outputs",
        g.Concat(x, image, axis=0): "may differ only on axis 0",
        g.Concat(x, g.input([[1] * 6], np.int32), axis=0): "mix float32 and int32",
        g.Gather(x, g.ints(2)): "index 2 is out of range",
        g.Gather(g.random(), one): "out of range for rank 0",
        g.Pad(x, one): "two pads for each",
        g.Pad(x, g.ints(-3, 0, 0, 0)): "negative",
        g.Pad(x, g.ints(HUGE, 0, -HUGE // 2, 0)): "longer than any axis",
        g.Pad(x, g.ints(-3, 0, 4, 0), mode="wrap"): "empty axis",
        g.Pad(x, g.ints(0, 0, 0, 0), mode="mirror"): '"mirror" is none of',
        g.Pad(x, g.ints(1, 0, 0, 0), x): "cannot become []",
        g.DepthToSpace(image, blocksize=0): "block size",
        g.DepthToSpace(image, blocksize=3): "cannot become",
        g.DepthToSpace(image, blocksize=2, mode="crd"): '"crd" is none of',
        g.SpaceToDepth(x, blocksize=2): "rank 4",
    }
    assert_each_refused(g, tmp_path, cases)


def test_wrong_arithmetic_is_refused(tmp_path):
    g = Graph(opset=20)
    x, row, whole = g.random(2, 3), g.random(1, 3), g.input([1, 2], np.int32)
    zero, one, three = g.const(0, np.int64), g.const(1, np.int64), g.weight(3)
    cases = {
        g.Add(x, g.random(2)): "do not broadcast",
        g.Add(x, g.const(1, np.int32)): "mix float32 and int32",
        g.Add(x): "breaks ONNX's rules",
        g.Add(x, ""): "breaks ONNX's rules",
        g.Sum(x, ""): "input 1 is missing",
        g.Relu(x, alpha=1.0): "breaks ONNX's rules",
        g.LeakyRelu(x, alpha="much"): "breaks ONNX's rules",
        g.LeakyRelu(whole): "does not allow int32",
        g.Reshape(x, g.floats(6)): "does not allow float32",
        g.Where(x, x, x): "does not allow float32",
        g.Clip(x, three): "cannot become []",
        g.PRelu(row, x): "slope of shape [2, 3] does not broadcast",
        g.Gelu(x, approximate="sigmoid"): "is none of",
        g.Cast(x, to=TensorProto.STRING): "element type STRING",
        g.Cast(x, to=2**32 + 1): "element type 4294967297",
        g.Multinomial(x, sample_size=0): "positive sample_size",
        g.MatMul(x, x): "cannot be multiplied",
        g.MatMul(x, g.random()): "ranks from 1",
        g.MatMul(g.random(2, 3, 3), g.random(4, 3, 3)): "does not broadcast",
        g.Gemm(three, x): "must be matrices",
        g.Gemm(row, g.weight(3, 3), x): "addend of shape [2, 3] does not broadcast",
        g.Softmax(x, axis=-HUGE): "out of range",
        g.ReduceSum(x, g.ints(1, -1)): "given twice",
        g.BatchNormalization(x, three, three, three, g.weight(1)): "must have shape [3]",
        g.BatchNormalization(g.random(), three, three, three, three): "must have shape",
        g.Constant(): "not supported",
        g.ConstantOfShape(g.ints(-1)): "negative",
        g.ConstantOfShape(g.ints(2**30, 2**30)): "too large",
        g.Range(zero, one, zero): "delta is 0",
        g.Range(zero, g.const(2**40, np.int64), one): "more than 2^24",
    }
    assert_each_refused(g, tmp_path, cases)


def test_wrong_resizes_are_refused(tmp_path):
    g = Graph()
    x, twice = g.random(2, 4000), g.floats(2, 2)
    cases = {
        g.Resize(x): "do not cover its 2 axes",
        g.Resize(x, "", g.floats(2)): "do not cover",
        g.Resize(x, "", twice, coordinate_transformation_mode="tf_crop_and_resize"): "do not cover",
        g.Resize(x, "", twice, g.ints(4, 4)): "both scales and sizes",
        g.Resize(x, "", twice, axes=[0, 2]): "out of range",
        g.Resize(x, "", g.random(3)): "its scales must have shape [2]",
        g.Resize(x, "", "", g.ints(2**24, 2**24), mode="cubic"): "too large",
        g.Resize(x, "", "", g.ints(2, 1), mode="linear", antialias=1): "8000 taps",
        g.Resize(x, "", "", g.ints(2**24, 1), keep_aspect_ratio_policy="not_smaller"): "cannot",
        g.Resize(x, "", "", g.ints(1, 1), keep_aspect_ratio_policy="not_larger"): "length 2 to 0",
    }
    for scale in (0, -1, np.nan, np.inf, 1e30):
        cases[g.Resize(x, "", g.floats(scale, 1))] = "cannot resize an axis of length 2"
    for attribute in ("mode", "nearest_mode", "coordinate_transformation_mode"):
        cases[g.Resize(x, "", twice, **{attribute: "other"})] = f'{attribute} "other" is none of'
    assert_each_refused(g, tmp_path, cases)


def test_wrong_gathers_and_einsums_are_refused(tmp_path):
    g = Graph()
    x, ids = g.random(2, 3), g.input([[0, 1]] * 3, np.int64)
    cases = {
        g.GatherElements(x, g.ints(0)): "must have one rank",
        g.GatherElements(x, ids, axis=1): "index 2 is out of range for length 2",
        g.GatherElements(x, g.const([[-3]], np.int64)): "index -3 is out of range",
        g.GatherND(x, g.ints(0, 0, 0)): "tuples of 3 indices",
        g.GatherND(x, g.ints(0, HUGE)): "out of range",
        g.GatherND(x, ids, batch_dims=2): "batch_dims",
        g.GatherND(x, g.input([[0]] * 3, np.int64), batch_dims=1): "3 must equal 2",
        g.Trilu(g.random(3)): "rows and columns",
        g.Einsum(x, equation="ij,jk"): "2 terms for 1 inputs",
        g.Einsum(x, equation="ijk"): "does not fit shape [2, 3]",
        g.Einsum(x, equation="i"): "does not fit shape [2, 3]",
        g.Einsum(x, equation="...i..."): "at most one ellipsis",
        g.Einsum(x, equation="ij->k"): "no input has",
        g.Einsum(x, equation="ij->ii"): "repeats a label",
        g.Einsum(x, x, equation="ij,jk"): "does not broadcast",
    }
    assert_each_refused(g, tmp_path, cases)


def test_wrong_attention_and_norms_are_refused(tmp_path):
    g = Graph(opset=24)
    q, flat, row, angles = g.random(1, 3, 2, 4), g.random(1, 2, 8), g.weight(3), g.weight(1, 2, 2)
    cases = {
        g.Attention(q, q, flat): "all have rank 3",
        g.Attention(flat, flat, flat): "q_num_heads is missing",
        g.Attention(flat, flat, flat, q_num_heads=3, kv_num_heads=1): "do not make 3 heads",
        g.Attention(q, g.random(1, 2, 2, 4), q): "do not share 2 heads",
        g.Attention(q, q, q, "", q): "both past keys and past values",
        g.Attention(q, q, q, g.random(2, 3)): "must not be longer than its 2 keys",
        g.Attention(q, q, q, g.random(5, 2)): "mask of shape [5, 2] does not broadcast",
        g.Attention(q, q, q, qk_matmul_output_mode=4): "from 0 to 3",
        g.RotaryEmbedding(q, angles, angles, rotary_embedding_dim=3): "cannot rotate 3 of 4",
        g.RotaryEmbedding(q, angles, angles, rotary_embedding_dim=2): "does not fit 1 pairs",
        g.RotaryEmbedding(row, angles, angles): "rank 3 or 4",
        g.LayerNormalization(q, row): "scale of shape [3] does not broadcast",
        g.RMSNormalization(q, g.weight(4), axis=4): "out of range",
        g.GroupNormalization(q, row, row, num_groups=2): "do not make 2 groups",
        g.InstanceNormalization(flat, row, row): "scale must have shape [2]",
        g.InstanceNormalization(row, row, row): "channel axis",
        g.LpNormalization(q, p=3): "1 or 2",
    }
    assert_each_refused(g, tmp_path, cases)


def test_a_huge_splat_is_refused_without_being_walked(tmp_path):
    g = Graph()
    zero = helper.make_tensor("", TensorProto.INT64, [1], [0])
    picked = g.Gather(g.random(3), g.ConstantOfShape(g.ints(2**23, 2**23), value=zero))
    assert "error: node" in refusal(g.model(picked), tmp_path)


@pytest.mark.parametrize(
    ("links", "cause"),
    [
        (["nowhere>y"], 'node "n0" (Relu, opset 19): it reads "nowhere" before'),
        (["y>y"], 'node "n0" (Relu, opset 19): it reads "y" before'),
        (["b>a", "a>b", "b>y"], 'node "n0" (Relu, opset 19): it reads "b" before'),
        (["x0>y", "x0>y"], 'node "n1" (Relu, opset 19): it defines "y" a second time'),
        (["x0>x0", "x0>y"], 'it defines "x0" a second time'),
        (["x0>z"], 'nothing defines output "y"'),
    ],
)
def test_a_graph_that_is_not_wired_in_order_is_refused(tmp_path, links, cause):
    g = Graph()
    g.random(2)
    for i, (source, result) in enumerate(link.split(">") for link in links):
        g.nodes.append(helper.make_node("Relu", [source], [result], f"n{i}"))
    assert cause in refusal(g.model("y"), tmp_path)


def test_a_wrong_signature_is_refused(tmp_path):
    g = Graph()
    y = g.Dropout(g.random(2))
    g.nodes[0].output.append("")
    assert "has no output" in refusal(g.model(), tmp_path)
    assert 'nothing defines output ""' in refusal(g.model(y, ""), tmp_path)
    model = g.model(y)
    model.graph.input.append(model.graph.input[0])
    assert 'input "x0" has no name of its own' in refusal(model, tmp_path)
    model.graph.input[0].type.tensor_type.elem_type = TensorProto.STRING
    assert 'input "x0" has the unsupported element type STRING' in refusal(model, tmp_path)
    model.graph.input[0].type.sequence_type.SetInParent()
    assert 'input "x0" is not a tensor' in refusal(model, tmp_path)


@pytest.mark.parametrize(
    ("opset", "cause"),
    [(13, "newer than the model's opset"), (999, "newer than this compiler"), (-HUGE, "no opset")],
)
def test_an_opset_that_lacks_the_operator_is_refused(tmp_path, opset, cause):
    g = Graph(opset)
    assert cause in refusal(g.model(g.HardSwish(g.random(2))), tmp_path)


@pytest.mark.parametrize("flags", [(), ("--dim", "M=1")])
def test_all_unsupported_nodes_are_listed_at_once(tmp_path, flags):
    """Neither an earlier refusal nor a wrong option for the inputs hides one."""
    g = Graph()
    x = g.input(g.normal(2, 2), declared=["N", 2])
    y = g.Relu(g.StringNormalizer(g.Relu(g.TfIdfVectorizer(x))))
    message = refusal(g.model(g.Relu(y, domain="com.example")), tmp_path, *flags)
    assert re.findall(r'error: node "\w+" \((.+?),', message) == [
        "TfIdfVectorizer",
        "StringNormalizer",
        "com.example.Relu",
    ]
    assert message.count("note: docs/operators.md lists") == 1
    assert ("no symbolic dimension" in message) == bool(flags)


def test_an_unsupported_node_that_no_output_needs_is_ignored(tmp_path):
    g = Graph()
    x = g.random(2, 2)
    g.TfIdfVectorizer(x)
    compile_model(g.model(g.Relu(x)), tmp_path)


def test_the_manual_is_what_the_table_of_operators_gives():
    """If this fails: ./dev exec vkmlc --operators > docs/operators.md"""
    assert command("vkmlc", "--operators").stdout == (ROOT / "docs/operators.md").read_text()
