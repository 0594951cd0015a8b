"""Compile digits.onnx and read the digit in a picture, with the Python package."""

import sys
from pathlib import Path

import vkmlc
from picture import to_input
from PIL import Image

here = Path(__file__).parent
image = to_input(Image.open(sys.argv[1] if len(sys.argv) > 1 else here / "digit.png"))
session = vkmlc.InferenceSession(here / "digits.onnx")
[probabilities] = session.run(None, {"image": image[None, None]})
print(f"{probabilities.argmax()} ({probabilities.max():.1%} sure, on {session.device})")
