"""What a release promises to keep, as files under test/compatibility.

./dev exec python test/e2e/support/released.py interface    # after adding a function, field or flag
./dev exec python test/e2e/support/released.py format-N     # once, for a new version of the format
"""

import inspect
import json
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import vkmlc
from harness import Graph, command, compile_model, oracle
from onnx import helper
from vkmlc import backend

ROOT = Path(__file__).parents[3]
HEADERS = ROOT / "runtime/include"
KEPT = ROOT / "test/compatibility"
INTERFACE = KEPT / "interface.txt"


def parse(header, *options):
    dump = "-fsyntax-only", "-Xclang", "-ast-dump=json", "-I", Path(sys.prefix, "include")
    return json.loads(command("clang", *dump, *options, HEADERS / header, check=True).stdout)


def c_interface(header, prefix):
    """Each function's type, each field's place and type, and each enumerator's value."""
    for item in parse(header)["inner"]:
        name, parts = item.get("name", ""), item.get("inner", [])
        if item["kind"] in ("FunctionDecl", "TypedefDecl") and name.startswith(prefix):
            yield f"{name}: {item['type']['qualType']}"
        elif item["kind"] == "RecordDecl" and name.startswith(prefix):
            for place, field in enumerate(each for each in parts if each["kind"] == "FieldDecl"):
                yield f"{name}[{place}] {field['name']}: {field['type']['qualType']}"
        for part in parts if item["kind"] == "EnumDecl" else ():
            if part.get("name", "").startswith(prefix.upper()):
                value = re.search(r'"value": "(-?\d+)"', json.dumps(part))[1]
                yield f"{part['name']} = {value}"


def public_members(scope, prefix):
    is_public = scope.get("tagUsed") != "class"
    for item in scope.get("inner", []):
        name = f"{prefix}::{item.get('name')}"
        if item["kind"] == "AccessSpecDecl":
            is_public = item["access"] == "public"
        elif is_public and not item.get("isImplicit") and "type" in item and "name" in item:
            yield f"{name}: {item['type']['qualType']}"
        elif is_public and item["kind"] == "CXXRecordDecl":
            yield from public_members(item, name)


def cpp_interface():
    only = "-Xclang", "-ast-dump-filter=vkpack::api1", "-include", HEADERS / "vkpack_vulkan.h"
    return public_members(parse("vkpack.hpp", *only), "vkpack")


def flags():
    commands = [f"vkpack {name}" for name in ("run", "bench", "inspect", "devices", "kernels")]
    for name in "vkmlc", "vkmlc verify", *commands:
        text = command(*name.split(), "--help").stdout
        for start in re.findall(r"^ {2,10}((?:-\w, +)?--?[\w-]+)", text, re.MULTILINE):
            yield from (f"{name} {flag.strip()}" for flag in start.split(","))


def python_interface():
    functions = {f"vkmlc.{name}": getattr(vkmlc, name) for name in vkmlc.__all__}
    functions |= {
        f"vkmlc.backend.{name}": getattr(backend, name) for name in ("prepare", "run_model")
    }
    for name, method in inspect.getmembers(vkmlc.InferenceSession, inspect.isfunction):
        if not name.startswith("_"):
            functions[f"vkmlc.InferenceSession.{name}"] = method
    for name, function in functions.items():
        yield name
        if inspect.isfunction(function) or function is vkmlc.InferenceSession:
            for place, each in enumerate(inspect.signature(function).parameters.values()):
                is_placed = each.kind == each.POSITIONAL_OR_KEYWORD
                yield f"{name}({place if is_placed else '*'}) {each.name}"


def interface():
    runtime = c_interface("vkpack_vulkan.h", "vkpack_")
    compiler = c_interface(ROOT / "compiler/include/vkmlc.h", "vkmlc_")
    return list(
        dict.fromkeys([*runtime, *compiler, *cpp_interface(), *flags(), *python_interface()])
    )


def convolution(g):
    x = g.Relu(g.Conv(g.random(1, 3, 8, 8), g.weight(8, 3, 3, 3), g.weight(8)))
    return [g.MatMul(g.Flatten(g.GlobalAveragePool(x)), g.weight(8, 4))]


def attention(g):
    x = g.input(g.normal(5, 8), declared=["length", 8])
    scores = g.Softmax(g.MatMul(g.MatMul(x, g.weight(8, 8)), g.Transpose(x)))
    return [g.LayerNormalization(g.Add(g.MatMul(scores, x), x), g.weight(8))]


def halves(g):
    return [
        g.Tanh(g.MatMul(g.Relu(g.MatMul(g.random(32, 32), g.weight(32, 32))), g.weight(32, 32)))
    ]


def state(g):
    x = g.input(g.normal(3, 2), name="x", declared=["n", 2])
    rows = g.Concat(g.input(g.normal(4, 2), name="past", declared=["m", 2]), x, axis=0)
    return [g.ReduceSum(rows, g.ints(0), keepdims=0), rows]


def counts(g):
    return [g.NonZero(g.Greater(g.random(12), g.scalar(0)))]


def branch(g):
    x = g.input(g.normal(6), declared=["n"])

    def body(kind):
        result = [helper.make_empty_tensor_value_info(kind)]
        return helper.make_graph(
            [helper.make_node(kind, [x, x], [kind], **sides[kind])], kind, [], result
        )

    sides = {"Concat": {"axis": 0}, "Mul": {}}
    return [g.If(g.input(True), then_branch=body("Concat"), else_branch=body("Mul"))]


def image(g):
    return [g.ReduceMean(g.input(g.rng.integers(0, 256, (1, 3, 4, 6)) / 255, "f4"), g.ints(2))]


def prepared(g):
    filters = g.DequantizeLinear(g.const(g.rng.integers(-99, 99, (70, 60)), "i1"), g.scalar(0.01))
    return [g.MatMul(g.Relu(g.MatMul(g.random(2, 70), filters)), g.weight(60, 20))]


def lookup(g):
    return [g.Gather(g.weight(6, 3), g.input([5, 0], "i8"))]


FLAGS = {
    convolution: [],
    attention: [],
    halves: ["--precision=fp16"],
    state: ["--state=past=Concat_0_0", "--target=portable"],
    counts: ["--target=portable"],
    branch: ["--target=portable"],
    image: ["--image=x0", "--target=portable"],
    prepared: ["--target=cpu:weight-block=16,desktop:weight-block=4,portable"],
    lookup: [],
}


def store_packs(folder):
    """The answers are ONNX Runtime's."""
    folder.mkdir()
    for build, options in FLAGS.items():
        g, file = Graph(), folder / f"{build.__name__}.vkpack"
        model = g.model(*build(g))
        with tempfile.TemporaryDirectory() as scratch:
            file.write_bytes(compile_model(model, Path(scratch), *options).read_bytes())
        inputs = list(g.feeds.values())
        if build is image:
            pixels = np.rint(inputs[0][0].transpose(1, 2, 0) * 255).astype("u1")
            inputs = [np.pad(pixels, [(0, 0), (0, 0), (0, 1)])]
        arrays = {f"input{n}": value for n, value in enumerate(inputs)}
        arrays |= {f"output{n}": value for n, value in enumerate(oracle(model, g.feeds))}
        if build is lookup:
            arrays |= {"bad": np.int64([0, 6]), "failure": 'node "Gather_0"'}
        np.savez(file.with_suffix(".npz"), **arrays)
    g = Graph()
    onnx.save(g.model(*convolution(g)), folder / "tuned.onnx")
    command("vkmlc", "tuned.onnx", "--tune", "--tune-budget=5", cwd=folder, check=True)
    (folder / "tuned.vkpack").unlink()


if __name__ == "__main__":
    if sys.argv[1] == "interface":
        kept = INTERFACE.read_text().splitlines() if INTERFACE.exists() else []
        INTERFACE.write_text("".join(f"{line}\n" for line in dict.fromkeys(kept + interface())))
    else:
        store_packs(KEPT / sys.argv[1])
