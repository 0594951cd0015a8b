"""Compare the SPIR-V of this build's kernels with a base's, and exit with 1 if any differs."""

import argparse
import difflib
import itertools
import os
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tools.dev.listings import Compiler, Listing, Model, build_revision
from tools.dev.models import find_models, name_of
from tools.gpu.judge import write_example
from tools.gpu.suites import OutOfScopeError, onnx_suite

TARGETS = "cpu,nvidia,amd,intel,apple,adreno,mali,desktop,portable"
PRECISIONS = ("fp32", "fp16")
SAME, CHANGED, ADDED, GONE = VERDICTS = "same", "changed", "added", "gone"
COLUMNS = (*VERDICTS, "before", "after")


@dataclass(frozen=True)
class Pair:
    """A kernel's name on each side, or nothing where that side lacks it."""

    verdict: str
    before: str = ""
    after: str = ""


def pair_kernels(before: dict[str, str], after: dict[str, str]) -> list[Pair]:
    """A kernel's number shifts when an earlier one comes or goes, so names alone do not pair."""
    old, new, pairs = dict(before), dict(after), []

    def pair_by(verdict: str, key: Callable[[str, str], Hashable]) -> None:
        waiting: dict[Hashable, list[str]] = {}
        for name, code in old.items():
            waiting.setdefault(key(name, code), []).append(name)
        for name, code in list(new.items()):
            if partners := waiting.get(key(name, code)):
                pairs.append(Pair(verdict, partners.pop(0), name))
                del old[pairs[-1].before], new[name]

    pair_by(SAME, lambda name, code: (name.rpartition(" ")[0], code))
    pair_by(CHANGED, lambda name, _: name.rpartition("_")[0])
    return [*pairs, *(Pair(GONE, before=n) for n in old), *(Pair(ADDED, after=n) for n in new)]


def count_instructions(assembly: str) -> int:
    return assembly.strip().count("\n") + 1 if assembly else 0


def row(title: str, *figures: object) -> str:
    return f"{title:44}" + "".join(f"{each:>9}" for each in figures)


def describe(pair: Pair, before: Listing, after: Listing) -> str:
    old, new = before.kernels.get(pair.before, ""), after.kernels.get(pair.after, "")
    names = " -> ".join(dict.fromkeys(filter(None, (pair.before, pair.after))))
    return f"  {pair.verdict} {names}: {count_instructions(old)} -> {count_instructions(new)}"


def diff(pair: Pair, before: Listing, after: Listing) -> Iterator[str]:
    old, new = before.kernels.get(pair.before, ""), after.kernels.get(pair.after, "")
    return difflib.unified_diff(
        old.splitlines(), new.splitlines(), pair.before, pair.after, lineterm=""
    )


def compare(
    sides: list[Compiler], model: Model, precision: str, args: argparse.Namespace
) -> tuple[Counter[str], list[str]]:
    """Returns the counts, and the lines that say more."""
    before, after = (side.emit(model, "spirv", args.target, precision) for side in sides)
    pairs = pair_kernels(before.kernels, after.kernels)
    counts = Counter(pair.verdict for pair in pairs)
    counts["before"] = sum(map(count_instructions, before.kernels.values()))
    counts["after"] = sum(map(count_instructions, after.kernels.values()))
    counts["refused"] = bool(before.refusal and after.refusal)
    differing = [pair for pair in pairs if pair.verdict != SAME]
    counts["differ"] = bool(differing) or bool(before.refusal) != bool(after.refusal)
    if before.refusal or after.refusal:
        side = "both" if counts["refused"] else "the base" if before.refusal else "this build"
        return counts, [f"  refused by {side}: {after.refusal or before.refusal}"]
    lines = []
    if args.diff and differing:
        sources = [side.emit(model, "glsl", args.target, precision) for side in sides]
    for pair in differing if args.list or args.diff else ():
        lines.append(describe(pair, before, after))
        lines += diff(pair, *sources) if args.diff else ()
    return counts, lines


def write_suite(pattern: str, folder: Path) -> Iterator[Model]:
    for name, make in onnx_suite().items():
        if re.search(pattern, name):
            try:
                example = make()
            except OutOfScopeError:
                continue
            (folder / name).mkdir()
            yield Model(name, *write_example(example, folder / name))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev compare", description=__doc__)
    add = parser.add_argument
    add("base", metavar="BASE", help="a git revision, or a build folder")
    add("models", nargs="*", metavar="MODEL", help="of the zoo (default all), or an ONNX file")
    add("--suite", nargs="?", const=".", metavar="REGEX", help="ONNX's operator tests")
    add("--target", default=TARGETS, help="as for vkmlc (default every named one)")
    add("--precision", choices=PRECISIONS, help="(default both)")
    add("--list", action="store_true", help="name each kernel that differs")
    add("--diff", action="store_true", help="and show how its GLSL does")
    return parser.parse_intermixed_args()


def report(
    sides: list[Compiler], files: list[Model], cases: list[Model], args: argparse.Namespace
) -> Counter[str]:
    """Of the suite's many cases, only those that differ get a row."""
    precisions = [args.precision] if args.precision else PRECISIONS
    jobs = list(itertools.product(files + cases, precisions))
    total: Counter[str] = Counter(compiles=len(jobs))
    print(row("", *[""] * len(VERDICTS), "instructions".rjust(18)), row("", *COLUMNS), sep="\n")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = pool.map(lambda job: compare(sides, job[0], job[1], args), jobs)
        for (model, precision), (counts, lines) in zip(jobs, results, strict=True):
            total.update(counts)
            if counts["differ"] or model in files:
                figures = (counts[name] for name in COLUMNS)
                print(row(f"{model.name}, {precision}", *figures), *lines, sep="\n", flush=True)
    print(row("all", *(total[name] for name in COLUMNS)))
    return total


def main() -> int:
    args = parse_arguments()
    # The compilers run in another folder.
    args.target = ",".join(
        str(Path(name).absolute()) if Path(name).is_file() else name
        for name in args.target.split(",")
    )
    paths = find_models(args.models) if args.models or not args.suite else []
    if missing := [path for path in paths if not path.is_file()]:
        raise RuntimeError(f"compare: error: there is no file {missing[0]}")
    base = Path(args.base) if Path(args.base).is_dir() else build_revision(args.base)
    sides = [Compiler(base), Compiler(Path(os.environ["VKMLC_BUILD_DIR"]))]
    with tempfile.TemporaryDirectory() as work:
        cases = list(write_suite(args.suite, Path(work))) if args.suite else []
        total = report(sides, [Model(name_of(path), path) for path in paths], cases, args)
    if total["refused"] == total["compiles"]:
        raise RuntimeError("compare: error: no model was compiled, so nothing was compared")
    print(
        "{differ:d} of {compiles} compiles differ; both sides refuse {refused:d}".format_map(total)
    )
    return int(total["differ"] > 0)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except RuntimeError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
