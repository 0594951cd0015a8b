// How messages show a model's names. Free of MLIR, for the kernel generator.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <string>

namespace vkmlc {

/// A name from a model, in quotes and safe to print.
std::string quote(llvm::StringRef name);
/// As `node "conv1" (Conv, opset 17)`.
std::string describeNode(llvm::StringRef name, llvm::StringRef kind);

} // namespace vkmlc
