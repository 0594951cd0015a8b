"""What a peer made of a model, and how each of its settings fared, kept between runs."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from tools.bench.case import Case
from tools.bench.engine import EngineError


class Cache:
    def __init__(self, case: Case, peer: str, version: str, device: str, *, fresh: bool) -> None:
        digest = hashlib.sha256(repr((version, device, case.symbolic_shapes)).encode())
        for file in sorted(case.model.parent.glob(f"{case.model.name}*")):
            digest.update(file.read_bytes())
        name = f"{case.name}-{peer}-{digest.hexdigest()[:12]}"
        self.folder = Path(os.environ["VKMLC_CACHE_DIR"], "bench", name)
        if fresh:
            shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.file = self.folder / "trials.json"
        self.trials: dict[str, float | str] = (
            json.loads(self.file.read_text()) if self.file.exists() else {}
        )

    def trial(self, key: str, run: Callable[[], float]) -> float | str:
        """What `run` returned, or why it failed. It runs only the first time for each key."""
        if key not in self.trials:
            try:
                self.trials[key] = run()
            except EngineError as problem:
                self.trials[key] = str(problem)
            draft = self.file.with_suffix(".draft")
            draft.write_text(json.dumps(self.trials, indent=2))
            draft.replace(self.file)
        return self.trials[key]
