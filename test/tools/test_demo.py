import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image, ImageDraw, ImageFont

DEMO = Path(__file__).parents[2] / "docs/examples/digits/demo.py"


def demo(*arguments):
    return subprocess.run([sys.executable, DEMO, *arguments], capture_output=True, text=True)


def test_demo_prints_answer_device_and_time():
    done = demo()
    assert done.returncode == 0, done.stderr
    answer, device, time = done.stdout.splitlines()[-3:]
    assert answer.startswith("Answer: 5 ")
    assert device.startswith("Device: ")
    assert float(time.split()[1]) > 0


@pytest.mark.parametrize(
    ("digit", "mode", "ink", "paper"),
    [(2, "RGB", "yellow", "navy"), (7, "RGBA", "black", (0, 0, 0, 0))],
)
def test_demo_reads_an_off_centre_digit_in_any_colours(tmp_path, digit, mode, ink, paper):
    picture = Image.new(mode, (400, 250), paper)
    ImageDraw.Draw(picture).text((250, 30), str(digit), ink, ImageFont.load_default(150))
    picture.save(tmp_path / "picture.png")
    done = demo(tmp_path / "picture.png")
    assert f"Answer: {digit} " in done.stdout, done.stderr


@pytest.mark.parametrize("name", ["missing.png", "text.png", "blank.png"])
def test_demo_refuses_a_picture_without_a_digit(tmp_path, name):
    (tmp_path / "text.png").write_text("not a picture")
    Image.new("L", (50, 50), "white").save(tmp_path / "blank.png")
    done = demo(tmp_path / name)
    assert done.returncode == 1
    assert f"{name}: error:" in done.stderr
