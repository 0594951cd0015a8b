"""Trained models from Hugging Face, against ONNX Runtime."""

import json
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image, ImageOps

from tools.bench.engine import ROOT, call

pytestmark = pytest.mark.full

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."  # noqa: RUF001


def distance(got, want):
    assert got.shape == want.shape
    return np.linalg.norm(got - want) / np.linalg.norm(want)


def oracle(model):
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    names = [info.name for info in session.get_inputs()]
    return lambda *inputs: session.run(None, dict(zip(names, inputs, strict=True)))


@pytest.fixture
def compiled():
    """Makes of a model a function from its inputs to its outputs."""
    with tempfile.TemporaryDirectory() as folder:

        def make(model, *flags):
            pack = Path(folder, Path(model).stem + "".join(flags))
            call("vkmlc", model, "-o", pack, *flags)
            count = len(onnx.load(model, load_external_data=False).graph.output)
            outputs = [Path(folder, f"out{i}.npy") for i in range(count)]

            def run(*inputs):
                for i, value in enumerate(inputs):
                    np.save(Path(folder, f"in{i}.npy"), value)
                files = [f"--input={folder}/in{i}.npy" for i in range(len(inputs))]
                call("vkpack", "run", pack, *files, *(f"--output={file}" for file in outputs))
                return [np.load(file) for file in outputs]

            return run

        yield make


@pytest.fixture(scope="module")
def download(modules):
    return modules("huggingface_hub").hf_hub_download


@pytest.fixture(scope="module")
def exports(exported):
    return exported(ROOT / "tools/zoo/export_trained.py", "trained")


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


def test_int8_embeddings_are_within_the_models_own_rounding_noise(compiled, download):
    model = download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    ids = np.random.default_rng(0).integers(1000, 20000, (2, 24))
    inputs = ids, np.ones_like(ids), np.zeros_like(ids)
    want = oracle(model)(*inputs)[0]
    in_floats = oracle(download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))(*inputs)[0]
    got = compiled(model)(*inputs)[0]
    assert distance(got, want) < distance(in_floats, want)


def test_a_voice_gives_the_same_sound(compiled, voice):
    model, inputs = voice
    error = distance(compiled(model)(*inputs)[0], oracle(model)(*inputs)[0])
    assert error < 1e-3


def test_a_detector_gives_the_same_scores_and_boxes(compiled, exports):
    pixels = np.random.default_rng(0).normal(size=(1, 3, 10, 13)).astype("f")
    pixels = pixels.repeat(32, 2).repeat(32, 3)
    model = exports / "detr.onnx"
    for got, want in zip(compiled(model)(pixels), oracle(model)(pixels), strict=True):
        assert distance(got, want) < 1e-4


def test_fp16_gives_photographs_the_same_class(compiled, resnet18, photographs):
    in_floats, in_halves = compiled(resnet18), compiled(resnet18, "--precision=fp16")
    classes = set()
    for path in photographs.values():
        pixels = np.asarray(ImageOps.fit(Image.open(path).convert("RGB"), (224, 224))) / 255
        pixels = np.float32((pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225])
        want, got = (run(pixels.transpose(2, 0, 1)[None])[0] for run in (in_floats, in_halves))
        assert got.argmax() == want.argmax() and 0 < distance(got, want) < 1e-2
        classes.add(got.argmax())
    assert len(classes) == len(photographs)


def log_mel(sound, rate):
    """Whisper's 80 bands of 30 seconds."""
    times = np.arange(30 * 16000) * rate / 16000
    samples = np.pad(np.interp(times, np.arange(sound.size), sound, right=0), 200, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(samples, 400)[::160][:3000]
    power = abs(np.fft.rfft(frames * np.hanning(401)[:-1])) ** 2
    # Slaney's scale is linear up to 1 kHz, which is its 15, and logarithmic above.
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(8) / step, 82)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * step))
    filters = [
        np.interp(np.arange(201) * 40, edges[i : i + 3], [0, 2 / (edges[i + 2] - edges[i]), 0])
        for i in range(80)
    ]
    bands = np.log10(np.maximum(np.array(filters) @ power.T, 1e-10))
    return np.float32((np.maximum(bands, bands.max() - 8) + 4) / 4)[None]


def test_speech_gets_the_same_transcript(compiled, exports, voice, download, modules):
    tokenizer = modules("tokenizers").Tokenizer.from_file(
        download("openai/whisper-tiny", "tokenizer.json")
    )
    model, inputs = voice
    features = log_mel(oracle(model)(*inputs)[0].ravel(), 22050)

    def transcribe(load):
        speech = load(exports / "whisper_encoder.onnx")(features)[0]
        decode = load(exports / "whisper_decoder.onnx")
        prompt = "startoftranscript", "en", "transcribe", "notimestamps"
        ids = [tokenizer.token_to_id(f"<|{name}|>") for name in prompt]
        while len(ids) < 30 and ids[-1] != tokenizer.token_to_id("<|endoftext|>"):
            ids.append(int(decode(np.int64([ids]), speech)[0].argmax()))
        return tokenizer.decode(ids)

    transcript = transcribe(compiled)
    assert transcript == transcribe(oracle) and "The quick brown" in transcript
