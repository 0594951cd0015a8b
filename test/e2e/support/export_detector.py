"""Export one of torchvision's detectors with seeded weights: NAME OUTPUT. For the zoo's Python."""

import sys

import torch
from torchvision.models import detection

SMALL = {"min_size": 160, "max_size": 224, "rpn_post_nms_top_n_test": 40}
DETECTORS = {
    "ssdlite": (detection.ssdlite320_mobilenet_v3_large, {}),
    "faster_rcnn": (detection.fasterrcnn_mobilenet_v3_large_320_fpn, {}),
    "mask_rcnn": (detection.maskrcnn_resnet50_fpn, {**SMALL, "box_detections_per_img": 5}),
}

name, output = sys.argv[1:]
torch.manual_seed(0)
build, options = DETECTORS[name]
model = build(weights=None, weights_backbone=None, num_classes=4, **options)
# Without statistics of their own the activations vanish, and all scores are ties.
for layer in model.modules():
    if isinstance(layer, torch.nn.BatchNorm2d):
        layer.momentum = 1.0
with torch.no_grad():
    features = model.backbone(model.transform.eval()(list(torch.rand(2, 3, 200, 240)))[0].tensors)
    if name == "ssdlite":
        model.head(list(features.values()))
sizes = {"input_names": ["image"], "dynamic_axes": {"image": {1: "height", 2: "width"}}}
example = ([torch.rand(3, 200, 240)],)
torch.onnx.export(model.eval(), example, output, opset_version=17, dynamo=False, **sizes)
