"""Export a Hugging Face language model to ONNX, as one step with a key-value cache.

The step takes new tokens and `past_key_values.*`. It gives the logits of the next token and
`present.*`. The file is left as torch.onnx.export writes it.
"""

import argparse
from pathlib import Path

import torch
import transformers
from torch import Tensor, nn

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Step(nn.Module):
    """ONNX has no cache object, so its tensors go in and out one by one."""

    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        ids, mask, positions, *past = inputs
        cache = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
        logits = self.net(
            input_ids=ids, attention_mask=mask, position_ids=positions,
            past_key_values=cache, use_cache=True, logits_to_keep=1,
        ).logits  # fmt: skip
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


def export(name: str, path: Path) -> None:
    net = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    config = net.config
    slots = [f"{i}.{kind}" for i in range(config.num_hidden_layers) for kind in ("key", "value")]
    past, length = 7, 3  # PyTorch would take a size of 0 or 1 for a constant
    inputs = {
        "input_ids": torch.zeros(1, length, dtype=torch.int64),
        "attention_mask": torch.ones(1, past + length, dtype=torch.int64),
        "position_ids": torch.arange(past, past + length)[None],
    }
    axes = [
        {1: "sequence_length"},
        {1: "past_sequence_length + sequence_length"},
        {1: "sequence_length"},
    ]
    cache_shape = (1, config.num_key_value_heads, past, config.head_dim)
    for slot in slots:
        inputs[f"past_key_values.{slot}"] = torch.zeros(cache_shape)
        axes.append({2: "past_sequence_length"})
    with torch.no_grad():
        torch.onnx.export(
            Step(net).eval(), tuple(inputs.values()), path, input_names=list(inputs),
            output_names=["logits", *(f"present.{slot}" for slot in slots)],
            dynamic_shapes=(tuple(axes),), opset_version=18, dynamo=True, verbose=False,
        )  # fmt: skip


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the ONNX file; its weights go beside it")
    parser.add_argument("--model", default=MODEL, help=f"of Llama's kind (default {MODEL})")
    args = parser.parse_args()
    export(args.model, args.output)
