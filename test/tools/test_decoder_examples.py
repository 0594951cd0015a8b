"""SmolLM2 and Whisper in the forms that exporters write, against ONNX Runtime."""

import hashlib
import json
import os
import sys
import tempfile
import wave
from itertools import islice
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import vkmlc

from tools.bench import language, peers
from tools.bench.engine import ROOT, EngineError, call
from tools.bench.folders import fill_once

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("decoders")]

EXAMPLES = ROOT / "docs/examples/decoders"
CHAT = EXAMPLES / "chat.py"
SMOLLM, WHISPER = "HuggingFaceTB/SmolLM2-135M-Instruct", "openai/whisper-tiny"
CACHES = "--state=past_key_values.*=present.*"
# "Why is the sky blue?", in the chat template's words.
PROMPT = [1, 4093, 198, 4898, 314, 260, 6376, 4461, 47, 2, 198, 1, 520, 9531, 198]
IN_PYTORCH = f"""
import soundfile, soxr, transformers
processor = transformers.AutoProcessor.from_pretrained("{WHISPER}")
net = transformers.WhisperForConditionalGeneration.from_pretrained("{WHISPER}")
sound = soxr.resample(soundfile.read("fox.wav", dtype="float32")[0][:, 0], 22050, 16000)
features = processor(sound, sampling_rate=16000, return_tensors="pt").input_features
print(processor.decode(net.generate(features)[0], skip_special_tokens=True))
"""


@pytest.fixture(scope="module")
def scratch():
    # Not tmp_path, which pytest keeps: a pack has up to half a gigabyte.
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture(scope="module")
def python(scratch):
    """Runs Python with the packages of one example."""

    def run(example, *arguments):
        paths = peers.install(EXAMPLES / f"{example}.txt"), EXAMPLES, os.environ["PYTHONPATH"]
        env = {"PYTHONPATH": ":".join(map(str, paths))}
        return call(ROOT / "tools/zoo/python", *arguments, env=env, cwd=scratch)

    return run


@pytest.fixture(scope="module")
def export(python):
    script = Path(__file__).with_name("export_decoder.py")

    def make(form):
        example = "chat" if form.startswith("builder") else "transcribe"
        recipe = script.read_bytes() + (EXAMPLES / f"{example}.txt").read_bytes()
        model = WHISPER if form == "whisper" else SMOLLM
        source = make("optimum") / "model.onnx" if form.startswith("optimum-") else model
        name = f"{form}-{hashlib.sha256(recipe).hexdigest()[:12]}"
        return fill_once(name, lambda folder: python(example, script, form, source, folder))

    return make


@pytest.fixture(scope="module")
def generation(modules):
    return modules("generation")


def logits_after(model, steps):
    """ONNX Runtime's logits for the last position of each run of tokens."""
    runtime = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    types = {info.name: info.type for info in runtime.get_inputs()}
    names, total = [info.name for info in runtime.get_outputs()], 0
    caches = {
        name: np.zeros((1, 3, 0, 64), np.float16 if "16" in kind else np.float32)
        for name, kind in types.items()
        if name.startswith("past")
    }
    for tokens in steps:
        total += len(tokens)
        feeds = caches | {
            "input_ids": np.int64([tokens]),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(total - len(tokens), total)[None],
        }
        given = dict(zip(names, runtime.run(names, {n: feeds[n] for n in types}), strict=True))
        caches = {name: given[name.replace("past_key_values", "present")] for name in caches}
        yield np.float32(given["logits"][0, -1])


# A near tie is what the form's own rounding of activations can decide.
@pytest.mark.parametrize(
    ("form", "tie"),
    [
        ("builder", 0.1),
        ("builder-fp16", 0.1),
        ("optimum", 1e-3),
        ("optimum-4-bit", 1e-3),
        ("optimum-int8", 1.5),
    ],
)
def test_each_form_gives_64_greedy_tokens(generation, export, scratch, form, tie):
    model = export(form) / "model.onnx"
    pack = vkmlc.compile(model, scratch / "pack", flags=generation.flags_for(2048))
    size = sum(file.stat().st_size for file in model.parent.glob("model.onnx*"))
    assert pack.stat().st_size <= 1.1 * size + 3e6
    decoder = generation.Decoder(vkmlc.InferenceSession(pack), 2048, temperature=0, top_p=1)
    next(decoder.generate(PROMPT[::-1]))  # a cache that must be forgotten
    tokens = list(islice(decoder.generate(PROMPT), 64))
    rows = logits_after(model, [PROMPT, *([token] for token in tokens[:-1])])
    gaps = np.array([row.max() - row[token] for row, token in zip(rows, tokens, strict=True)])
    print(f"{form}: {np.count_nonzero(gaps)} other tokens, at most {gaps.max():.3f} behind")
    assert gaps.max() <= tie


def test_a_long_prompt_goes_in_chunks_from_python_and_from_c(generation, export, scratch):
    model, prompt = export("builder") / "model.onnx", PROMPT * 20
    flags = [flag.replace("sample", "greedy") for flag in generation.flags_for(2048)]
    pack = vkmlc.compile(model, scratch / "pack", flags=flags)
    decoder = generation.Decoder(vkmlc.InferenceSession(pack), len(prompt) + 2, 0, 1)
    tokens = decoder.generate(prompt)
    got = list(islice(tokens, 3))
    with pytest.raises(ValueError, match="longer than its context"):
        next(tokens)
    assert got[0] == next(logits_after(model, [prompt])).argmax()
    program = Path(os.environ["VKMLC_BUILD_DIR"], "docs/examples/decode")
    assert call(program, pack, "3", *map(str, prompt)).split() == list(map(str, got))


@pytest.mark.parametrize("form", ["builder", "builder-fp16", "optimum-4-bit"])
def test_200_tokens_copy_no_cache_and_are_recorded_a_few_times(generation, export, scratch, form):
    flags = CACHES, "--next-token=sample", "--target=cpu"
    pack = vkmlc.compile(export(form) / "model.onnx", scratch / "pack", flags=flags)
    session = vkmlc.InferenceSession(pack)
    for _ in islice(generation.Decoder(session, 2048, 0, 1).generate([1, 2, 3]), 200):
        figures = session.get_statistics()
        # A discrete GPU stages the inputs, with room to grow, and the seed and the token.
        assert figures["device_copied_bytes"] <= 2 * figures["host_copied_bytes"] + 1024
    print(f"{form}: {figures['recording_count']} recordings")
    assert figures["recording_count"] <= 10


def test_each_variant_gives_the_same_tokens_in_6_dispatches_a_layer(generation, export, scratch):
    flags = [flag.replace("sample", "greedy") for flag in generation.flags_for(2048)]
    pack = vkmlc.compile(export("builder") / "model.onnx", scratch / "pack", flags=flags)
    texts = [
        list(islice(generation.Decoder(session, 2048, 0, 1).generate(PROMPT), 4))
        for session in (
            vkmlc.InferenceSession(pack, variant=each) for each in ("cpu", "desktop", "portable")
        )
    ]
    assert texts[0] == texts[1] == texts[2]
    inputs = language.Decoder(pack).inputs([1], 64)
    timing = "--dim=past_sequence_length=64", "--variant=desktop", "--runs=1", "--profile", "--json"
    rows = json.loads(call("vkpack", "bench", pack, *inputs, *timing))["profile"]
    ran = [row["nodes"] for row in rows if row["pieces"]]
    # What the layers have in common is done once, for all of them.
    own = [
        nodes
        for nodes in ran
        if len(nodes) < 30 and any("_proj" in n or "/attn/" in n for n in nodes)
    ]
    assert len(own) == 6 * 30 and len(ran) <= len(own) + 16


def test_the_benchmark_times_llama_cpp_on_the_same_weights(export, scratch):
    flags = f"--decoder={export('builder')}", "--depth=4", "--rounds=1", "--flags=--target=cpu"
    call(sys.executable, "-m", "tools.bench", *flags, "--variant=cpu", f"--json={scratch}/times")
    report = json.loads((scratch / "times").read_text())
    assert list(report["milliseconds"]) == ["vkmlc (cpu)", "llama.cpp"], report["facts"]
    assert all(len(row) == 2 and min(row) > 0 for row in report["milliseconds"].values())


def test_chat_remembers_the_conversation(python, export):
    questions = "What is the capital of France?", "Which river flows through that city?"
    folder = export("builder")
    text = python("chat", CHAT, folder, *questions, "--temperature=0", "--max-tokens=30")
    assert "Paris" in text and "Seine" in text and "assistant" not in text
    with pytest.raises(EngineError, match=r"error: .*context of 8 tokens"):
        python("chat", CHAT, folder, *questions, "--context=8")


def test_whisper_transcribes_a_stereo_file_at_another_rate(python, export, scratch, voice):
    model, inputs = voice
    speaker = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    feeds = {info.name: value for info, value in zip(speaker.get_inputs(), inputs, strict=True)}
    sound = speaker.run(None, feeds)[0].ravel()
    with wave.open(str(scratch / "fox.wav"), "wb") as file:
        file.setparams((2, 2, 22050, 0, "NONE", ""))
        file.writeframes(np.int16(np.repeat(sound, 2) * 30000).tobytes())
    text = python("transcribe", EXAMPLES / "transcribe.py", export("whisper"), "fox.wav")
    assert "The quick brown" in text
    assert text.strip() == python("transcribe", "-c", IN_PYTORCH).strip()
