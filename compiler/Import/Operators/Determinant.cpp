// Det, by Gaussian elimination with partial pivoting.

#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/Positions.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;

/// Each row adds a few kernels to the plan.
constexpr int64_t kMaxRows = 32;

Results importDet(Node &node) {
  const Tensor x = Tensor::input(node, 0);
  if (x.rank() < 2 || Node::fixedSize(x.shape().back()) != Node::fixedSize(x.shape()[x.rank() - 2]))
    refuse("it needs square matrices, not shape {0}", toString(x.shape()));
  const int64_t size = x.shape().back().constantPart();
  if (size > kMaxRows)
    refuse("its matrices may have at most {0} rows, not {1}", kMaxRows, size);
  const Shape batch(ArrayRef(x.shape()).drop_back(2));
  Tensor matrix = x.widen().reshape({product(batch), size, size});
  Tensor result(node, node.broadcast(matrix.scalar(1), {product(batch), 1, 1}));
  for (int64_t rest = size - 1; rest > 0; --rest) {
    const Tensor chosen = positionOfExtreme(Max, matrix.slice(2, 0, 1).apply(Abs), 1);
    const Tensor isChosen = isEqual(positionsAlong(matrix, 1), chosen);
    const Tensor row = where(isChosen, matrix, 0).reduce(Add, 1).unsqueeze(1);
    const Tensor pivot = row.slice(2, 0, 1);
    // The first row takes the chosen one's place, and that swap changes the sign.
    result = result * where(isEqual(chosen, 0), pivot, -pivot);
    const Tensor others = where(isChosen, matrix.slice(1, 0, 1), matrix).slice(1, 1, rest);
    const Tensor factors = others.slice(2, 0, 1) / where(isEqual(pivot, 0), 1, pivot);
    matrix = others.slice(2, 1, rest) - factors * row.slice(2, 1, rest);
  }
  return {(size == 0 ? result : result * matrix).reshape(batch).cast(x.type())};
}

constexpr Importer kImporters[] = {{"Det", importDet, "A fixed size of at most 32 rows"}};

} // namespace

ArrayRef<Importer> determinantImporters() { return kImporters; }

} // namespace vkmlc
