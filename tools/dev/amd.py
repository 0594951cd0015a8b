"""Show what AMD's compiler makes of the zoo's kernels, and exit with 1 if any spills."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tools.dev.models import DEV, find_models, name_of

CHIPS = ("navi21", "gfx1100")
CHIPS_WITH_MATRICES = ("gfx1100",)
PRECISIONS = ("fp32", "fp16")
TARGETS = "amd,desktop,portable"
# Our headings for RADV's figures. Scratch also holds the arrays that did not fit in registers.
COLUMNS = {
    "VGPRs": "VGPRs",
    "SGPRs": "SGPRs",
    "spilled V": "Spilled VGPRs",
    "spilled S": "Spilled SGPRs",
    "scratch B": "Scratch size",
    "shared B": "LDS size",
    "occupancy": "Subgroups per SIMD",
}
SPILLS = ("Spilled VGPRs", "Spilled SGPRs", "Scratch size")


@dataclass(frozen=True)
class Kernel:
    chip: str
    variant: str
    name: str
    subgroup_size: int
    figures: dict[str, int]

    @property
    def spills(self) -> bool:
        return any(self.figures[name] for name in SPILLS)

    def __str__(self) -> str:
        figures = [self.subgroup_size, *(self.figures[name] for name in COLUMNS.values())]
        return row(self.chip, self.variant, self.name, *figures) + ("  spills" * self.spills)


def row(chip: str, variant: str, kernel: str, *figures: object) -> str:
    return f"{chip:8}{variant:17}{kernel:26}" + "".join(f"{each:>10}" for each in figures)


def output_of(*command: str | Path, driver: str = "") -> str:
    env = {**os.environ, "VKMLC_DRIVER": driver, "VKPACK_DEVICE": ""} if driver else None
    done = subprocess.run(command, env=env, capture_output=True, errors="replace", check=False)
    if done.returncode != 0:
        raise RuntimeError(done.stderr.strip())
    return done.stdout


def measure(model: Path, precision: str, targets: str = TARGETS) -> Iterator[Kernel]:
    with tempfile.TemporaryDirectory() as work:
        pack = Path(work, "model.vkpack")
        output_of("vkmlc", model, "-o", pack, "--target", targets, "--precision", precision)
        variants = json.loads(output_of("vkpack", "inspect", pack, "--json"))["variants"]
        for chip in CHIPS:
            for variant in variants:
                if "cooperativeMatrix" in variant["features"] and chip not in CHIPS_WITH_MATRICES:
                    continue
                name = variant["target"]
                command = "vkpack", "kernels", pack, "--variant", name, "--json"
                for each in json.loads(output_of(DEV, "exec", *command, driver=chip))["kernels"]:
                    yield Kernel(chip, name, each["kernel"], each["subgroup_size"], each["figures"])


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev amd", description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", metavar="MODEL", help="of the zoo (default all), or an ONNX file")
    add("--target", default=TARGETS, help=f"as for vkmlc (default {TARGETS})")
    add("--precision", choices=PRECISIONS, help="(default both)")
    add("--spills", action="store_true", help="show only the kernels that spill")
    args = parser.parse_args()

    kernels: list[Kernel] = []
    for model in find_models(args.models):
        for precision in [args.precision] if args.precision else PRECISIONS:
            measured = list(measure(model, precision, args.target))
            kernels += measured
            if shown := [kernel for kernel in measured if kernel.spills or not args.spills]:
                heading = row("chip", "variant", "kernel", "subgroup", *COLUMNS)
                print(f"{name_of(model)}, {precision}", heading, *shown, "", sep="\n", flush=True)
    for chip in CHIPS:
        if own := [kernel for kernel in kernels if kernel.chip == chip]:
            print(
                f"{chip}: {sum(kernel.spills for kernel in own)} of {len(own)} kernels spill; "
                f"at most {max(kernel.figures['VGPRs'] for kernel in own)} VGPRs, and at least "
                f"{min(kernel.figures['Subgroups per SIMD'] for kernel in own)} subgroups per SIMD"
            )
    return int(any(kernel.spills for kernel in kernels))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except RuntimeError as error:
        sys.exit(str(error))
