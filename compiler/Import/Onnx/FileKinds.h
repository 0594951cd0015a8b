#pragma once

#include "compiler/Support/Errors.h"

namespace vkmlc {

/// Why a file that does not parse as an ONNX model does not.
Problem explainForeignFile(llvm::StringRef bytes);

} // namespace vkmlc
