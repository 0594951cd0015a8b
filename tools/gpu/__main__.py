"""Check and time vkmlc on this machine's GPU: ONNX's suite, the traps and the benchmark.

It installs nothing, uses the packages that this Python has, and names all that it skips. Exits
with 1 after a wrong answer or a crash, or if nothing could be run.
"""

import argparse
import os
import platform
import re
import shlex
import sys
from pathlib import Path

from tools.bench.engine import EngineError, call
from tools.bench.options import PRECISIONS, count, expand, some_of

try:
    import onnx

    from tools.gpu import judge, suites, variants
    from tools.gpu.parts import Run, select
except ImportError as missing:
    sys.exit(f"gpu-check: error: {sys.executable} needs numpy and onnx: {missing}")

PARTS = ("suite", "traps", "benchmark", "decoder")


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as problem:
        raise argparse.ArgumentTypeError(str(problem)) from None


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="gpu-check", description=__doc__)
    add = parser.add_argument
    add("out", type=Path, metavar="FOLDER", help="for the results")
    add("--parts", type=some_of(PARTS), default=PARTS, metavar="A,B",
        help=f"any of {', '.join(PARTS)} (default all)")  # fmt: skip
    add("--precisions", type=some_of(PRECISIONS), default=PRECISIONS, metavar="A,B",
        help="fp32, fp16, or by default both")  # fmt: skip
    add("--cases", type=pattern, default="", metavar="REGEX",
        help="only the suite's cases and the traps whose names match")  # fmt: skip
    add("--models", default="", metavar="A,B", help="only these models or groups of the benchmark")
    add("--zoo", type=Path, metavar="FOLDER",
        help="of the models; missing ones are exported (default in the cache)")  # fmt: skip
    add("--decoder", type=Path, metavar="FOLDER",
        help="an int4 export by ONNX Runtime GenAI's builder, timed beside llama.cpp")  # fmt: skip
    add("--bench-flags", type=shlex.split, default=[], metavar="FLAGS",
        help="for the benchmark, as in --bench-flags='--rounds 2 --peers pytorch'")  # fmt: skip
    add("--device", metavar="N|NAME", help="as for vkpack")
    add("--jobs", type=count, default=min(len(os.sched_getaffinity(0)), 8), help="cases at a time")
    return parser.parse_args()


def run_precision(run: Run, precision: str, models: list[str], args: argparse.Namespace) -> bool:
    """Returns whether anything ran."""
    run.say(f"## {precision}")
    found = variants.probe(precision)
    skipped = (f"- skipped: variant {name}: {reason}" for name, reason in found.unfit.items())
    run.say(f"- Variants: {', '.join(found.fit) or 'none'}", *skipped)
    results: set[str] = set()
    for part, title, make, faults in (
        ("traps", "Traps", suites.trap_suite, (*judge.FAULTS, judge.REFUSED)),
        # A newer suite has operators that vkmlc does not know, so its refusals are only listed.
        ("suite", f"ONNX {onnx.__version__}'s suite", suites.onnx_suite, judge.FAULTS),
    ):
        if part in args.parts and (chosen := select(make(), args.cases)):
            seen = run.check(title, chosen, precision, found, args.jobs)
            run.has_faults |= not seen.isdisjoint(faults)
            results |= seen
    if models:
        run.benchmark(precision, found, [f"--zoo={args.zoo}", *models, *args.bench_flags])
    if times_decoder := "decoder" in args.parts:
        run.decoder(precision, found, args.decoder)
    return bool(models or (times_decoder and args.decoder) or results - {judge.SKIPPED})


def run_all(run: Run, args: argparse.Namespace) -> None:
    devices = [f"    {line}" for line in call("vkpack", "devices").splitlines()]
    tools = f"{call('vkmlc', '--version').strip()}, Python {platform.python_version()}"
    run.say(f"# {tools}", "", *devices, "", f"Device: {os.environ.get('VKPACK_DEVICE', 0)}")
    names = expand(args.models.split(",") if args.models else [])
    models = run.export(args.zoo, names) if "benchmark" in args.parts else []
    ran = False
    for precision in args.precisions:
        try:
            ran |= run_precision(run, precision, models, args)
        except EngineError as problem:
            run.say(f"- failed: {problem}")
            run.has_faults = True
    if not ran:
        raise EngineError("no case and no model was run")


def main() -> int:
    args = parse_arguments()
    if args.device:
        os.environ["VKPACK_DEVICE"] = args.device
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    os.environ.setdefault("VKMLC_CACHE_DIR", str(caches / "vkmlc"))
    args.zoo = (args.zoo or caches / "vkmlc-zoo" / "models").resolve()
    try:
        args.out.mkdir(parents=True, exist_ok=True)
        run = Run(args.out.resolve())
        run_all(run, args)
    except (EngineError, OSError) as problem:
        print(f"gpu-check: error: {problem}", file=sys.stderr)
        return 1
    run.say("**There were faults.**" if run.has_faults else "There was no fault.")
    return int(run.has_faults)


if __name__ == "__main__":
    sys.exit(main())
