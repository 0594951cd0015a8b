"""Answer a prompt token by token, with the key-value cache held on the device."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream
from vkmlc import InferenceSession, RunError

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
END_OF_TURN = "<|im_end|>"
# What the model's chat template makes of one question.
CHAT = (
    "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face"
    "<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
)


def load_tokenizer() -> Tokenizer:
    return Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))


def generate(session: InferenceSession, prompt: Sequence[int]) -> Iterator[int]:
    """The likeliest next token, without end. The first run takes the prompt, the rest one token."""
    session.reset_states()
    tokens, past = prompt, 0
    while True:
        total = past + len(tokens)
        inputs = {
            "input_ids": np.array([tokens], np.int64),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(past, total, dtype=np.int64)[None],
        }
        [logits] = session.run(["logits"], inputs)
        token = int(logits[0, -1].argmax())
        yield token
        tokens, past = [token], total


def answer(pack: Path, prompt: str, max_tokens: int) -> None:
    session = InferenceSession(pack)
    tokenizer = load_tokenizer()
    # A token may end inside a character, so the stream holds text back until it is whole.
    stream = DecodeStream(skip_special_tokens=True)
    tokens = generate(session, tokenizer.encode(CHAT.format(prompt)).ids)
    for token in islice(tokens, max_tokens):
        if token == tokenizer.token_to_id(END_OF_TURN):
            break
        print(stream.step(tokenizer, token) or "", end="", flush=True)
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pack", type=Path, help="compiled with --state from what export.py wrote")
    parser.add_argument("prompt")
    parser.add_argument("--max-tokens", type=int, default=200, metavar="N", help="default 200")
    args = parser.parse_args()
    if args.max_tokens < 1:
        parser.error("--max-tokens must be at least 1")
    try:
        answer(args.pack, args.prompt, args.max_tokens)
    except (RunError, OSError, ValueError) as problem:
        sys.exit(f"error: {problem}")


if __name__ == "__main__":
    main()
