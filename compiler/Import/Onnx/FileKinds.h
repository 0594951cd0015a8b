#pragma once

#include "compiler/Support/Errors.h"

namespace vkmlc {

inline constexpr llvm::StringLiteral kLfsPointer = "version https://git-lfs";

/// Why a file that does not parse as an ONNX model does not.
Problem explainForeignFile(llvm::StringRef bytes);

} // namespace vkmlc
