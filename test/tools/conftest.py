import hashlib
import importlib
import json
import platform
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

from tools.bench import peers
from tools.bench.engine import ROOT, call
from tools.bench.folders import fill_once

EXAMPLES = ROOT / "docs/examples"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."  # noqa: RUF001


@pytest.fixture(scope="module")
def packages():
    return peers.install(EXAMPLES / "requirements.txt", dependencies=True)


@pytest.fixture(scope="module")
def modules(packages):
    """Imports the examples, and what they need."""
    folders = packages, EXAMPLES / "sentence-search", EXAMPLES / "decoders"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [*sys.path, *map(str, folders)])
        yield importlib.import_module


@pytest.fixture(scope="module")
def download(modules):
    return modules("huggingface_hub").hf_hub_download


@pytest.fixture(scope="module")
def voice(download):
    """The model, and its inputs for one sentence with no noise."""
    settings = json.loads(Path(download("rhasspy/piper-voices", VOICE + ".json")).read_text())
    ids = np.int64([[settings["phoneme_id_map"][c][0] for c in "^_" + "_".join(PHONEMES) + "_$"]])
    return download("rhasspy/piper-voices", VOICE), [
        ids,
        np.int64([ids.size]),
        np.float32([0, 1, 0]),
    ]


@pytest.fixture(scope="module")
def exported():
    """An export takes minutes, so it is kept until its script or its environment changes."""

    def run(script, stem, file=""):
        recipe = script.read_bytes() + (ROOT / "tools/zoo/environment.yml").read_bytes()
        name = f"{stem}-{hashlib.sha256(recipe).hexdigest()[:12]}"
        folder = fill_once(name, lambda to: call(ROOT / "tools/zoo/python", script, to / file))
        return folder / file

    return run


@pytest.fixture(scope="module")
def photographs():
    folder = peers.install(Path(__file__).with_name("photographs.txt")) / "skimage/data"
    names = "astronaut.png", "chelsea.png", "coffee.png", "motorcycle_left.png", "rocket.jpg"
    return {Path(name).stem: folder / name for name in names}


@pytest.fixture(scope="module")
def resnet18(exported):
    return exported(EXAMPLES / "photograph/export.py", "photograph", "resnet18.onnx")


@pytest.fixture(scope="session")
def archive():
    return Path(call(ROOT / "dev", "package", f"linux-{platform.machine()}").splitlines()[-1])


@pytest.fixture(scope="session")
def unpacked(archive, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("with space")
    with tarfile.open(archive) as contents:
        contents.extractall(elsewhere, filter="data")
    [folder] = elsewhere.iterdir()
    return folder
