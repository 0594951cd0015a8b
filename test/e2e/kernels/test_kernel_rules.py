"""Rules for kernels that no driver here enforces, checked on the SPIR-V of every skeleton."""

import re

import numpy as np
import onnx
import pytest
from harness import Graph, assert_close, command, compile_model, oracle, run_pack, unkind
from onnx import TensorProto
from spirv import Module
from test_numerics import BOUNDS

TARGETS = "cpu", "desktop", "portable"
# Those of GLSL.std.450 that are too loose, leave a tie or a sign open, or are faulty on Mali.
UNTRUSTED = r"Round|A?([Ss]in|[Cc]os|[Tt]an)h?|Atan2|Pow|(Unp|P)ack[SU]norm4x8"


def layers():
    """Every skeleton, with a ragged edge on each axis."""
    g = Graph(opset=23)
    x = g.Relu(g.Conv(g.random(1, 5, 23, 19), g.weight(33, 5, 3, 3), pads=[1] * 4))
    depthwise = g.Conv(x, g.weight(33, 1, 3, 3), group=33, pads=[1] * 4)
    rows = g.input(g.normal(3, 1003), declared=["rows", 1003])
    heads = (g.random(1, 2, length, 24) for length in (45, 77, 77))
    kept = g.NonMaxSuppression(g.random(1, 30, 4), g.random(1, 2, 30), g.ints(5), g.floats(0.3))
    return g, [
        g.MaxPool(depthwise, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
        g.MatMul(g.random(70, 41), g.weight(41, 35)),
        g.Attention(*heads),
        g.Softmax(rows),
        g.ReduceMax(rows, g.ints(1)),
        g.TopK(g.random(37), g.ints(5), outputs=2)[0],
        g.ScatterElements(g.random(9), g.input([7, 1, 7]), g.random(3), reduction="add"),
        g.Softmax(g.Cast(kept, to=TensorProto.FLOAT), axis=0),
    ]


def functions():
    g = Graph()
    x, y, n = g.random(7), g.random(7), g.input([7, -3], np.int32)
    quantised = g.QuantizeLinear(x, g.scalar(0.3), g.const(0, np.int8))
    product = g.MatMulInteger(*(g.input(np.ones((40, 40)), np.int8) for _ in range(2)))
    outputs = [getattr(g, kind)(x) for kind in (*BOUNDS, "Round")]
    outputs += [g.Pow(x, y), g.Mod(x, y, fmod=1), g.Mod(n, g.Neg(n)), g.Clip(x, g.scalar(0))]
    return g, [*outputs, quantised, product, g.Cast(x, to=TensorProto.INT32)]


def pixels():
    g = Graph()
    return g, [g.Sigmoid(g.random(1, 3, 9, 9))]


def emit(folder, build, stage, target, *flags):
    g, outputs = build()
    onnx.save(g.model(*outputs), folder / "model.onnx")
    done = command("vkmlc", folder / "model.onnx", "--emit", stage, "--target", target, *flags)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    """Pairs of a variant's name and a kernel."""
    folder, targets = tmp_path_factory.mktemp("kernels"), ",".join(TARGETS)
    assembly = "".join(
        emit(folder, build, "spirv", targets, *flags)
        for build, *flags in (
            (layers, "--precision=fp16"),
            (functions,),
            (pixels, "--image=x0", "--image=Sigmoid_0_0"),
        )
    )
    parts = re.split(r"^; ((?:cpu|desktop|portable)\S*)", assembly, flags=re.M)[1:]
    return [(name.rstrip(":"), Module(text)) for name, text in zip(*[iter(parts)] * 2, strict=True)]


def find(kernels, pattern):
    """Each such instruction, with its variant and kernel. There must be some."""
    found = [(name, kernel, each) for name, kernel in kernels for each in kernel.all(pattern)]
    assert found, pattern
    return found


def test_maths_that_drivers_get_wrong_is_never_asked_of_them(kernels):
    used = {each.operands[2] for _, _, each in find(kernels, "OpExtInst")}
    assert "RoundEven" in used and not [name for name in used if re.fullmatch(UNTRUSTED, name)]
    assert not any(kernel.all("OpFMod|OpFRem") for _, kernel in kernels)


def test_extremes_of_floats_are_taken_one_at_a_time(kernels):
    calls = find(kernels, "OpExtInst")
    kinds = {
        kernel.type_of(each.result).op
        for _, kernel, each in calls
        if re.fullmatch("[FN](Min|Max|Clamp)", each.operands[2])
    }
    assert kinds == {"OpTypeFloat"}


def test_fp16_is_only_in_variants_for_it_and_no_subgroup_shares_one(kernels):
    floats = find(kernels, "OpTypeFloat")
    users = {name for name, _, each in floats if each.operands[0] == "16"}
    assert users == {"desktop", "desktop-coopmat"}
    for _, kernel, each in find(kernels, r"OpGroupNonUniform(F|Shuffle|Broadcast)\w*"):
        assert kernel.type_of(each.result).operands[0] == "32"


def test_barriers_and_matrices_are_reached_by_whole_workgroups(kernels):
    together = "OpControlBarrier|OpCooperativeMatrix.*"
    find(kernels, together)
    for _, kernel in kernels:
        if blocks := {each.block for each in kernel.all(together)}:
            assert blocks.isdisjoint(kernel.divergent_blocks())


@pytest.mark.parametrize(
    ("body", "diverges"),
    [
        ("if (own > 3) return; barrier();", True),
        ("int n = 1; if (own > 3) n = 2; for (; n > 0; --n) barrier();", True),
        ("if (gl_WorkGroupID.x > 3) return; if (own > 3) tile = 1; barrier();", False),
    ],
)
def test_a_barrier_that_some_invocations_skip_is_noticed(body, diverges):
    head = "#version 450\nshared int tile; void main() { uint own = gl_LocalInvocationIndex;"
    source = head + body + "}"
    kernel = Module(command("glslc", "-S", "-fshader-stage=comp", "-o-", "-", input=source).stdout)
    [barrier] = kernel.all("OpControlBarrier")
    assert (barrier.block in kernel.divergent_blocks()) == diverges


def test_no_workgroup_waits_for_another_and_no_sum_is_atomic(kernels):
    for _, kernel, atomic in find(kernels, "OpAtomic.*"):
        assert not re.fullmatch(r"OpAtomic(F\w+|Load)", atomic.op)
        assert not any(atomic.result in each.operands for each in kernel.instructions)
    notes = {each.operands[-1] for _, _, each in find(kernels, "Op(Member)?Decorate")}
    assert notes.isdisjoint({"Coherent", "Volatile"})


def test_only_variants_that_fix_the_size_of_subgroups_depend_on_it(kernels):
    for name, kernel in kernels:
        used = {*kernel.built_ins().values()}
        assert "SubgroupSize" not in used
        assert name == "cpu" or "SubgroupLocalInvocationId" not in used
        assert name != "portable" or not kernel.all("OpGroupNonUniform.*")


def test_shuffles_name_a_constant_lane_that_exists(kernels):
    for name, kernel, shuffle in find(kernels, r"OpGroupNonUniform(Shuffle|Broadcast)\w*"):
        assert name == "cpu" and kernel.values_of(shuffle.operands[-1]) <= {*range(8)}


def test_matrices_are_aligned_in_shared_memory_and_never_taken_apart(kernels):
    for _, kernel, each in find(kernels, "OpCooperativeMatrix(Load|Store)KHR"):
        pointer = each.operands[1 if each.result else 0]
        space, element = kernel.type_of(pointer).operands
        scalar, count = kernel.definitions[element].operands
        assert (space, count, kernel.definitions[scalar].operands[0]) == ("Workgroup", "4", "32")
    assert not any(kernel.all("OpCooperativeMatrixLengthKHR") for _, kernel in kernels)


def test_shared_memory_has_no_initial_value(kernels):
    variables = (each.operands for _, _, each in find(kernels, "OpVariable"))
    assert {len(operands) for operands in variables if operands[1] == "Workgroup"} == {2}


def test_resources_are_in_one_set_and_of_kinds_that_every_device_has(kernels):
    notes = [each.operands for _, _, each in find(kernels, "OpDecorate")]
    assert {note[2] for note in notes if note[1] == "DescriptorSet"} == {"0"}
    images = {(each.operands[1], each.operands[6]) for _, _, each in find(kernels, "OpTypeImage")}
    # The status of a run is one word, in a format whose atomics every device has.
    assert images - {("Buffer", "R32ui")} == {("2D", "Unknown"), ("2D", "Rgba8")}
    assert not any(kernel.all("OpTypeSampler|OpImageSample.*") for _, kernel in kernels)


@pytest.mark.parametrize("target", ["adreno", "portable"])
def test_phones_get_no_large_tile(tmp_path, target):
    def product():
        g = Graph()
        return g, [g.MatMul(g.random(4096, 64), g.random(64, 4096))]

    tile = re.search(r"// shared tile=(\d+)x(\d+)", emit(tmp_path, product, "glsl", target))
    assert int(tile[1]) * int(tile[2]) <= 64 * 64


@pytest.mark.parametrize("target", ["desktop", "portable"])
def test_no_access_leaves_its_binding(tmp_path, target):
    g, outputs = layers()
    model = g.model(*outputs)
    pack = compile_model(model, tmp_path, "--target", target)
    got = run_pack(pack, g.feeds.values(), len(outputs), env=unkind("bounds"))
    for name, value, want in zip(outputs, got, oracle(model, g.feeds), strict=True):
        assert_close(value, want, name)
