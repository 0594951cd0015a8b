// ONNX's registry of schemas belongs to the process, and a host may change it at any time. The
// compiler has a table of its own, and neither reads nor fills that one.
#pragma once

#include <string>

namespace onnx {
class OpSchema;
} // namespace onnx

namespace vkmlc {

inline constexpr int kNewestOpset = 27;

/// The operator's latest schema up to `opset`, or null.
const onnx::OpSchema *findSchema(const std::string &domain, const std::string &opType, int opset);

} // namespace vkmlc
