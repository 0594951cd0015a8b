"""The examples with trained models from Hugging Face, against ONNX Runtime."""

import json
import os
import sys
import tempfile
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from vkmlc import InferenceSession

from tools.bench.engine import ROOT, EngineError, call

pytestmark = pytest.mark.full

EXAMPLES = ROOT / "docs/examples"
SEARCH, GENERATE = EXAMPLES / "sentence-search/search.py", EXAMPLES / "text-generation/generate.py"
STATE = "--state=past_key_values.*=present.*"
RANGES = ("--dim=past_sequence_length=0..2047", "--dim=sequence_length=1..512")
QUESTION = "Why is the sky blue?"
VOCABULARY_SIZE = 49152


class Oracle:
    """ONNX Runtime in the place of our session. It carries the cache on the host."""

    def __init__(self, model):
        self.runtime = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
        self.reset_states()

    def reset_states(self):
        self.states = {
            info.name: np.zeros([n if isinstance(n, int) else 0 for n in info.shape], np.float32)
            for info in self.runtime.get_inputs()
            if info.name.startswith("past_key_values.")
        }

    def run(self, wanted, inputs):
        names = [info.name for info in self.runtime.get_outputs()]
        outputs = dict(zip(names, self.runtime.run(names, inputs | self.states), strict=True))
        for name in self.states:
            self.states[name] = outputs[name.replace("past_key_values", "present")]
        return [outputs[name] for name in wanted]


@pytest.fixture(scope="module")
def search(modules):
    return modules("search")


@pytest.fixture(scope="module")
def generation(modules):
    return modules("generate")


@pytest.fixture(scope="module")
def compile_pack():
    # Not tmp_path, which pytest keeps: a pack of the language model has half a gigabyte.
    with tempfile.TemporaryDirectory() as folder:

        def run(model, name, *flags):
            call("vkmlc", model, "-o", Path(folder, name), *flags)
            return Path(folder, name)

        yield run


@pytest.fixture(scope="module")
def encoder(search):
    return search.hf_hub_download(search.MODEL, "onnx/model.onnx")


@pytest.fixture(scope="module")
def encoder_pack(encoder, compile_pack):
    return compile_pack(encoder, "encoder")


@pytest.fixture(scope="module")
def decoder(exported):
    return exported(GENERATE.with_name("export.py"), "text-generation", "model.onnx")


@pytest.fixture(scope="module")
def decoder_pack(decoder, compile_pack):
    return compile_pack(decoder, "decoder", STATE, *RANGES)


@pytest.fixture(scope="module")
def unbounded_pack(decoder, compile_pack):
    return compile_pack(decoder, "unbounded", STATE)


@pytest.fixture(scope="module")
def prompt(generation):
    return generation.load_tokenizer().encode(generation.CHAT.format(QUESTION)).ids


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
    tokenizer, oracle, errors = search.load_tokenizer(), Oracle(encoder), []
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


def test_greedy_generation_gives_the_same_32_tokens(
    generation, decoder, decoder_pack, prompt, variant
):
    want = list(islice(generation.generate(Oracle(decoder), prompt), 32))
    session = InferenceSession(decoder_pack, variant=variant)
    next(generation.generate(session, prompt[::-1]))  # a cache that must be forgotten
    assert list(islice(generation.generate(session, prompt), 32)) == want


def test_generation_prints_the_answer_and_stops_at_its_end(packages, decoder_pack):
    text = run_script(packages, GENERATE, decoder_pack, "What is the capital of France?")
    assert "Paris" in text
    assert "assistant" not in text


@pytest.mark.parametrize(
    ("pack", "cause"), [("missing.vkpack", "missing.vkpack"), (None, "the model takes")]
)
def test_generation_refuses_a_wrong_pack(packages, encoder_pack, pack, cause):
    with pytest.raises(EngineError, match=f"^error: .*{cause}"):
        run_script(packages, GENERATE, pack or encoder_pack, QUESTION)


def steps_that_move_the_cache(generation, pack, variant=None):
    """Decodes, and checks that nothing else is copied but each step's own inputs and logits."""
    prompt, moves = [1, 2, 3], {}
    session = InferenceSession(pack, variant=variant)
    tokens = generation.generate(session, prompt)
    next(tokens)
    for past in range(len(prompt), 64):
        next(tokens)
        figures = session.get_statistics()
        input_bytes = 8 + 8 + 8 * (past + 1)  # the token, its position and the mask
        assert figures["host_copied_bytes"] == input_bytes
        staged_bytes = input_bytes + 4 * VOCABULARY_SIZE  # on a discrete GPU
        if figures["device_copied_bytes"] not in (0, staged_bytes):
            moves[past] = figures["device_copied_bytes"]
    print(f"bytes moved, by the length of the past: {moves}")
    return list(moves)


def test_cache_within_ranges_never_moves(generation, decoder_pack):
    assert steps_that_move_the_cache(generation, decoder_pack) == []


def test_cache_without_ranges_moves_only_when_it_doubles(generation, unbounded_pack, variant):
    moves = steps_that_move_the_cache(generation, unbounded_pack, variant)
    assert all(later >= 2 * earlier for earlier, later in pairwise(moves))


def test_resnet18_names_what_photographs_show(packages, resnet18, photographs):
    subjects = {"chelsea": "cat", "coffee": "espresso"}
    script = EXAMPLES / "photograph/classify.py"
    lines = run_script(packages, script, resnet18, *map(photographs.get, subjects)).splitlines()
    for line, subject in zip(lines, subjects.values(), strict=True):
        assert subject in line
