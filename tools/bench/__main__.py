"""Time the zoo's models with vkmlc and ncnn on one Vulkan device, and ONNX Runtime on the CPU.

With --sizes, measure what symbolic sizes cost instead. Prints Markdown. Exits with 1 if vkmlc fails
on a model or gives a wrong answer.
"""

import argparse
import json
import os
import platform
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from tools.bench import onnxruntime_engine, sizes, sizes_report, vkmlc_engine
from tools.bench.case import Case, load_case
from tools.bench.engine import ROOT, Contender, EngineError, Timing, call
from tools.bench.ncnn_engine import Ncnn
from tools.bench.report import NCNN, OURS, YARDSTICK, Report, estimate_ncnn, markdown
from tools.bench.rounds import Outcome, race

GROUPS = {
    "convolutional": ["resnet18", "resnet50", "mobilenet_v2", "efficientnet_b0"],
    "transformers": ["vit_tiny", "minilm", "whisper_tiny_encoder"],
}


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", metavar="MODEL",
        help="any of the zoo's, or a group: convolutional (default) or transformers")  # fmt: skip
    add("--sizes", action="store_true", help="measure symbolic sizes, on models of its own choice")
    add("--rounds", type=count, default=5, help="turns for each engine (default 5)")
    add("--runs", type=count, default=10, help="timed calls in each turn (default 10)")
    add("--device", metavar="N|NAME", help="as for vkpack; ncnn follows")
    add("--flags", default="", help="for vkmlc, as in --flags='--target portable'")
    add("--l2", type=float, help="the relative L2 error allowed to vkmlc (default the zoo's)")
    add("--json", type=Path, metavar="FILE", help="also write the results there")
    args = parser.parse_args()
    if args.sizes and args.models:
        parser.error("--sizes takes no models")
    names = sizes.MODELS if args.sizes else args.models or ["convolutional"]
    args.models = [model for name in names for model in GROUPS.get(name, [name])]
    return args


def describe_machine() -> dict[str, str]:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cpu = named[1] if named else platform.machine()
    return {"CPU": f"{cpu}, {len(os.sched_getaffinity(0))} cores"}


def our_version() -> str:
    try:
        return call("git", "describe", "--always", "--dirty").strip()
    except EngineError:
        return "unknown"


def run_case(
    name: str, case: Case, args: argparse.Namespace, facts: dict[str, str]
) -> dict[str, Outcome]:
    engines: dict[str, list[Contender]] = {}
    outcomes: dict[str, Outcome] = {}

    def enter(engine: str, prepare: Callable[[Case], list[Contender]]) -> None:
        try:
            engines[engine] = prepare(case)
        except EngineError as problem:
            outcomes[engine] = str(problem)

    def prepare_ours(case: Case) -> list[Contender]:
        contenders = vkmlc_engine.prepare(case, shlex.split(args.flags), args.l2)
        facts["Vulkan device"] = contenders[0](1).device
        return contenders

    enter(OURS, prepare_ours)
    enter(YARDSTICK, onnxruntime_engine.prepare)
    try:
        ncnn = Ncnn(facts.get("Vulkan device"))
    except EngineError as problem:
        facts[NCNN] = f"cannot be run: {problem}"
    else:
        facts[NCNN] = f"{ncnn.version}, on {ncnn.device}"
        enter(NCNN, ncnn.prepare)
    outcomes |= race(engines, args.rounds, args.runs)
    outcomes.setdefault(NCNN, estimate_ncnn(name, outcomes))
    return outcomes


def compare_engines(zoo: Path, args: argparse.Namespace, facts: dict[str, str]) -> int:
    report = Report(facts)
    for name in args.models:
        print(name, file=sys.stderr)
        with tempfile.TemporaryDirectory() as work:
            report.models[name] = run_case(name, load_case(zoo / name, Path(work)), args, facts)
    print(markdown(report))
    write_json(report, args.json)
    return int(not all(isinstance(outcomes[OURS], Timing) for outcomes in report.models.values()))


def compare_sizes(zoo: Path, args: argparse.Namespace, facts: dict[str, str]) -> int:
    with tempfile.TemporaryDirectory() as work:
        study = sizes.Study(zoo, Path(work), shlex.split(args.flags), args.l2)
        try:
            report = study.run(args.rounds, args.runs, facts)
        except EngineError as problem:
            print(f"bench: error: {problem}", file=sys.stderr)
            return 1
    print(sizes_report.markdown(report))
    write_json(report, args.json)
    return 0


def write_json(report: Report | sizes_report.SizesReport, file: Path | None) -> None:
    if file:
        file.write_text(json.dumps(asdict(report), indent=2) + "\n")


def main() -> int:
    args = parse_arguments()
    if args.device:
        os.environ["VKPACK_DEVICE"] = args.device
    zoo = subprocess.run(
        [ROOT / "dev", "zoo", *args.models], stdout=subprocess.PIPE, text=True, check=False
    )
    if zoo.returncode != 0:
        return zoo.returncode
    facts = describe_machine() | {
        "Times": f"the fastest whole call in {args.rounds} rounds of {args.runs}",
        OURS: f"{our_version()} {args.flags}".strip(),
        YARDSTICK: f"{onnxruntime_engine.VERSION}, on the CPU",
    }
    compare = compare_sizes if args.sizes else compare_engines
    return compare(Path(zoo.stdout.splitlines()[-1]), args, facts)


if __name__ == "__main__":
    sys.exit(main())
