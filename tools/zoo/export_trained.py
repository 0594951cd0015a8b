"""Export trained models from Hugging Face that are not published as ONNX files."""

import argparse
from pathlib import Path

import torch
import transformers
from torch import Tensor, nn


class Call(nn.Module):
    """Gives `net` its inputs by name, and takes the named fields of its result."""

    def __init__(self, net: nn.Module, inputs: list[str], outputs: list[str]) -> None:
        super().__init__()
        self.net, self.inputs, self.outputs = net, inputs, outputs

    def forward(self, *values: Tensor) -> tuple[Tensor, ...]:
        result = self.net(**dict(zip(self.inputs, values, strict=True)))
        return tuple(result[name] for name in self.outputs)


class WhisperDecoder(nn.Module):
    """The logits of the next token, with no cache."""

    def __init__(self, whisper: nn.Module) -> None:
        super().__init__()
        self.decoder, self.head = whisper.model.decoder, whisper.proj_out

    def forward(self, ids: Tensor, speech: Tensor) -> Tensor:
        states = self.decoder(input_ids=ids, encoder_hidden_states=speech, use_cache=False)
        return self.head(states.last_hidden_state[:, -1])


def export(net: nn.Module, inputs: tuple[Tensor, ...], path: Path, axes: object = None) -> None:
    with torch.no_grad():
        torch.onnx.export(
            net.eval(), inputs, path, dynamic_shapes=axes, opset_version=18, dynamo=True,
            verbose=False,
        )  # fmt: skip


def export_whisper(folder: Path) -> None:
    net = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    encoder = Call(net.model.encoder, ["input_features"], ["last_hidden_state"])
    export(encoder, (torch.zeros(1, 80, 3000),), folder / "whisper_encoder.onnx")
    inputs = torch.zeros(1, 4, dtype=torch.int64), torch.zeros(1, 1500, net.config.d_model)
    export(WhisperDecoder(net), inputs, folder / "whisper_decoder.onnx", ({1: "length"}, None))


def export_detr(folder: Path) -> None:
    net = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    detector = Call(net, ["pixel_values"], ["logits", "pred_boxes"])
    export(detector, (torch.zeros(1, 3, 320, 416),), folder / "detr.onnx")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    output = parser.parse_args().folder
    export_whisper(output)
    export_detr(output)
