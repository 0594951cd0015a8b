"""Turn a picture of one digit into the network's input, for training and for the demo alike."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

SIDE = 28
DIGIT_SIDE = 20


def to_input(picture: Image.Image) -> NDArray[np.float32]:
    """A SIDE x SIDE array from 0 (paper) to 1 (ink), with the digit scaled and centred."""
    paper = Image.new("RGBA", picture.size, "white")
    grey = ImageOps.autocontrast(Image.alpha_composite(paper, picture.convert("RGBA")).convert("L"))
    if np.median(np.asarray(grey)) > 127:  # most of a picture is paper
        grey = ImageOps.invert(grey)
    box = grey.point(lambda level: 255 * (level > 127)).getbbox()
    if box is None:
        raise ValueError("the picture is blank")
    digit = ImageOps.pad(grey.crop(box), (DIGIT_SIDE, DIGIT_SIDE), Image.Resampling.BILINEAR)
    framed = ImageOps.expand(digit, (SIDE - DIGIT_SIDE) // 2)
    return (np.asarray(framed) / 255).astype(np.float32)
