"""The zoo: stock exports of real architectures, made on first use."""

from pathlib import Path

from harness import command

MODELS = [
    *("resnet18", "resnet50", "mobilenet_v2", "efficientnet_b0", "yolov8n", "srvgg"),
    *("vit_tiny", "minilm", "whisper_tiny_encoder"),
    *("minilm_dynamic", "unet_dynamic", "llama_tiny_kv", "bilstm_tagger"),
]


def export_zoo(*names):
    """Returns the folder that holds a folder for each model."""
    done = command(Path(__file__).parents[3] / "dev", "zoo", *names, timeout=1800)
    assert done.returncode == 0, done.stderr
    return Path(done.stdout.splitlines()[-1])
