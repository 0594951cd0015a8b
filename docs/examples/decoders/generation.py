"""The decoding loop. The KV cache stays on the device, which also picks each token."""

from collections.abc import Iterator, Sequence

import numpy as np
import packs
import vkmlc

# A prompt goes in chunks of so many tokens, which bounds a run's memory.
CHUNK = 256


def flags_for(context: int) -> list[str]:
    ranges = "batch_size=1", f"sequence_length=1..{CHUNK}", f"past_sequence_length=0..{context - 1}"
    return [packs.CACHES, "--next-token=sample", *(f"--dim={each}" for each in ranges)]


class Decoder:
    def __init__(
        self, session: vkmlc.InferenceSession, context: int, temperature: float, top_p: float
    ) -> None:
        self.session, self.context = session, context
        self.settings = {"temperature": np.float32(temperature), "top_p": np.float32(top_p)}
        self.cached: list[int] = []

    def step(self, tokens: Sequence[int]) -> int:
        past, total = len(self.cached), len(self.cached) + len(tokens)
        # Exports differ in which of these they take.
        known = self.settings | {
            "input_ids": np.array([tokens], np.int64),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(past, total, dtype=np.int64)[None],
            "use_cache_branch": np.array([past > 0]),
        }
        taken = {each.name for each in self.session.get_inputs()}
        [token] = self.session.run(None, {name: known[name] for name in taken & known.keys()})
        self.cached += tokens
        return int(token.item())

    def generate(self, prompt: list[int]) -> Iterator[int]:
        """What follows `prompt`, without end. The part that the cache holds is not run again."""
        pairs = enumerate(zip(self.cached, prompt[:-1], strict=False))
        kept = next((i for i, (a, b) in pairs if a != b), min(len(self.cached), len(prompt) - 1))
        if kept < len(self.cached):
            self.session.truncate_states(kept)
            del self.cached[kept:]
        fresh = prompt[len(self.cached) :]
        while len(self.cached) + len(fresh) <= self.context:
            for start in range(0, len(fresh), CHUNK):
                token = self.step(fresh[start : start + CHUNK])
            yield token
            fresh = [token]
        raise ValueError(f"the conversation is longer than its context of {self.context} tokens")
