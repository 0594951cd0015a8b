"""Export Depth Anything's small network, with DINOv2's trained backbone and a seeded head."""

import argparse
from pathlib import Path

import torch
import transformers
from export_trained import Call, export

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    output = parser.parse_args().output
    torch.manual_seed(0)
    net = transformers.DepthAnythingForDepthEstimation(
        transformers.DepthAnythingConfig(depth_estimation_type="metric", initializer_range=0.05)
    )
    trained = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    net.backbone.load_state_dict(trained.state_dict())
    export(Call(net, ["pixel_values"], ["predicted_depth"]), (torch.zeros(1, 3, 182, 238),), output)
