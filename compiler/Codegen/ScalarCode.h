// Element types and their functions in GLSL.
#pragma once

#include "dialects/NN/Scalar.h"

#include <string>

namespace vkmlc::codegen {

/// Kernels compute in float32, int32, int64 and bool. They can also read 8-bit integers, to move
/// them or convert them.
bool isComputable(ElementType type);
bool isReadable(ElementType type);

llvm::StringRef glslType(ElementType type);
std::string literal(ElementType type, Scalar value);
/// The operands must be names or literals. `operandType` is that of the last one.
std::string call(Function function, ElementType operandType, ElementType resultType,
                 llvm::ArrayRef<std::string> operands);
/// An index of type int32 or int64 as an int, saturated.
std::string toIndex(ElementType type, const std::string &value);

/// The definitions of the library functions that `code` calls.
std::string libraryFor(llvm::StringRef code);

} // namespace vkmlc::codegen
