"""Find the sentences that are nearest in meaning to each query."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer
from vkmlc import InferenceSession, RunError

MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256  # the model's authors cut longer texts here
BATCH_SIZE = 32
MATCH_COUNT = 2


def load_tokenizer() -> Tokenizer:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    # The file pads to a fixed length. The pack takes any, so pad only to a batch's longest.
    tokenizer.enable_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    return tokenizer


def embed(
    session: InferenceSession, tokenizer: Tokenizer, sentences: Sequence[str]
) -> NDArray[np.float32]:
    """A unit vector for each sentence: the direction of the mean of its tokens' vectors."""
    sums = []
    for start in range(0, len(sentences), BATCH_SIZE):
        batch = tokenizer.encode_batch(sentences[start : start + BATCH_SIZE])
        ids = np.array([sentence.ids for sentence in batch], np.int64)
        mask = np.array([sentence.attention_mask for sentence in batch], np.int64)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        [states] = session.run(["last_hidden_state"], inputs)
        sums.append((states * mask[..., None]).sum(axis=1))
    vectors = np.concatenate(sums)
    units: NDArray[np.float32] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return units


def search(pack: Path, file: Path, queries: Sequence[str]) -> None:
    sentences = [line for line in file.read_text("utf-8", "replace").splitlines() if line.strip()]
    if not sentences:
        sys.exit(f"error: {file} has no sentences")
    session = InferenceSession(pack)
    tokenizer = load_tokenizer()
    index = embed(session, tokenizer, sentences)
    for query in queries:
        scores = index @ embed(session, tokenizer, [query])[0]
        print(query)
        for match in np.argsort(-scores)[:MATCH_COUNT]:
            print(f"  {scores[match]:5.2f}  {sentences[match]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("pack", type=Path, help=f"compiled from {MODEL}")
    add("queries", nargs="+", metavar="query")
    add("--sentences", type=Path, default=Path(__file__).with_name("sentences.txt"),
        metavar="FILE", help="one on each line")  # fmt: skip
    args = parser.parse_args()
    try:
        search(args.pack, args.sentences, args.queries)
    except (RunError, OSError, ValueError) as problem:
        sys.exit(f"error: {problem}")


if __name__ == "__main__":
    main()
