"""Chat with a language model, whose answers are printed token by token."""

import argparse
import random
import subprocess
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path

import packs
import transformers
from generation import Decoder, flags_for
from tokenizers.decoders import DecodeStream


def export(model: str, folder: Path, precision: str = "int4", provider: str = "cpu") -> None:
    """By ONNX Runtime GenAI's builder."""
    builder = distribution("onnxruntime-genai").locate_file("onnxruntime_genai/models/builder.py")
    source = "--input" if Path(model).is_dir() else "--model_name"
    command = [sys.executable, str(builder), source, model, "--output", str(folder)]
    command += ["--precision", precision, "--execution_provider", provider]
    with tempfile.TemporaryDirectory() as downloads:
        command += ["--cache_dir", downloads, "--extra_options", "hf_token=false"]
        subprocess.run(command, check=True, stdout=sys.stderr)


def chat(args: argparse.Namespace) -> None:
    model = packs.find_export(args.model, "model.onnx", export)
    tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)
    session = packs.load(model, flags_for(args.context), args.seed)
    decoder = Decoder(session, args.context, args.temperature, args.top_p)
    messages = []
    for question in args.questions or sys.stdin:
        messages.append({"role": "user", "content": question.strip()})
        text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        # A token may end inside a character, so the stream holds text back until it is whole.
        stream = DecodeStream(skip_special_tokens=True)
        pieces: list[str] = []
        for token in decoder.generate(tokenizer.encode(text, add_special_tokens=False)):
            if token == tokenizer.eos_token_id or len(pieces) == args.max_tokens:
                break
            pieces.append(stream.step(tokenizer.backend_tokenizer, token) or "")
            print(pieces[-1], end="", flush=True)
        print(flush=True)
        messages.append({"role": "assistant", "content": "".join(pieces)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a name on Hugging Face, or a folder")
    parser.add_argument("questions", nargs="*", help="by default, the lines of standard input")
    parser.add_argument("--temperature", type=float, default=0.2, help="0 is greedy; default 0.2")
    parser.add_argument("--top-p", type=float, default=0.9, help="default 0.9")
    parser.add_argument("--seed", type=int, default=random.getrandbits(32))
    parser.add_argument("--context", type=int, default=2048, metavar="N", help="default 2048")
    parser.add_argument("--max-tokens", type=int, default=300, metavar="N", help="of an answer")
    try:
        chat(parser.parse_intermixed_args())
    except (RuntimeError, OSError, ValueError, subprocess.CalledProcessError) as problem:
        sys.exit(f"error: {problem}")


if __name__ == "__main__":
    main()
