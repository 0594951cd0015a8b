"""The examples with trained models from Hugging Face, against ONNX Runtime."""

import json
import os
import sys

import numpy as np
import onnxruntime
import pytest
from vkmlc import InferenceSession

from tools.bench.engine import ROOT, call

pytestmark = pytest.mark.full

EXAMPLES = ROOT / "docs/examples"
SEARCH = EXAMPLES / "sentence-search/search.py"


@pytest.fixture(scope="module")
def search(modules):
    return modules("search")


@pytest.fixture(scope="module")
def encoder(search):
    return search.hf_hub_download(search.MODEL, "onnx/model.onnx")


@pytest.fixture(scope="module")
def encoder_pack(encoder, tmp_path_factory):
    pack = tmp_path_factory.mktemp("encoder") / "model.vkpack"
    call("vkmlc", encoder, "-o", pack)
    return pack


@pytest.fixture(params=["cpu", "portable"])
def variant(request, encoder_pack):
    if request.param == "cpu":
        chosen = json.loads(call("vkpack", "bench", encoder_pack, "--runs=1", "--json"))["variant"]
        if chosen != "cpu":
            pytest.skip("a GPU's subgroups are too wide for the cpu variant")
    return request.param


def run_script(packages, *arguments):
    return call(
        sys.executable, *arguments, env={"PYTHONPATH": f"{packages}:{os.environ['PYTHONPATH']}"}
    )


def test_embeddings_match_at_sizes_that_grow_shrink_and_repeat(
    search, encoder, encoder_pack, variant
):
    sentences = SEARCH.with_name("sentences.txt").read_text().splitlines()
    too_long = " ".join(sentences * 2)
    batches = [["Hello"], sentences, [too_long, ""], sentences[:3], sentences * 3, ["Hello"]]
    tokenizer, oracle, errors = search.load_tokenizer(), onnxruntime.InferenceSession(encoder), []
    session = InferenceSession(encoder_pack, variant=variant)
    for batch in batches:
        got, want = (search.embed(engine, tokenizer, batch) for engine in (session, oracle))
        assert got.shape == (len(batch), 384)
        errors += list(np.linalg.norm(got - want, axis=1) / np.linalg.norm(want, axis=1))
    print(f"largest relative L2 error on {variant}: {np.max(errors):.1e}")
    assert np.max(errors) <= 1e-4


def test_search_finds_a_sentence_that_shares_no_word_with_the_query(packages, encoder_pack):
    lines = run_script(packages, SEARCH, encoder_pack, "How do I bake bread?").splitlines()
    assert "Knead the dough" in lines[1]


def test_resnet18_names_what_photographs_show(packages, resnet18, photographs):
    subjects = {"chelsea": "cat", "coffee": "espresso"}
    script = EXAMPLES / "photograph/classify.py"
    lines = run_script(packages, script, resnet18, *map(photographs.get, subjects)).splitlines()
    for line, subject in zip(lines, subjects.values(), strict=True):
        assert subject in line
