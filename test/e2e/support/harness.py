"""Builds small ONNX graphs, and checks the compiler and vkpack on them."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import vkmlc
from onnx import helper, numpy_helper

BUILD = Path(os.environ["VKMLC_BUILD_DIR"])
ONE_RUN = ("--runs", 1, "--warm-up", 0)
LAYER = "VK_LAYER_KHRONOS_validation"
VALIDATION = {
    "VK_INSTANCE_LAYERS": LAYER,
    "VK_LAYER_VALIDATE_SYNC": "1",
    "VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC": "1",
    "VK_LOADER_DEBUG": "layer",
}


def unkind(modes):
    """The environment that puts any driver under the unkind layer, in just these modes."""
    layers = BUILD / "test/runtime/unkind/layers"
    return {
        "VK_ADD_LAYER_PATH": f"{os.environ['VK_ADD_LAYER_PATH']}:{layers}",
        "VK_LOADER_LAYERS_ENABLE": "VK_LAYER_VKMLC_unkind",
        "VKMLC_UNKIND": modes,
    }


class Graph:
    """A graph under construction. `g.Conv(x, w, pads=...)` adds a node and names its output."""

    def __init__(self, opset=19, seed=0):
        self.opset, self.rng = opset, np.random.default_rng(seed)
        self.feeds, self.constants, self.nodes, self.declared = {}, {}, [], {}

    def normal(self, *shape, scale=1.0):
        return np.asarray(self.rng.normal(0, scale, shape), np.float32)

    def input(self, value, dtype=None, name=None, declared=None):
        """`declared` is the shape in the file, if it is not the value's: names, or None."""
        name = name or f"x{len(self.feeds)}"
        self.feeds[name] = np.asarray(value, dtype)
        self.declared[name] = self.feeds[name].shape if declared is None else declared
        return name

    def const(self, value, dtype=None):
        name = f"c{len(self.constants)}"
        self.constants[name] = np.asarray(value, dtype)
        return name

    def random(self, *shape):
        return self.input(self.normal(*shape))

    def weight(self, *shape, scale=0.3):
        return self.const(self.normal(*shape, scale=scale))

    def ints(self, *values):
        return self.const(values, np.int64)

    def floats(self, *values):
        return self.const(values, np.float32)

    def scalar(self, value):
        return self.const(value, np.float32)

    def __getattr__(self, kind):
        if not kind[0].isupper():
            raise AttributeError(kind)

        def add(*inputs, outputs=None, **attributes):
            name = f"{kind}_{len(self.nodes)}"
            results = [f"{name}_{i}" for i in range(outputs or 1)]
            self.nodes.append(helper.make_node(kind, inputs, results, name, **attributes))
            return results if outputs else results[0]

        return add

    def model(self, *outputs):
        inputs = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(value.dtype), self.declared[name]
            )
            for name, value in self.feeds.items()
        ]
        graph = helper.make_graph(
            self.nodes,
            "test",
            inputs,
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            [numpy_helper.from_array(value, name) for name, value in self.constants.items()],
        )
        opsets = [helper.make_opsetid("", self.opset)]
        domains = sorted({node.domain for node in self.nodes} - {""})
        opsets += [helper.make_opsetid(domain, 1) for domain in domains]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def command(*arguments, env=None, timeout=300, **options):
    return subprocess.run(
        [str(argument) for argument in arguments],
        capture_output=True,
        text=True,
        errors="replace",
        env={**os.environ, **(env or {})},
        timeout=timeout,
        **options,
    )


def succeed(*arguments, validate=True, env=None, **options):
    """Runs a program that uses Vulkan, and returns its output."""
    done = command(*arguments, env={**(VALIDATION if validate else {}), **(env or {})}, **options)
    log = done.stdout + done.stderr
    assert done.returncode == 0, log[-2000:]
    # The loader skips a layer that it cannot open, and the run then looks clean.
    assert not validate or f'Insert instance layer "{LAYER}"' in log
    assert "Validation Error" not in log, log[log.find("Validation Error") :][:2000]
    return done.stdout


def oracle(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def compile_model(model, folder, *flags):
    """`model` is a ModelProto or a path. Returns the pack's path."""
    if isinstance(model, onnx.ModelProto):
        onnx.save(model, folder / "model.onnx")
        model = folder / "model.onnx"
    # In this process, since the command would set up glslang anew, which takes most of its time.
    return vkmlc.compile(model, folder / "model.vkpack", flags=[*map(str, flags)])


def refusal(model, folder, *flags):
    """What vkmlc says of a model that it must refuse."""
    onnx.save(model, folder / "model.onnx")
    done = command("vkmlc", folder / "model.onnx", "-o", folder / "refused.vkpack", *flags)
    assert done.returncode == 1 and "error:" in done.stderr, (done.returncode, done.stderr)
    assert not (folder / "refused.vkpack").exists()
    return done.stderr


def read_tensors(data_set, kind):
    """The inputs or the outputs of a case in the layout of ONNX's tests."""
    count = len(list(data_set.glob(f"{kind}_*.pb")))
    tensors = (onnx.load_tensor(data_set / f"{kind}_{i}.pb") for i in range(count))
    return [numpy_helper.to_array(tensor) for tensor in tensors]


def inspect(pack):
    return json.loads(command("vkpack", "inspect", pack, "--json").stdout)


def input_arguments(pack, inputs):
    arguments = []
    for i, value in enumerate(inputs):
        np.save(pack.with_name(f"in{i}.npy"), value)
        arguments += ["--input", pack.with_name(f"in{i}.npy")]
    return arguments


def failed_run(pack, *inputs, flags=()):
    """What vkpack says of inputs that it must refuse."""
    done = command("vkpack", "run", pack, *input_arguments(pack, inputs), *flags)
    assert done.returncode == 1 and "error:" in done.stderr, (done.returncode, done.stderr)
    return done.stderr


def run_pack(pack, inputs, output_count, *flags, **options):
    arguments = input_arguments(pack, inputs)
    outputs = [pack.with_name(f"out{i}.npy") for i in range(output_count)]
    for output in outputs:
        output.unlink(missing_ok=True)
        arguments += ["--output", output]
    succeed("vkpack", "run", pack, *arguments, *flags, **options)
    return [np.load(output) for output in outputs]


def runnable_variants(pack):
    """A GPU's subgroups are too wide for `cpu`, and not every device has matrices."""
    names = (variant["target"] for variant in inspect(pack)["variants"])
    tried = {name: command("vkpack", "bench", pack, *ONE_RUN, "--variant", name) for name in names}
    for done in tried.values():
        assert done.returncode == 0 or "cannot run the pack" in done.stderr, done.stderr
    return [name for name, done in tried.items() if done.returncode == 0]


def assert_close(got, want, what, rtol=1e-4, atol=1e-5):
    assert (got.dtype, got.shape) == (want.dtype, want.shape), what
    if want.dtype.kind == "f":
        np.testing.assert_allclose(got, want, rtol, atol, err_msg=what)
    else:
        np.testing.assert_array_equal(got, want, err_msg=what)
