// Operators on the bits of integers.

#include "compiler/Import/Onnx/Node.h"
#include "compiler/Import/Operators/Families.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;

template <Function function>
Results importBitwise(Node &node) {
  return node.apply(function, node.input(0), node.input(1));
}

Results importBitwiseNot(Node &node) {
  const Value x = node.input(0);
  return node.apply(BitXor, x, node.splat(nn::elementTypeOf(x), {}, {.integer = -1}));
}

Results importBitShift(Node &node) {
  const bool goesLeft = node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return node.apply(goesLeft ? ShiftLeft : ShiftRight, node.input(0), node.input(1));
}

constexpr Importer kImporters[] = {
    {"BitShift", importBitShift, "A shift by the type's width or more gives zero"},
    {"BitwiseAnd", importBitwise<BitAnd>},
    {"BitwiseNot", importBitwiseNot},
    {"BitwiseOr", importBitwise<BitOr>},
    {"BitwiseXor", importBitwise<BitXor>},
};

} // namespace

ArrayRef<Importer> bitImporters() { return kImporters; }

} // namespace vkmlc
