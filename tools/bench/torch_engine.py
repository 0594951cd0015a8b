"""PyTorch on a CUDA device, replaying a captured graph of the network that the zoo exported."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from tools.bench.case import Case
from tools.bench.engine import EngineError
from tools.bench.peer import Peer
from tools.bench.report import PYTORCH


@dataclass(frozen=True)
class Settings:
    fp16: bool
    channels_last: bool = False

    def __str__(self) -> str:
        return ("fp16" if self.fp16 else "fp32") + ", channels last" * self.channels_last


class Torch(Peer[Settings]):
    name, worker = PYTORCH, "torch_worker"

    def choose_device(self, names: list[str]) -> str:
        if not names:
            raise EngineError("it finds no CUDA device")
        return super().choose_device(names)

    def starts(self, case: Case) -> Sequence[Settings]:
        return [Settings(fp16=True), Settings(fp16=False)]

    def changes(self, case: Case) -> Sequence[Callable[[Settings], Settings]]:
        return [lambda settings: replace(settings, channels_last=case.is_convolutional)]

    def details(self, case: Case, folder: Path, settings: Settings) -> dict[str, Any]:
        return {"model": case.name, **asdict(settings)}
