// The GLSL functions that kernels call where Vulkan's own are loose, undefined or missing.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace vkmlc::codegen {

struct LibraryFunction {
  llvm::StringLiteral call, definition;
};

/// A function may call those before it in its own list, and those of the lists above.
llvm::ArrayRef<LibraryFunction> wordLibrary();
llvm::ArrayRef<LibraryFunction> arithmeticLibrary();
llvm::ArrayRef<LibraryFunction> encodingLibrary();
llvm::ArrayRef<LibraryFunction> int64Library();
llvm::ArrayRef<LibraryFunction> doubleLibrary();

} // namespace vkmlc::codegen
