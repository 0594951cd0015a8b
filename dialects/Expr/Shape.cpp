#include "dialects/Expr/Shape.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>
#include <set>

namespace vkmlc {

bool isStatic(llvm::ArrayRef<Expr> shape) {
  return llvm::all_of(shape, [](const Expr &size) { return size.isConstant(); });
}

Extents toExtents(llvm::ArrayRef<Expr> staticShape) {
  assert(isStatic(staticShape));
  return llvm::map_to_vector<6>(staticShape, [](const Expr &size) { return size.constantPart(); });
}

Expr product(llvm::ArrayRef<Expr> shape) {
  return std::accumulate(shape.begin(), shape.end(), Expr(1), std::multiplies());
}

int64_t product(llvm::ArrayRef<int64_t> extents) {
  // No tensor comes near this, but the sample values of many symbolic sizes do.
  constexpr int64_t kHuge = int64_t{1} << 52;
  int64_t count = 1;
  for (const int64_t extent : extents)
    count = llvm::MulOverflow(count, extent, count) ? kHuge : std::min(count, kHuge);
  return count;
}

std::string toString(llvm::ArrayRef<Expr> shape, bool isPlain) {
  const auto sizes =
      llvm::map_to_vector(shape, [&](const Expr &size) { return size.str(isPlain); });
  return "[" + llvm::join(sizes, ", ") + "]";
}

Index coordinates(int64_t count, int64_t first) {
  Index index;
  for (int64_t axis = 0; axis < count; ++axis)
    index.push_back(Expr::coordinate(first + axis));
  return index;
}

Index anyIndex(llvm::ArrayRef<Expr> shape, llvm::StringRef stem) {
  Index index;
  for (const Expr &size : shape)
    index.push_back(Expr::variable(stem.str() + std::to_string(index.size()),
                                   {0, std::min(size.range().high, kMaxExtent) - 1}));
  return index;
}

Index compose(llvm::ArrayRef<Expr> map, llvm::ArrayRef<Expr> index) {
  return llvm::map_to_vector<4>(map, [&](const Expr &expr) { return expr.at(index); });
}

Expr linearize(llvm::ArrayRef<Expr> index, llvm::ArrayRef<Expr> shape) {
  Expr offset;
  for (auto [position, size] : llvm::zip_equal(index, shape))
    if (size != 1)
      offset = offset * size + position;
  return joinDigits(offset);
}

Index delinearize(const Expr &offset, llvm::ArrayRef<Expr> shape) {
  Index index(shape.size());
  Expr stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1)
      continue;
    index[axis] = floorDiv(offset, stride);
    if (product(shape.take_front(axis)) != 1)
      index[axis] = mod(index[axis], shape[axis]);
    stride *= shape[axis];
  }
  return index;
}

Extents invertPermutation(llvm::ArrayRef<int64_t> permutation) {
  Extents inverse(permutation.size());
  for (auto [to, from] : llvm::enumerate(permutation))
    inverse[from] = static_cast<int64_t>(to);
  return inverse;
}

Extents otherAxes(int64_t rank, llvm::ArrayRef<int64_t> axes) {
  Extents others;
  for (int64_t axis = 0; axis < rank; ++axis)
    if (!llvm::is_contained(axes, axis))
      others.push_back(axis);
  return others;
}

IndexFunction::IndexFunction(const Expr &expr, llvm::ArrayRef<int64_t> extents)
    : strides(extents.size(), 0), rest(expr.constantPart()) {
  for (const Term &term : expr.getTerms()) {
    const Expr part(term);
    std::set<int64_t> axes;
    part.anyLeaf([&](const Atom &leaf) {
      axes.insert(leaf.position);
      return false;
    });
    const int64_t axis = *axes.begin();
    if (axes.size() > 1) {
      rest += part;
    } else if (term.factors.size() == 1 && term.factors[0]->isLeaf()) {
      strides[axis] = term.coefficient;
    } else {
      std::vector<int64_t> &table = tables.emplace_back(axis, extents[axis]).second;
      for (Extents index(extents.size(), 0); index[axis] < extents[axis]; ++index[axis])
        table[index[axis]] = part.evaluate(index);
    }
  }
}

} // namespace vkmlc
