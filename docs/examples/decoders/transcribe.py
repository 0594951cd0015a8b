"""Transcribe a sound file with Whisper. The decoder's caches stay on the device."""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import packs
import soundfile
import soxr
import transformers
import vkmlc
from numpy.typing import NDArray

ENCODER_FLAGS = ["--dim=batch_size=1"]
DECODER_FLAGS = [packs.CACHES, "--next-token=logits", "--dim=batch_size=1"]


def export(model: str, folder: Path) -> None:
    from optimum.exporters.onnx import main_export  # It takes seconds to import.

    main_export(model, folder, task="automatic-speech-recognition-with-past", do_validation=False)


def decode(
    decoder: vkmlc.InferenceSession, speech: NDArray[Any], config: Any, language: str | None
) -> Iterator[int]:
    """The tokens of one window of sound, by greedy search."""

    def step(tokens: list[int], is_cached: bool) -> NDArray[Any]:
        # The first run of a window puts the speech into the cache, so no later one needs it.
        inputs = {
            "input_ids": np.array([tokens], np.int64),
            "encoder_hidden_states": speech[:, :0] if is_cached else speech,
            "use_cache_branch": np.array([is_cached]),
        }
        logits: NDArray[Any] = decoder.run(None, inputs)[0][0, 0].copy()
        return logits

    prompt = [config.decoder_start_token_id]
    if config.is_multilingual:
        languages = config.lang_to_id
        if language is None:
            prompt.append(max(languages.values(), key=step(prompt, False).item))
        elif f"<|{language}|>" in languages:
            prompt.append(languages[f"<|{language}|>"])
        else:
            raise ValueError(f'the model knows no language "{language}"; give a code such as en')
        prompt.append(config.task_to_id["transcribe"])
    prompt.append(config.no_timestamps_token_id)
    logits = step(prompt, False)
    logits[config.begin_suppress_tokens] = -np.inf
    for _ in range(config.max_length - len(prompt)):
        logits[config.suppress_tokens] = -np.inf
        if (token := int(logits.argmax())) == config.eos_token_id:
            return
        yield token
        logits = step([token], True)


def transcribe(model: str, sound: Path, language: str | None) -> Iterator[str]:
    samples, rate = soundfile.read(sound, dtype="float32", always_2d=True)
    merged = packs.find_export(model, "decoder_model_merged.onnx", export)
    encoder = packs.load(merged.with_name("encoder_model.onnx"), ENCODER_FLAGS)
    decoder = packs.load(merged, DECODER_FLAGS)
    config = transformers.GenerationConfig.from_pretrained(model)
    processor = transformers.AutoProcessor.from_pretrained(model)
    extract = processor.feature_extractor
    samples = soxr.resample(samples.mean(axis=1), rate, extract.sampling_rate)
    for start in range(0, samples.size, extract.n_samples):
        window = samples[start : start + extract.n_samples]
        features = extract(window, sampling_rate=extract.sampling_rate, return_tensors="np")
        [speech] = encoder.run(None, {"input_features": features.input_features})
        yield processor.decode(list(decode(decoder, speech, config, language))).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a name on Hugging Face, or a folder")
    parser.add_argument("sound", type=Path, help="WAV, FLAC, Ogg or MP3, at any rate")
    parser.add_argument("--language", help="a code such as en; by default it is detected")
    args = parser.parse_args()
    try:
        for text in transcribe(args.model, args.sound, args.language):
            print(text, flush=True)
    except (RuntimeError, OSError, ValueError, subprocess.CalledProcessError) as problem:
        sys.exit(f"error: {problem}")


if __name__ == "__main__":
    main()
