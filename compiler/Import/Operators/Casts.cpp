// Conversions between element types.

#include "compiler/Import/Operators/Casts.h"

#include "compiler/Import/Flow/SizeChains.h"
#include "compiler/Import/Onnx/NarrowFloats.h"
#include "compiler/Import/Operators/Families.h"
#include "dialects/NN/NarrowFloat.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;

/// Rounds to a power of two by adding to the bits of a float32. The sign is ignored.
Value castToExponent(Node &node, Value x, bool saturates) {
  constexpr double kLeastBits = 0x400000, kLargestBits = 0x7f000000, kLargest = 254, kNan = 255;
  const StringRef mode = node.choice("round_mode", {"up", "down", "nearest"});
  x = node.cast(x, ElementType::F32);
  const Value bits = node.apply(BitAnd, node.cast(x, ElementType::U32, BitCast), INT32_MAX);
  auto number = [&](double value) { return node.scalar(bits, value); };
  const double carry = mode == "up" ? 0x7fffff : mode == "nearest" ? 0x400000 : 0;
  Value code = node.apply(Min, node.apply(ShiftRight, node.apply(Add, bits, carry), 23), kLargest);
  code = node.elementwise(Select, {node.apply(LessEqual, bits, kLeastBits), number(0), code});
  const Value isNan = saturates ? node.apply(IsNan, x)
                                : node.apply(Or, node.apply(Less, bits, kLeastBits),
                                             node.apply(Less, number(kLargestBits), bits));
  code = node.elementwise(Select, {isNan, number(kNan), code});
  return node.cast(code, ElementType::F8E8M0, BitCast);
}

Value castInput(Node &node, ElementType type) {
  const Value x = node.input(0);
  return recoverSizes(node,
                      nn::elementTypeOf(x) == type ? x : castByRules(node, unrounded(x), type));
}

Results importCast(Node &node) { return castInput(node, node.elementType("to")); }

Results importCastLike(Node &node) { return castInput(node, nn::elementTypeOf(node.input(1))); }

Results importBitCast(Node &node) {
  const ElementTypeInfo &from = info(nn::elementTypeOf(node.input(0)));
  const ElementTypeInfo &to = info(node.elementType("to"));
  if (from.bitCount != to.bitCount)
    refuse("{0} and {1} have different numbers of bits", from.name, to.name);
  return node.cast(node.input(0), to.type, BitCast);
}

constexpr StringLiteral kCastLimits =
    "A float beyond an integer type's range saturates, and NaN becomes zero; to 4 or 2 bits it is "
    "rounded, and wraps. `saturate` covers infinities in every opset";

constexpr Importer kImporters[] = {{"BitCast", importBitCast},
                                   {"Cast", importCast, kCastLimits},
                                   {"CastLike", importCastLike, kCastLimits}};

} // namespace

Value castByRules(Node &node, Value x, ElementType type) {
  const ElementType from = nn::elementTypeOf(x);
  const int64_t bitCount = info(type).bitCount;
  if (from == type)
    return x;
  // Unlike the others, the smallest integers are rounded to, and wrap.
  if (bitCount < 8 && !isFloat(type) && isFloat(from))
    return node.cast(node.cast(node.apply(Round, x), ElementType::I32), type);
  if (bitCount != 8 || !isFloat(type))
    return node.cast(x, type);
  const bool saturates = node.integer("saturate", 1) != 0;
  if (type == ElementType::F8E8M0)
    return castToExponent(node, x, saturates);
  if (saturates) {
    x = node.cast(x, from == ElementType::F64 ? from : ElementType::F32);
    const double largest = decodeNarrowFloat(type, formatOf(type).largestCode);
    const Value high = node.scalar(x, largest), low = node.scalar(x, -largest);
    const Value raised = node.elementwise(Select, {node.apply(Less, x, low), low, x});
    x = node.elementwise(Select, {node.apply(Less, high, x), high, raised});
  }
  return node.cast(x, type);
}

ArrayRef<Importer> castImporters() { return kImporters; }

} // namespace vkmlc
