"""ncnn on Vulkan, with models from its converter, pnnx."""

import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from tools.bench.case import Case
from tools.bench.engine import EngineError, call
from tools.bench.ncnn_settings import SWITCHES, Settings, flip
from tools.bench.peer import Peer, Terms

CONVOLUTION_SWITCHES = ("winograd", "winograd43", "sgemm")
# pnnx's example says which axis of each input is the batch. It comes last, as the mark of success.
FILES = ("model.ncnn.param", "model.ncnn.bin", "model_ncnn.py")


class Ncnn(Peer[Settings]):
    name, worker = "ncnn", "ncnn_worker"

    def __init__(self, terms: Terms) -> None:
        super().__init__(terms)
        self.pnnx = self.found["pnnx"]
        if not self.pnnx:
            raise EngineError("its converter, pnnx, is not installed")

    def starts(self, case: Case) -> Sequence[Settings]:
        plain = [Settings(False, True), Settings(True, False)]
        # lavapipe takes minutes to compile the fp16 matrix shaders, and runs them 3 times slower.
        return plain if self.on_lavapipe else [*plain, Settings(True, True)]

    def changes(self, case: Case) -> Sequence[Callable[[Settings], Settings]]:
        moot = () if case.is_convolutional else CONVOLUTION_SWITCHES
        names = ("flip_local_memory", *SWITCHES)
        return [partial(flip, name) for name in names if name not in moot]

    def details(self, case: Case, folder: Path, settings: Settings) -> dict[str, Any]:
        example = folder / FILES[-1]
        if not example.exists():
            self.convert(case, folder)
        axes = re.findall(r'input\("(\w+)".*batch_index=(\d+)', example.read_text())
        batch_axes = {name: int(axis) for name, axis in axes}
        return {"folder": folder, "batch_axes": batch_axes, "settings": asdict(settings)}

    def convert(self, case: Case, folder: Path) -> None:
        inputs = ",".join(file.name for file in case.inputs.values())
        command = self.pnnx, case.fixed_model.name, "fp16=0", f"input={inputs}"
        try:
            call(*command, cwd=case.work, limit_s=self.terms.limit_s)
        except EngineError as problem:
            traced = re.search(r"Run failed.* running (\w+) node", problem.log)
            cause = f"pnnx fails to trace a {traced[1]} node" if traced else str(problem)
            raise EngineError(cause) from None
        for name in FILES:
            if not (case.work / name).exists():
                raise EngineError("pnnx made no model")
            shutil.move(case.work / name, folder / name)

    def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            return super().ask(request)
        except EngineError as problem:
            if missing := re.search(r"layer (\S+) not exists", problem.log):
                raise EngineError(f"it has no layer {missing[1]}") from None
            raise
