// EPContext nodes, each of which holds a pack or names its file.

#pragma once

#include "tools/provider/Options.h"

namespace vkmlc::provider {

bool isOurContext(Ort::ConstNode node);

std::string readContext(Ort::ConstGraph graph, Ort::ConstNode node, const Options &options);

/// The node that stands for `fused` in a compiled model. ONNX Runtime takes it over.
OrtNode *writeContext(Ort::ConstGraph graph, Ort::ConstNode fused, const std::string &pack,
                      const Options &options);

} // namespace vkmlc::provider
