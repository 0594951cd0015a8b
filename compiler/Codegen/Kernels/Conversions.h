// How kernels hold ONNX's element types, and the casts between those.
#pragma once

#include "compiler/Codegen/Library/Library.h"
#include "dialects/NN/Scalar.h"

namespace vkmlc::codegen {

/// Types of fewer than 32 bits have their value in an int or a float. An int or an ivec2 also holds
/// the bits of an unsigned type of its size.
Type heldType(ElementType type);
Value literal(ElementType type, Scalar value);

/// The operand of these is repeated, so it should be a variable or a literal.
Value convert(ElementType from, ElementType to, const Value &value);
Value reinterpret(ElementType from, ElementType to, const Value &value);

/// The element of at most 32 bits that starts at bit `position` of the int `word`. This also wraps
/// the result of integer arithmetic.
Value extractElement(ElementType type, const Value &word, const Value &position = 0);

} // namespace vkmlc::codegen
