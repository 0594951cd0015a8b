"""A language model with 4-bit weights beside llama.cpp: a prompt, and a token at several depths."""

import json
import sys
import timeit
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from tools.bench.decoding import STATE_FLAG
from tools.bench.device import Device
from tools.bench.engine import EngineError, call
from tools.bench.llama_engine import Llama
from tools.bench.report import CANNOT_RUN, ours, section

PEER, PROMPT_LENGTH, DEPTHS = "llama.cpp", 128, (64, 512, 2048)
# Both engines must continue this alike. Each word is a token of a byte-level vocabulary.
SENTENCE, CHECKED_TOKENS, SPACE = "The capital of France is", 4, "Ġ"


@dataclass
class LanguageReport:
    facts: dict[str, str]
    depths: Sequence[int]
    # By engine: the prompt's, then a token's at each depth.
    milliseconds: dict[str, list[float]] = field(default_factory=dict)
    # The same on one thread, where the device is a CPU.
    one_thread: dict[str, list[float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Decoder:
    pack: Path

    def inputs(self, tokens: Sequence[int], past: int) -> list[str]:
        arrays = {"input_ids": [tokens], "attention_mask": [[1] * (past + len(tokens))]}
        for name, value in arrays.items():
            np.save(self.pack.with_name(f"{name}.npy"), np.array(value, np.int64))
        return [f"--input={name}={self.pack.with_name(name)}.npy" for name in arrays]

    def complete(self, vocabulary: dict[str, int], variant: str) -> str:
        tokens = [vocabulary[word] for word in SENTENCE.replace(" ", f" {SPACE}").split()]
        file = self.pack.with_name("token.npy")
        for _ in range(CHECKED_TOKENS):
            output = f"--output=next_token={file}"
            call(
                "vkpack", "run", self.pack, *self.inputs(tokens, 0), output, f"--variant={variant}"
            )
            tokens.append(np.load(file).item())
        words = {token: word for word, token in vocabulary.items()}
        return "".join(map(words.__getitem__, tokens)).replace(SPACE, " ")

    def time(
        self, length: int, past: int, rounds: int, variant: str | None, alone: bool = False
    ) -> tuple[str, float]:
        """Each token has a new length, so binding that is part of its time."""
        flags = [f"--dim=past_sequence_length={past}", f"--runs={rounds}", "--warm-up=1", "--json"]
        flags += [f"--variant={variant}"] if variant else []
        inputs = self.inputs(range(length), past)
        env = {"LP_NUM_THREADS": "1"} if alone else {}
        reply = json.loads(call("vkpack", "bench", self.pack, *inputs, *flags, env=env))
        return reply["variant"], reply["min_ms"] + reply["bind_ms"]


def time_onnxruntime(model: Path, steps: Sequence[tuple[int, int]], rounds: int) -> list[float]:
    """On one thread, so that its time is processor time."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    decoder = json.loads(model.with_name("genai_config.json").read_bytes())["model"]["decoder"]
    times = []
    for length, past in steps:
        cache = np.zeros((1, decoder["num_key_value_heads"], past, decoder["head_size"]), "f")
        feeds = {info.name: cache for info in session.get_inputs()} | {
            "input_ids": np.arange(length)[None],
            "attention_mask": np.ones((1, past + length), np.int64),
        }
        runs = timeit.repeat(partial(session.run, None, feeds), number=1, repeat=rounds + 1)
        times.append(1e3 * min(runs))
    return times


@dataclass(frozen=True)
class Study:
    export: Path
    work: Path
    flags: Sequence[str]
    variants: Sequence[str]
    rounds: int

    def run(self, report: LanguageReport, device: Device, installs: bool) -> None:
        decoder = Decoder(self.work / "model.vkpack")
        flags = STATE_FLAG, "--next-token=greedy", "--dim=batch_size=1", *self.flags
        call("vkmlc", self.export / "model.onnx", "-o", decoder.pack, *flags)
        vocabulary = json.loads((self.export / "tokenizer.json").read_bytes())["model"]["vocab"]
        texts, steps = set(), [(PROMPT_LENGTH, 0), *((1, depth) for depth in report.depths)]
        for variant in dict.fromkeys([decoder.time(1, 0, 1, None)[0], *self.variants]):
            print(f"timing {ours(variant)}", file=sys.stderr)
            texts.add(decoder.complete(vocabulary, variant))
            times = [decoder.time(*step, self.rounds, variant)[1] for step in steps]
            report.milliseconds[ours(variant)] = times
        if ours("cpu") in report.milliseconds:
            times = [decoder.time(*step, self.rounds, "cpu", alone=True)[1] for step in steps]
            report.one_thread = {
                ours("cpu"): times,
                "ONNX Runtime": time_onnxruntime(self.export / "model.onnx", steps, self.rounds),
            }
        if len(texts) > 1:
            raise EngineError(f"the variants differ: {sorted(texts)}")
        report.facts["Checked"] = text = texts.pop()
        try:
            print(f"timing {PEER}", file=sys.stderr)
            llama = Llama.of(self.export, self.work, device, installs)
            if (theirs := llama.complete(SENTENCE, CHECKED_TOKENS).strip()) != text:
                raise EngineError(f"it says {theirs!r}")
            report.milliseconds[PEER] = llama.time(PROMPT_LENGTH, report.depths, self.rounds)
        except EngineError as problem:
            report.facts[PEER] = f"{CANNOT_RUN}: {problem}"


def markdown(report: LanguageReport) -> str:
    header = [
        "ms",
        f"A prompt of {PROMPT_LENGTH}",
        *(f"A token after {n:,}" for n in report.depths),
    ]
    rows = [[name, *(f"{ms:,.1f}" for ms in row)] for name, row in report.milliseconds.items()]
    rows += [
        [f"{name}, one thread", *(f"{ms:,.1f}" for ms in row)]
        for name, row in report.one_thread.items()
    ]
    if peer := report.milliseconds.get(PEER):
        rows += [
            [f"{PEER} / {name}", *(f"{ratio:.2f}" for ratio in np.divide(peer, row))]
            for name, row in report.milliseconds.items()
            if name != PEER
        ]
    facts = (f"- {name}: {value}" for name, value in report.facts.items())
    return "\n".join([*section(header, rows), *facts])
