"""Export ResNet-18 with its ImageNet weights from Hugging Face, and the names of its classes."""

import argparse
from pathlib import Path

import timm
import torch

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the ONNX file to write")
    path = parser.parse_args().model
    net = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    # The exporter's optimiser changes this network's answers, in any engine.
    torch.onnx.export(
        net, (torch.zeros(1, 3, 224, 224),), path, input_names=["photo"], output_names=["scores"],
        opset_version=18, dynamo=True, optimize=False, verbose=False,
    )  # fmt: skip
    classes = timm.data.ImageNetInfo()
    names = map(classes.index_to_description, range(classes.num_classes()))
    path.with_suffix(".txt").write_text("\n".join(names), encoding="utf-8")
