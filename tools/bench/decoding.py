"""Steps of a language model with a cache of keys and values."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

from tools.bench.case import Array, Case, load_case

DECODER = "llama_tiny_kv"
PAST = "past_key_values."
STATE_FLAG = f"--state={PAST}*=present.*"
PAST_LENGTH = 256


def decoder_feed(folder: Path, past: int, length: int) -> dict[str, Array]:
    random = np.random.default_rng(0)
    feed: dict[str, Array] = {
        "input_ids": random.integers(1000, size=(1, length)),
        "attention_mask": np.ones((1, past + length), np.int64),
        "position_ids": np.arange(past, past + length)[None],
    }
    for info in onnx.load(folder / "model.onnx", load_external_data=False).graph.input:
        if info.name.startswith(PAST):
            shape = [dim.dim_value or past for dim in info.type.tensor_type.shape.dim]
            feed[info.name] = random.standard_normal(shape, np.float32)
    return feed


def load_step(folder: Path, work: Path) -> Case:
    """One token after PAST_LENGTH."""
    case = load_case(folder, work, decoder_feed(folder, PAST_LENGTH, 1))
    return replace(case, state=tuple(name for name in case.inputs if name.startswith(PAST)))
