"""The models that a command of `./dev` is given."""

import subprocess
from pathlib import Path

DEV = Path(__file__).resolve().parents[2] / "dev"


def find_models(names: list[str], suffixes: tuple[str, ...] = (".onnx",)) -> list[Path]:
    """A name is of such a file or of a model of the zoo. With none, the whole zoo."""
    files = [Path(name).absolute() for name in names if name.endswith(suffixes)]
    in_zoo = [name for name in names if not name.endswith(suffixes)]
    if files and not in_zoo:
        return files
    done = subprocess.run([DEV, "zoo", *in_zoo], stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError("dev: error: the zoo's models could not be exported")
    zoo = Path(done.stdout.splitlines()[-1])
    return files + ([zoo / n / "model.onnx" for n in in_zoo] or sorted(zoo.glob("*/model.onnx")))


def name_of(model: Path) -> str:
    return model.parent.name if model.name == "model.onnx" else model.stem
