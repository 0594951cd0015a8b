"""The arithmetic and workgroups of a pack's dispatches, from one run on the local device."""

import json
import math
from dataclasses import dataclass
from pathlib import Path

from tools.bench.engine import call

MIN_WORKGROUPS = 96  # the compute units of a Radeon RX 7900 XTX


@dataclass(frozen=True)
class Dispatch:
    kernel: str
    nodes: list[str]
    flops: int
    workgroups: int


def list_dispatches(pack: Path, variant: str) -> list[Dispatch]:
    once = "--profile", "--json", "--runs=1", "--warm-up=0"
    rows = json.loads(call("vkpack", "bench", pack, "--variant", variant, *once))["profile"]
    return [Dispatch(x["kernel"], x["nodes"], x["flops"], math.prod(x["grid"])) for x in rows]


def starved_share(dispatches: list[Dispatch]) -> float:
    """The part of the arithmetic that is in dispatches too small to fill a large GPU."""
    starved = sum(each.flops for each in dispatches if each.workgroups < MIN_WORKGROUPS)
    return starved / sum(each.flops for each in dispatches)
