// The GLSL functions that kernels call where Vulkan's own are loose, undefined or missing.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace vkmlc::codegen {

struct LibraryFunction {
  llvm::StringLiteral call, definition;
};

/// A function may call those before it in its own list, and an int64 function the others too.
llvm::ArrayRef<LibraryFunction> wordLibrary();
llvm::ArrayRef<LibraryFunction> int64Library();

} // namespace vkmlc::codegen
