// Element types and their functions in GLSL.
#pragma once

#include "dialects/NN/Scalar.h"

#include <string>

namespace vkmlc::codegen {

/// Only float64 lacks some functions.
bool isComputable(Function function, ElementType operandType);

/// Types of fewer than 32 bits have their value in an int or a float. An int or an ivec2 also holds
/// the bits of an unsigned type of its size.
llvm::StringRef glslType(ElementType type);
std::string literal(ElementType type, Scalar value);
/// The operands must be names or literals. `operandType` is that of the last one. A driver may
/// regroup a sum or a product of floats with its neighbours, which suits only an accumulation.
std::string call(Function function, ElementType operandType, ElementType resultType,
                 llvm::ArrayRef<std::string> operands);
/// The same for the model's own elementwise ops, which no driver regroups. If it `isExact`, a
/// quotient, a root, an exponential or a logarithm is exact wherever a float can hold the result.
std::string callInOrder(Function function, ElementType operandType, ElementType resultType,
                        llvm::ArrayRef<std::string> operands, bool isExact = false);
/// An index of type int32 or int64 as an int, saturated.
std::string toIndex(ElementType type, const std::string &value);

/// The definitions of the library functions that `code` calls.
std::string libraryFor(llvm::StringRef code);

} // namespace vkmlc::codegen
