"""Compare random graphs on every target with ONNX Runtime, and shrink those that differ.

    ./dev exec python test/e2e/support/differential.py FIRST_SEED COUNT FOLDER [--in-turn]

ONNX's reference evaluator settles a disagreement. A graph on which vkmlc differs from both is saved
in FOLDER, as small as it could be made, with its inputs.
"""

import argparse
import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from exact_graphs import ExactGraph
from harness import command, input_arguments, inspect, oracle
from onnx import helper
from random_graphs import RandomGraph
from reference import evaluate

TARGETS = "cpu,portable,desktop,nvidia,amd,intel,apple,adreno,mali"
# What docs/operator-rules.md says is refused, though ONNX allows it.
LIMITS = re.compile(
    "it needs a fixed size where it has"
    r"|must be 1 or equal max\(.* = 0 |axis \d+ must be 0\n"  # a 1 that would stretch to 0
)


@dataclass
class Case:
    model: onnx.ModelProto
    feeds: dict
    flags: tuple = ()


def make_case(seed):
    is_exact, is_symbolic = seed % 2 == 1, seed // 2 % 2 == 1
    graph = (ExactGraph if is_exact else RandomGraph)(seed)
    outputs = graph.build(node_count=graph.between(3, 10))
    if is_symbolic:
        graph.make_symbolic()
    flags = ("--precision=fp16",) if is_exact and seed // 4 % 4 == 0 else ()
    return Case(graph.g.model(*outputs), graph.g.feeds, flags)


def reference(model, feeds):
    with np.errstate(all="ignore"):
        return evaluate(model, feeds)


def isolated_oracle(model, feeds):
    """ONNX Runtime divides by zero on some empty tensors, which ends its process."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(oracle, model, feeds).result()


def answers(case):
    for engine in isolated_oracle, reference:
        with suppress(Exception):  # neither has every operator for every type
            yield engine(case.model, case.feeds)


def is_close(got, want):
    if got.shape != want.shape or got.dtype.kind != "f":
        return np.array_equal(got, want)
    return np.allclose(got, want, 1e-3, 2e-5 * np.abs(want, dtype="f8").max(initial=1))


def agree(outputs, expected):
    return all(map(is_close, outputs, expected))


def unsorted(model):
    """A third of the models have their nodes in any order, as some converters leave them."""
    result, nodes = onnx.ModelProto(), list(model.graph.node)
    result.CopyFrom(model)
    if len(nodes) % 3 == 0:
        np.random.default_rng(len(nodes)).shuffle(nodes)
        result.graph.ClearField("node")
        result.graph.node.extend(nodes)
    return result


def judge(case, targets=TARGETS):
    """A verdict's kind, and the details of a fault."""
    with tempfile.TemporaryDirectory() as folder:
        pack = Path(folder, "m.vkpack")
        onnx.save(unsorted(case.model), pack.with_suffix(".onnx"))
        done = command("vkmlc", "m.onnx", f"--target={targets}", *case.flags, cwd=folder)
        if done.returncode != 0:
            is_limit = done.returncode == 1 and LIMITS.search(done.stderr)
            return ("refused", "") if is_limit else ("fault", f"{targets}: {done.stderr}")
        files = [pack.with_name(f"out{n}.npy") for n in range(len(case.model.graph.output))]
        arguments = [*input_arguments(pack, case.feeds.values()), *(f"-o{file}" for file in files)]
        first, verdict = next(answers(case), None), "cannot run here"
        if first is None:
            return "has no answer", ""
        for variant in (each["target"] for each in inspect(pack)["variants"]):
            done = command("vkpack", "run", pack, "--variant", variant, *arguments)
            if "cannot run the pack" in done.stderr:
                continue
            if done.returncode != 0:
                is_limit = done.returncode == 1 and LIMITS.search(done.stderr)
                return ("refused", "") if is_limit else ("fault", f"{variant}: {done.stderr}")
            if agree(outputs := [np.load(file) for file in files], first):
                verdict = "agrees" if verdict == "cannot run here" else verdict
                continue
            if not any(agree(outputs, expected) for expected in answers(case)):
                return "fault", f"{variant}: a wrong answer"
            verdict = "agrees with ONNX's evaluator alone"
    return verdict, ""


def cut(case, outputs, values):
    """The part of the graph that gives `outputs` if the tensors in `values` are inputs."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    graph, needed, nodes = model.graph, set(outputs), []
    for node in reversed(graph.node):
        if needed & set(node.output) and not values.keys() & set(node.output):
            nodes.insert(0, node)
            needed |= set(node.input)
    inputs = [*graph.input] + [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in values.items()
    ]
    graph.CopyFrom(
        helper.make_graph(
            nodes,
            graph.name,
            [each for each in inputs if each.name in needed],
            list(map(helper.make_empty_tensor_value_info, outputs)),
            [each for each in graph.initializer if each.name in needed],
        )
    )
    feeds = {each.name: (case.feeds | values)[each.name] for each in graph.input}
    return replace(case, model=model, feeds=feeds)


def smaller_cases(case):
    outputs = [each.name for each in case.model.graph.output]
    tensors = [name for node in case.model.graph.node for name in node.output]
    for name in tensors:
        if [name] != outputs:
            yield cut(case, [name], {})
    for name in outputs if len(outputs) > 2 else ():
        yield cut(case, [other for other in outputs if other != name], {})
    for node in reversed(case.model.graph.node):
        is_inner = set(outputs).isdisjoint(node.output)
        if is_inner and (values := next(answers(cut(case, node.output, {})), None)):
            yield cut(case, outputs, dict(zip(node.output, values, strict=True)))


def weight(case):
    return len(case.model.graph.node), len(case.model.graph.output)


def shrink(case, fails):
    while True:
        candidates = (each for each in smaller_cases(case) if weight(each) < weight(case))
        if not (smaller := next(filter(fails, candidates), None)):
            return case
        case = smaller


def runnable_targets():
    return [
        each for each in TARGETS.split(",") if judge(make_case(0), each)[0] != "cannot run here"
    ]


def try_seed(seed, folder, turns):
    case = make_case(seed)
    # Sixteen seeds in a row have every kind of case.
    targets = turns[seed // 16 % len(turns)]
    verdict, details = judge(case, targets)
    if verdict == "fault":
        target = details.split(":")[0].removesuffix("-coopmat")
        case = shrink(case, lambda smaller: judge(smaller, target)[0] == "fault")
        onnx.save(case.model, folder / f"{seed}.onnx")
        np.savez(folder / f"{seed}.npz", **case.feeds)
        kinds = " ".join(node.op_type for node in case.model.graph.node)
        print(f"seed {seed} ({kinds})", *case.flags, details.strip(), flush=True)
    return verdict


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    for name, kind in ("first", int), ("count", int), ("folder", Path):
        parser.add_argument(name, type=kind)
    parser.add_argument("--in-turn", action="store_true", help="give each graph only one target")
    args = parser.parse_args()
    turns = runnable_targets() if args.in_turn else [TARGETS]
    print("targets:", *turns, flush=True)
    args.folder.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor() as pool:
        seeds = range(args.first, args.first + args.count)
        verdicts = Counter()
        for verdict in pool.map(partial(try_seed, folder=args.folder, turns=turns), seeds):
            verdicts[verdict] += 1
            if verdicts.total() % 100 == 0 or verdicts.total() == args.count:
                counts = ", ".join(f"{kind}: {count}" for kind, count in verdicts.most_common())
                print(f"after {verdicts.total()}, {counts}", flush=True)
    return int("fault" in verdicts)


if __name__ == "__main__":
    sys.exit(main())
