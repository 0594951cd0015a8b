"""Compile digits.onnx with vkmlc, and read the digit in a picture with vkpack."""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from picture import to_input
from PIL import Image, ImageOps

HERE = Path(__file__).parent
SHADES = " .+#"


def run(command: str, folder: Path) -> str:
    print(f"$ {command}", flush=True)
    done = subprocess.run(shlex.split(command), cwd=folder, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:  # the tool has said why
        sys.exit(1)
    return done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument("picture", nargs="?", type=Path, default=HERE / "digit.png")
    picture = parser.parse_args().picture
    try:
        image = to_input(ImageOps.exif_transpose(Image.open(picture)))
    except (OSError, ValueError) as problem:
        sys.exit(f"{picture}: error: {problem}")

    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        shutil.copy(HERE / "digits.onnx", work)
        np.save(work / "image.npy", image[None, None])
        run("vkmlc digits.onnx -o digits.vkpack", work)
        run("vkpack run digits.vkpack --input image.npy --output answer.npy", work)
        timing = json.loads(run("vkpack bench digits.vkpack --input image.npy --json", work))
        [probabilities] = np.load(work / "answer.npy")

    # Every other row, as a character is twice as tall as it is wide.
    for row in image[2:-2:2]:
        print("".join(SHADES[round(ink * (len(SHADES) - 1))] for ink in row).rstrip())
    print(f"Answer: {probabilities.argmax()} ({probabilities.max():.1%} sure)")
    print(f"Device: {timing['device']}, {timing['variant']} kernels")
    print(f"Time:   {timing['median_ms']:.2f} ms a call")


if __name__ == "__main__":
    main()
