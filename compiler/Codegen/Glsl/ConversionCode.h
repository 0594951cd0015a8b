// Casts between element types, and their encodings, in GLSL. An operand must be a name or a
// literal.
#pragma once

#include "dialects/NN/Scalar.h"

#include <string>

namespace vkmlc::codegen {

std::string convert(ElementType from, ElementType to, const std::string &value);
std::string reinterpret(ElementType from, ElementType to, const std::string &value);

/// The element of at most 32 bits that starts at bit `position` of the int `word`. Both may be any
/// expression, so this also wraps the result of integer arithmetic.
std::string extractElement(ElementType type, const std::string &word,
                           const std::string &position = "0");

} // namespace vkmlc::codegen
