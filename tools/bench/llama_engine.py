"""llama.cpp's Vulkan back end, timed by its own `llama-bench`."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tools.bench import peers
from tools.bench.device import Device
from tools.bench.engine import ROOT, EngineError, call

MAX_DEVICES = 8


def install() -> tuple[Path, Path]:
    """The folders of its programs, and of the converter's packages."""
    file = Path(__file__).with_name("llama-environment.yml")
    prefix = Path(os.environ["VKMLC_CACHE_DIR"], "llama")
    script = 'source "$0" && create_environment "$1" "$2"'
    call("bash", "-c", script, ROOT / "tools/dev/environment.sh", file, prefix)
    return prefix / "bin", peers.install(file.with_name("llama-requirements.txt"))


@dataclass
class Llama:
    file: Path
    device: Device
    env: dict[str, str]

    @staticmethod
    def of(export: Path, work: Path, device: Device, installs: bool) -> "Llama":
        env = {}
        if installs:
            programs, packages = install()
            env = {"PATH": f"{programs}:{os.environ['PATH']}", "PYTHONPATH": str(packages)}
        # It numbers devices as the loader does, which vkpack does not.
        for number in range(MAX_DEVICES):
            env["GGML_VK_VISIBLE_DEVICES"] = str(number)
            if device.name in call("llama-bench", "--list-devices", env=env):
                break
        else:
            raise EngineError(f"it does not find {device.name}")
        file = work / "model.gguf"
        call(sys.executable, "-m", "tools.bench.llama_converter", export, file, env=env)
        return Llama(file, device, env)

    def environments(self) -> Iterator[dict[str, str]]:
        """lavapipe takes minutes to compile its cooperative matrices."""
        yield self.env | {"GGML_VK_DISABLE_COOPMAT": "1", "GGML_VK_DISABLE_COOPMAT2": "1"}
        if not self.device.is_cpu:
            yield self.env

    def complete(self, prompt: str, count: int) -> str:
        """The prompt, with its greedy continuation."""
        command = "llama-simple", "-m", str(self.file), "-n", str(count), "-ngl", "999", prompt
        return call(*command, env=next(self.environments()))

    def time(self, prompt: int, depths: Sequence[int], rounds: int) -> list[float]:
        """Milliseconds for the prompt, then for a token at each depth, at their best settings."""
        best: dict[tuple[int, int], float] = {}
        common = "llama-bench", "-m", str(self.file), "-fa", "0,1", "-r", str(rounds), "-o", "json"
        steps = "-p", "0", "-n", "1", "-d", ",".join(map(str, depths))
        for env in self.environments():
            for work in ("-p", str(prompt), "-n", "0"), steps:
                for row in json.loads(call(*common, *work, env=env)):
                    key, ms = (row["n_prompt"], row["n_depth"]), min(row["samples_ns"]) / 1e6
                    best[key] = min(ms, best.get(key, ms))
        return [best[prompt, 0], *(best[0, depth] for depth in depths)]
