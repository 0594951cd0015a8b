"""Which variants of the default pack the device can run."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from tools.bench import product, vkmlc_engine
from tools.bench.engine import EngineError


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
            try:
                vkmlc_engine.bench(pack, case, 1, "--warm-up=0", f"--variant={name}")
            except EngineError as problem:
                if problem.status == 1 and "variant" in str(problem):
                    found.unfit[name] = str(problem)
                    continue
            # A variant that crashes stays in, so that the cases report it as a fault.
            found.fit.append(name)
    return found
