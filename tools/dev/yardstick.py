"""Hold vkmlc's hot loops against the best of ggml's and ncnn's, as AMD's compiler makes them.

Exits with 1 if a row falls short. docs/development.md says what that means.
"""

import argparse
import re
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import onnx

from tools.bench.engine import EngineError, call
from tools.dev import loops
from tools.dev.dispatches import MIN_WORKGROUPS, list_dispatches
from tools.dev.workloads import attention, conv, four_bits, matmul

MIN_LANES = 256  # resident on one SIMD: below this, nothing hides a load's latency
MIN_MATRIX_LOAD_BYTES = 8

# The precision, variant and chip of each.
MODES = {
    "fp32": ("fp32", "amd", "navi21"),
    "fp16": ("fp16", "amd", "navi21"),
    "matrices": ("fp16", "amd-coopmat", "gfx1100"),
}


@dataclass(frozen=True)
class Work:
    # The best peer's instructions for 100 multiply-adds, by mode. They were counted as loops.py
    # counts, on RADV 26.2.6: ggml d99724f2 with its constants for that driver, and ncnn's wheel.
    peer: dict[str, float]
    # The peer was counted at the first size. The others are held to the same figures.
    sizes: dict[str, Callable[[], onnx.ModelProto]]


WORK = [
    Work(
        {"fp32": 127, "fp16": 66, "matrices": 7.0},  # ggml
        {
            "matmul_1024": partial(matmul, 1024, 1024, 1024),
            "matmul_512x768x3072": partial(matmul, 512, 768, 3072),
            "matmul_1500x384x1536": partial(matmul, 1500, 384, 1536),
        },
    ),
    Work(
        {"fp32": 186, "fp16": 140, "matrices": 38},  # ncnn, without Winograd
        {"conv3x3_14": partial(conv, 256, 256, 14, 3), "conv3x3_56": partial(conv, 64, 64, 56, 3)},
    ),
    Work(
        {"fp32": 136, "fp16": 88, "matrices": 34},  # ncnn
        {
            "conv1x1_14": partial(conv, 1024, 256, 14, 1),
            "conv1x1_28": partial(conv, 512, 128, 28, 1),
        },
    ),
    Work(
        {"fp16": 199},  # ncnn's 153, and 30% for the padding that it does in a pass of its own
        {
            "depthwise_56": partial(conv, 144, 144, 56, 3, 144),
            "depthwise_80": partial(conv, 64, 64, 80, 3, 64),
        },
    ),
    Work(
        {"fp32": 251, "fp16": 193, "matrices": 100},  # ggml
        {
            "attention_512": partial(attention, 12, 512),
            "attention_1500": partial(attention, 6, 1500),
        },
    ),
    Work(
        {"fp16": 516},  # ggml
        {"int4_1x4096": partial(four_bits, 1, 4096), "int4_1x2560": partial(four_bits, 1, 2560)},
    ),
    Work(
        {"fp16": 47, "matrices": 10.6},  # ggml
        {
            "int4_512x4096": partial(four_bits, 512, 4096),
            "int4_384x2560": partial(four_bits, 384, 2560),
        },
    ),
]


@dataclass(frozen=True)
class Row:
    name: str
    mode: str
    build: Callable[[], onnx.ModelProto]
    peer: float
    is_other_size: bool

    def __str__(self) -> str:
        return f"{self.name} {self.mode}"


ROWS = [
    Row(name, mode, build, peer, number > 0)
    for work in WORK
    for number, (name, build) in enumerate(work.sizes.items())
    for mode, peer in work.peer.items()
]


def has_narrow_loads(loop: loops.HotLoop) -> bool:
    return (loop.narrowest_for_matrices or MIN_MATRIX_LOAD_BYTES) < MIN_MATRIX_LOAD_BYTES


@dataclass(frozen=True)
class Verdict:
    row: Row
    kernel: loops.Kernel
    workgroups: int

    @property
    def rate(self) -> float:
        return self.kernel.loop.rate(self.kernel.loop.instructions)

    @property
    def lanes(self) -> int:
        return self.kernel.subgroup_size * self.kernel.occupancy

    @property
    def shortfalls(self) -> list[str]:
        """Lanes and workgroups keep a tile from winning the count by starving the chip."""
        short = {
            "instructions": self.rate > self.row.peer,
            "lanes": self.lanes < MIN_LANES,
            "workgroups": self.workgroups < MIN_WORKGROUPS,
            "load width": has_narrow_loads(self.kernel.loop),
        }
        return [name for name, fails in short.items() if fails]

    def __str__(self) -> str:
        width = self.kernel.loop.narrowest_for_matrices or ""
        cells = f"{self.rate:8.4g}{self.row.peer:8}{self.lanes:8}{self.workgroups:8}{width:>8}"
        short = f"short in {', '.join(self.shortfalls)}" if self.shortfalls else ""
        return f"{self.row.name:22}{self.row.mode:9}{cells}  {short}".rstrip()


def judge(row: Row) -> Verdict:
    precision, variant, chip = MODES[row.mode]
    with tempfile.TemporaryDirectory() as work:
        model, pack = Path(work, "model.onnx"), Path(work, "model.vkpack")
        onnx.save(row.build(), model)
        call("vkmlc", model, "-o", pack, "--target", "amd", "--precision", precision)
        own = (each for each in list_dispatches(pack, variant) if "hot" in each.nodes)
        hot = max(own, key=lambda each: each.flops)
        return Verdict(row, loops.measure(pack, chip, variant)[hot.kernel], hot.workgroups)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev yardstick", description=__doc__)
    add = parser.add_argument
    add(
        "-k", default="", type=re.compile, metavar="REGEX", help='only rows whose "name mode" match'
    )
    add("--other-sizes", action="store_true", help="also sizes at which no peer was counted")
    args = parser.parse_args()
    rows = [row for row in ROWS if args.other_sizes or not row.is_other_size]
    if not (rows := [row for row in rows if args.k.search(str(row))]):
        parser.error("no row matches")
    print(f"{'':31}" + "".join(f"{x:>8}" for x in ("vkmlc", "peer", "lanes", "groups", "load B")))
    held = 0
    for verdict in map(judge, rows):
        print(verdict, flush=True)
        held += not verdict.shortfalls
    print(f"{held} of {len(rows)} rows hold")
    return int(held < len(rows))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except EngineError as error:
        sys.exit(str(error))
