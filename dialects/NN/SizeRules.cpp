// The builder's part in making symbolic sizes agree.

#include "dialects/NN/Builder.h"

using namespace mlir;

namespace vkmlc::nn {
namespace {

/// Whether a model can be expected to broadcast this size when it is 1. Sizes that convolutions
/// derive are 1 only by accident, and are held equal instead, which keeps their indices plain.
bool mayStretch(const Expr &size) {
  const Atom *atom = size.asAtom();
  if (!atom || atom->range.low > 1)
    return false;
  return atom->isLeaf() || atom->range.high == 1 ||
         (atom->kind == Atom::Kind::Max && mayStretch(atom->lhs) && mayStretch(atom->rhs));
}

Expr commonSize(const Expr &a, const Expr &b) {
  if (a == b || a == 1 || b == 1)
    return a == 1 ? b : a;
  if (mayStretch(a) && mayStretch(b))
    return a.range().high == 1 ? b : b.range().high == 1 ? a : maximum(a, b);
  return !a.isConstant() && (b.isConstant() || mayStretch(a)) ? b : a;
}

} // namespace

Shape broadcastShapes(ArrayRef<Expr> a, ArrayRef<Expr> b) {
  const size_t rank = std::max(a.size(), b.size());
  auto sizeIn = [&](ArrayRef<Expr> shape, size_t axis) {
    return axis + shape.size() < rank ? 1 : shape[axis + shape.size() - rank];
  };
  return llvm::map_to_vector<4>(
      llvm::seq(rank), [&](size_t axis) { return commonSize(sizeIn(a, axis), sizeIn(b, axis)); });
}

void Builder::requireNonNegative(const Expr &size, const std::string &text) {
  if (size.range().high < 0)
    throw ShapeError(text);
  if (rules && !isNonNegative(size))
    rules->push_back({size, false, text});
}

void Builder::requireEqual(const Expr &a, const Expr &b) {
  if (a == b)
    return;
  const std::string text = a.plain() + " must equal " + b.plain();
  if (!mayBeEqual(a, b))
    throw ShapeError(text);
  if (rules)
    rules->push_back({a - b, true, text});
}

void Builder::requireWithin(const Expr &last, const Expr &length, const Expr &indexCount) {
  const Expr room = length - 1 - last;
  if (!isNonNegative(room))
    requireNonNegative(indexCount.range().low > 0 ? room : maximum(room, indexCount * -1),
                       "index " + last.plain() + " is out of range for length " + length.plain());
}

Value Builder::conform(Value source, const Shape &shape) {
  Shape sizes = shapeOf(source);
  if (sizes.size() != shape.size())
    return source;
  for (auto [own, wanted] : llvm::zip_equal(sizes, shape)) {
    if (mayBeEqual(own, wanted)) {
      requireEqual(own, wanted);
      own = wanted;
    }
  }
  return view(source, sizes, coordinates(std::ssize(sizes)));
}

Value Builder::conformOrStretch(Value source, const Shape &shape) {
  Shape sizes = shapeOf(source);
  if (sizes.size() != shape.size())
    return source;
  Index map = coordinates(std::ssize(sizes));
  for (auto [own, wanted, position] : llvm::zip_equal(sizes, shape, map)) {
    if (own == wanted || own == 1)
      continue;
    if (wanted != 1 && (mayStretch(own) || (wanted.isConstant() && mayBeEqual(own, 1)))) {
      const std::string text = own.plain() + " must be 1 or equal " + wanted.plain();
      // This follows, but only a rule on one symbol narrows its range, where a state starts.
      if (wanted.range().low > 0 && !wanted.isConstant())
        requireNonNegative(own - 1, text);
      const size_t earlierCount = rules ? rules->size() : 0;
      requireNonNegative(minimum(magnitude(own - 1), magnitude(own - wanted)) * -1, text);
      if (rules && rules->size() > earlierCount)
        rules->back().stretched = own;
      position *= clamp(own - 1, 0, 1);
    } else if (mayBeEqual(own, wanted)) {
      requireEqual(own, wanted);
    } else {
      continue;
    }
    own = wanted;
  }
  return view(source, sizes, map);
}

} // namespace vkmlc::nn
