"""Which variants of the default pack the device can run."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from tools.bench import product, vkmlc_engine


@dataclass
class Variants:
    fit: list[str] = field(default_factory=list)
    unfit: dict[str, str] = field(default_factory=dict)  # with the runtime's reason


def probe(precision: str) -> Variants:
    """Tries a matrix product, which has kernels of its own in every variant."""
    found = Variants()
    with tempfile.TemporaryDirectory() as work:
        case = product.make_case(Path(work))
        pack = vkmlc_engine.compile_for(case, [f"--precision={precision}"])
        for name in vkmlc_engine.variants_of(pack):
            if reason := vkmlc_engine.refusal(pack, case, name):
                found.unfit[name] = reason
            else:  # a variant that crashes stays in, so that the cases report it as a fault
                found.fit.append(name)
    return found
