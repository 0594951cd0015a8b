"""Show what each chip's compiler makes of the zoo's kernels, and exit with 1 if any spills."""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tools.bench.engine import EngineError, call
from tools.dev.chips import CHIPS, compile_kernels
from tools.dev.models import find_models, name_of

PRECISIONS = ("fp32", "fp16")


@dataclass(frozen=True)
class Kernel:
    chip: str
    variant: str
    name: str
    subgroup_size: int
    figures: dict[str, int]

    @property
    def spills(self) -> bool:
        return any(self.figures[name] for name in CHIPS[self.chip].driver.spills.values())

    def __str__(self) -> str:
        figures = (self.figures[name] for name in columns_of(self.chip).values())
        cells = row(self.chip, self.variant, self.name, self.subgroup_size, *figures)
        return cells + "  spills" * self.spills


def columns_of(chip: str) -> dict[str, str]:
    return CHIPS[chip].driver.columns | CHIPS[chip].driver.spills


def row(chip: str, variant: str, kernel: str, *figures: object) -> str:
    return f"{chip:11}{variant:17}{kernel:26}" + "".join(f"{each:>11}" for each in figures)


def target_of(variant: str) -> str:
    return variant.partition("-")[0]


def measure_pack(pack: Path, chip: str, every_target: bool = False) -> Iterator[Kernel]:
    """The kernels of each variant of the chip's targets that it can load."""
    for variant in json.loads(call("vkpack", "inspect", pack, "--json"))["variants"]:
        name = variant["target"]
        if not every_target and target_of(name) not in CHIPS[chip].targets:
            continue
        try:
            kernels, _ = compile_kernels(chip, pack, name)
        except EngineError as error:
            if f'cannot run the pack: variant "{name}" needs' in error.log:
                continue
            raise
        for each in kernels:
            yield Kernel(chip, name, each["kernel"], each["subgroup_size"], each["figures"])


def measure(model: Path, precision: str, chips: Sequence[str], targets: str = "") -> list[Kernel]:
    """Mesa's shader cache spares a driver the kernels that it has met in any model or variant."""
    with tempfile.TemporaryDirectory() as work:
        pack = model
        if model.suffix != ".vkpack":
            pack = Path(work, "model.vkpack")
            own = ",".join(dict.fromkeys(each for chip in chips for each in CHIPS[chip].targets))
            call("vkmlc", model, "-o", pack, "--target", targets or own, "--precision", precision)
        return [kernel for chip in chips for kernel in measure_pack(pack, chip, bool(targets))]


def summary(chip: str, kernels: list[Kernel]) -> str:
    if not kernels:
        return f"{chip}: no variant is for this chip"
    (registers, used), (occupancy, resident), *_ = (
        (heading, [kernel.figures[name] for kernel in kernels])
        for heading, name in columns_of(chip).items()
    )
    return (
        f"{chip}: {sum(kernel.spills for kernel in kernels)} of {len(kernels)} kernels spill in "
        f"{', '.join(dict.fromkeys(kernel.variant for kernel in kernels))}; "
        f"at most {max(used)} {registers}, and at least {min(resident)} {occupancy}"
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev chips", description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", metavar="MODEL", help="of the zoo (default all), ONNX file or pack")
    add("--chip", action="append", choices=CHIPS, help="may be repeated (default all)")
    add("--target", default="", help="as for vkmlc (default each chip's own)")
    add("--precision", choices=PRECISIONS, help="(default both)")
    add("--spills", action="store_true", help="show only the kernels that spill")
    args = parser.parse_args()
    chips = list(dict.fromkeys(args.chip or CHIPS))

    kernels: list[Kernel] = []
    for model in find_models(args.models, (".onnx", ".vkpack")):
        precisions = [args.precision] if args.precision else PRECISIONS
        for precision in ["as compiled"] if model.suffix == ".vkpack" else precisions:
            measured = measure(model, precision, chips, args.target)
            kernels += measured
            for chip in chips:
                if shown := [k for k in measured if k.chip == chip and k.spills >= args.spills]:
                    heading = row("chip", "variant", "kernel", "subgroup", *columns_of(chip))
                    print(
                        f"{name_of(model)}, {precision}", heading, *shown, "", sep="\n", flush=True
                    )
    for chip in chips:
        print(summary(chip, [kernel for kernel in kernels if kernel.chip == chip]))
    if not kernels:
        raise EngineError("dev: error: no kernel was measured")
    return int(any(kernel.spills for kernel in kernels))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (EngineError, RuntimeError) as error:
        sys.exit(str(error))
