"""Read the text in pictures with RapidOCR, unchanged, on a Vulkan device.

pip install rapidocr onnxruntime, and vkmlc's wheel
python read_text.py PICTURE...
"""

import sys
from typing import Any

import onnxruntime
import vkmlc


def use_vulkan() -> None:
    """For a library that makes its own sessions, and names only the providers that it knows."""
    create = onnxruntime.InferenceSession.__init__

    def create_on_vulkan(session: Any, model: Any, sess_options: Any = None, **_: Any) -> None:
        create(session, model, vkmlc.provider.add_to(sess_options or onnxruntime.SessionOptions()))

    onnxruntime.InferenceSession.__init__ = create_on_vulkan


def main(pictures: list[str]) -> None:
    from rapidocr import RapidOCR

    use_vulkan()
    reader = RapidOCR(params={"Global.log_level": "error"})
    for picture in pictures:
        print(*reader(picture).txts or (), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
