// The types of a kernel's values. A new one is a line here, which gives its vectors and matrices
// too.
#pragma once

#include <cstdint>
#include <string>

namespace vkmlc::codegen {

struct ScalarType {
  enum class Kind : uint8_t { None, Bool, Signed, Unsigned, Float };

  Kind kind;
  int bitCount;
  /// In GLSL: the type, its vectors but for their width, and what ends its literals.
  const char *name, *vectorName = "", *suffix = "";
  const char *extension = nullptr;
};

// clang-format off
inline constexpr ScalarType
    kVoid{ScalarType::Kind::None, 0, "void"},
    kBool{ScalarType::Kind::Bool, 1, "bool", "bvec"},
    kInt8{ScalarType::Kind::Signed, 8, "int8_t", "i8vec", "", "EXT_shader_explicit_arithmetic_types_int8"},
    kUint16{ScalarType::Kind::Unsigned, 16, "uint16_t", "u16vec", "us", "EXT_shader_16bit_storage"},
    kInt{ScalarType::Kind::Signed, 32, "int", "ivec"},
    kUint{ScalarType::Kind::Unsigned, 32, "uint", "uvec", "u"},
    kInt64{ScalarType::Kind::Signed, 64, "int64_t", "i64vec", "l", "EXT_shader_explicit_arithmetic_types_int64"},
    kUint64{ScalarType::Kind::Unsigned, 64, "uint64_t", "u64vec", "ul", "EXT_shader_explicit_arithmetic_types_int64"},
    kFp16{ScalarType::Kind::Float, 16, "float16_t", "f16vec", "hf", "EXT_shader_explicit_arithmetic_types_float16"},
    kFloat{ScalarType::Kind::Float, 32, "float", "vec"},
    kDouble{ScalarType::Kind::Float, 64, "double", "dvec", "lf"};
// clang-format on

/// A cooperative matrix's place in `accumulator += left * right`. Its sides are the program's.
enum class MatrixUse : uint8_t { None, Left, Right, Accumulator };

/// A scalar, a vector or a cooperative matrix.
struct Type {
  constexpr Type(const ScalarType &scalar, int64_t width = 1)
      : scalar(&scalar), width(static_cast<uint8_t>(width)) {}
  constexpr Type(const ScalarType &scalar, MatrixUse use) : scalar(&scalar), use(use) {}

  bool isMatrix() const { return use != MatrixUse::None; }
  bool isScalar() const { return width == 1 && !isMatrix(); }
  bool isFloat() const { return scalar->kind == ScalarType::Kind::Float; }
  bool isInteger() const {
    return scalar->kind == ScalarType::Kind::Signed || scalar->kind == ScalarType::Kind::Unsigned;
  }
  /// Of a scalar or a vector, or of a matrix's elements.
  std::string name() const {
    return width == 1 ? scalar->name : scalar->vectorName + std::to_string(width);
  }
  bool operator==(const Type &) const = default;

  const ScalarType *scalar;
  uint8_t width = 1;
  MatrixUse use = MatrixUse::None;
};

inline constexpr Type kVec2{kFloat, 2}, kVec4{kFloat, 4}, kIvec2{kInt, 2}, kIvec4{kInt, 4},
    kUvec2{kUint, 2}, kFp16Pair{kFp16, 2};

} // namespace vkmlc::codegen
