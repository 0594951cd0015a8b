// Operators whose results depend on attributes and sizes, and not on data.

#include "compiler/Import/Flow/Readbacks.h"
#include "compiler/Import/Flow/SizeChains.h"
#include "compiler/Import/Operators/Families.h"

#include <cmath>

using namespace mlir;

namespace vkmlc {
namespace {

Value realList(Node &node, ElementType type, ArrayRef<double> values, const Extents &extents) {
  nn::HostTensor tensor(type, extents);
  for (auto [offset, value] : llvm::enumerate(values))
    tensor.set(offset, Scalar::of(type, value));
  return node.constant(tensor);
}

Results importConstant(Node &node) {
  if (node.has("value"))
    return node.constant(node.tensor("value"));
  if (node.has("value_int"))
    return node.sizes({node.integer("value_int")}, {});
  if (node.has("value_float"))
    return realList(node, ElementType::F32, node.real("value_float"), {});
  if (const Extents values = node.integers("value_ints"); node.has("value_ints"))
    return node.sizes(toShape(values), {std::ssize(values)});
  if (const auto values = node.reals("value_floats"); node.has("value_floats"))
    return realList(node, ElementType::F32, values, {std::ssize(values)});
  refuse("strings and sparse tensors are not supported");
}

Results importConstantOfShape(Node &node) {
  const nn::HostTensor value =
      node.has("value") ? node.tensor("value") : nn::HostTensor(ElementType::F32, {1});
  if (value.getElementCount() != 1)
    refuse("its value must have one element");
  return node.splat(value.getType(), sizeOperand(node, "shape", 0), value.get(0));
}

Results importShape(Node &node) {
  const Shape &shape = nn::shapeOf(node.input(0));
  const int64_t rank = std::ssize(shape);
  auto resolve = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = resolve(node.integer("start", 0));
  const int64_t end = std::max(start, resolve(node.integer("end", rank)));
  return node.sizes(Shape(shape.begin() + start, shape.begin() + end), {end - start});
}

Results importSize(Node &node) { return node.sizes({product(nn::shapeOf(node.input(0)))}, {}); }

/// Null unless the operands are whole, as in `arange(length, dtype=float32)`.
Value symbolicRange(Node &node) {
  Shape operands;
  for (const Value input : node.allInputs()) {
    const std::optional<Shape> sizes = traceSizes(node, input);
    if (!sizes || sizes->size() != 1 ||
        !Expr(sizes->front().constantPart()).range().within(-kMaxExtent, kMaxExtent))
      return {};
    operands.push_back(sizes->front());
  }
  if (!operands[2].isConstant())
    return {};
  const Expr start = operands[0], span = operands[1] - start;
  const int64_t delta = operands[2].constantPart();
  if (delta == 0)
    refuse("its delta is 0");
  const Expr count = maximum(ceilDiv(delta > 0 ? span : span * -1, std::abs(delta)), 0);
  const Value values = node.iota(start + Expr::coordinate(0) * delta, {count}, ElementType::I32);
  return node.cast(values, nn::elementTypeOf(node.input(0)));
}

Results importRange(Node &node) {
  if (!llvm::all_of(node.allInputs(), nn::HostTensor::of)) {
    const Value formula = symbolicRange(node);
    return formula ? formula : readBackRange(node);
  }
  auto operand = [&](const char *name, size_t position) {
    const SmallVector<double> values = node.knownReals(name, position);
    if (values.size() != 1 || !(std::abs(values[0]) < 0x1p53))
      refuse("its {0} must be one number below 2^53", name);
    return values[0];
  };
  const double start = operand("start", 0), delta = operand("delta", 2);
  if (delta == 0)
    refuse("its delta is 0");
  // The difference is rounded to the operands' type, or 0.6 - 0.1 would be more than 0.5.
  const ElementType type = nn::elementTypeOf(node.input(0));
  const double exactSpan = operand("limit", 1) - start;
  const double span = type == ElementType::F32 ? static_cast<float>(exactSpan) : exactSpan;
  const double count = std::max(std::ceil(span / delta), 0.0);
  if (!(count <= 0x1p24))
    refuse("it has more than 2^24 elements");
  SmallVector<double> values(static_cast<size_t>(count));
  for (auto [position, value] : llvm::enumerate(values))
    value = start + static_cast<double>(position) * delta;
  return realList(node, type, values, {std::ssize(values)});
}

constexpr Importer kImporters[] = {
    {"Constant", importConstant, "No strings"},
    {"ConstantOfShape", importConstantOfShape},
    {"Range", importRange, "At most 2^24 elements if its operands are constants"},
    {"Shape", importShape},
    {"Size", importSize},
};

} // namespace

ArrayRef<Importer> constantImporters() { return kImporters; }

} // namespace vkmlc
