#pragma once

#include "onnx/onnx_pb.h"

#include <set>
#include <string>

namespace vkmlc {

/// The files, relative to the model's folder, that hold any of its tensors, used or not.
std::set<std::string> findExternalData(const onnx::ModelProto &model);

} // namespace vkmlc
