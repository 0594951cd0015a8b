"""Name what photographs show. The pack crops, scales and normalises them on the device."""

import argparse
from pathlib import Path

import numpy as np
import vkmlc
from PIL import Image, ImageOps

IMAGENET = "crop,area,mean=0.485:0.456:0.406,std=0.229:0.224:0.225"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the ONNX file that export.py wrote")
    parser.add_argument("photographs", type=Path, nargs="+")
    args = parser.parse_args()
    classes = args.model.with_suffix(".txt").read_text(encoding="utf-8").splitlines()
    session = vkmlc.InferenceSession(args.model, images={"photo": IMAGENET})
    for path in args.photographs:
        pixels = np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGBA"))
        [[scores]] = session.run(None, {"photo": pixels})
        certainty = 1 / np.exp(scores - scores.max()).sum()
        print(f"{path.name}: {classes[scores.argmax()]} ({certainty:.0%})")


if __name__ == "__main__":
    main()
