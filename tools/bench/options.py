"""What the command lines of the benchmark and of the script for a GPU machine share."""

import argparse
from collections.abc import Callable, Sequence

GROUPS = {
    "convolutional": [
        "resnet18", "resnet50", "mobilenet_v2", "efficientnet_b0", "yolov8n", "srvgg",
    ],
    "transformers": ["vit_tiny", "minilm", "whisper_tiny_encoder"],
    "decoding": ["llama_tiny_kv"],
}  # fmt: skip
PRECISIONS = ("fp32", "fp16")
FP16_BOUND = 1e-2  # on the relative L2 error of an fp16 pack


def expand(names: Sequence[str]) -> list[str]:
    """The models that names and groups stand for: all of them, if there are no names."""
    models = (model for name in names or GROUPS for model in GROUPS.get(name, [name]))
    return list(dict.fromkeys(models))


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def some_of(choices: Sequence[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = [] if text == "none" else text.split(",")
        if unknown := [name for name in names if name not in choices]:
            raise argparse.ArgumentTypeError(f"{unknown[0]} is not one of {', '.join(choices)}")
        return names

    return parse
