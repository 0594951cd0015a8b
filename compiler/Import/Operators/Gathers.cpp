// Operators that pick elements by tensors of indices.

#include "compiler/Import/Operators/Gathers.h"

#include "compiler/Import/Onnx/Tensor.h"
#include "compiler/Import/Operators/Families.h"
#include "dialects/Expr/Bounds.h"
#include "dialects/NN/Fold.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using nn::rankOf;
using nn::shapeOf;

Results importGather(Node &node) {
  const Value source = node.input(0), indices = node.input(1);
  const int64_t axis = Node::resolveAxis(node.integer("axis"), rankOf(source));
  const Expr &length = shapeOf(source)[axis];
  // One position that depends on sizes, such as the last token's, is a slice.
  if (const std::optional<Shape> known = nn::knownIntegers(indices);
      known && known->size() == 1 && !(isStatic(*known) && length.isConstant())) {
    checkKnownIndices(node, indices, length);
    const Expr &index = known->front();
    const Expr position = index + length * clamp(index * -1, 0, 1);
    Shape shape = shapeOf(source);
    shape.insert(shape.erase(shape.begin() + axis), rankOf(indices), 1);
    return node.reshape(node.slice(source, axis, position, 1), shape);
  }
  return gatherChecked(node, source, indices, axis);
}

/// Where to pick on one axis: at a formula of the coordinates, or else at a tensor's elements.
struct Pick {
  Expr formula;
  Value indices;
};

Pick pickBy(Node &node, Value indices, const Expr &length) {
  const Shape &shape = shapeOf(indices);
  const std::optional<Expr> formula = nn::knownFormula(indices);
  if (formula && formula->at(anyIndex(shape)).range().low >= 0) {
    node.requireWithin(boundsOver(*formula, shape).high, length, product(shape));
    return {*formula};
  }
  return {0, resolveIndices(node, indices, length)};
}

/// Replaces the leading axes of `source`, one for each pick, with axes of shape `picked`.
Value gatherLeading(Node &node, Value source, ArrayRef<Pick> picks, const Shape &picked) {
  const ArrayRef<Expr> leading = ArrayRef(shapeOf(source)).take_front(picks.size());
  const ArrayRef<Expr> rest = ArrayRef(shapeOf(source)).drop_front(picks.size());
  Index map = llvm::map_to_vector<4>(picks, [](const Pick &pick) { return pick.formula; });
  if (llvm::none_of(picks, [](const Pick &pick) { return bool(pick.indices); })) {
    map.append(coordinates(std::ssize(rest), std::ssize(picked)));
    return node.view(source, llvm::to_vector<4>(llvm::concat<const Expr>(picked, rest)), map);
  }
  node.requireNonNegative(kMaxExtent - product(leading), "its offsets must fit 32 bits");
  Value offsets = node.iota(linearize(map, leading), picked, ElementType::I32);
  for (auto [axis, pick] : llvm::enumerate(picks)) {
    if (!pick.indices)
      continue;
    const Value stride = node.sizeAsScalar(product(leading.drop_front(axis + 1)), ElementType::I32);
    offsets = node.apply(Add, offsets, node.apply(Mul, pick.indices, stride));
  }
  Shape flat(rest);
  flat.insert(flat.begin(), product(leading));
  return node.gather(node.reshape(source, flat), offsets, 0);
}

Results importGatherElements(Node &node) {
  const Value source = node.input(0), indices = node.input(1);
  const int64_t axis = Node::resolveAxis(node.integer("axis"), rankOf(source));
  if (rankOf(indices) != rankOf(source))
    refuse("its data and its indices must have one rank");
  SmallVector<Pick> picks;
  for (auto [length, count] : llvm::zip_equal(shapeOf(source), shapeOf(indices))) {
    if (std::ssize(picks) == axis) {
      picks.push_back(pickBy(node, indices, length));
      continue;
    }
    node.requireWithin(count - 1, length, product(shapeOf(indices)));
    picks.push_back({Expr::coordinate(std::ssize(picks))});
  }
  return gatherLeading(node, source, picks, shapeOf(indices));
}

Results importGatherND(Node &node) {
  const Value source = node.input(0), indices = node.input(1);
  const int64_t batchRank = node.integer("batch_dims", 0), lastAxis = rankOf(indices) - 1;
  if (batchRank < 0 || batchRank > lastAxis || batchRank >= rankOf(source))
    refuse("its batch_dims must be from 0 to below the ranks of its data and its indices");
  const Shape picked(ArrayRef(shapeOf(indices)).drop_back());
  const int64_t tupleLength = Node::fixedSize(shapeOf(indices).back());
  if (tupleLength < 1 || tupleLength > rankOf(source) - batchRank)
    refuse("tuples of {0} indices do not fit shape {1}", tupleLength, toString(shapeOf(source)));
  SmallVector<Pick> picks;
  for (int64_t axis = 0; axis < batchRank; ++axis) {
    node.requireEqual(picked[axis], shapeOf(source)[axis]);
    picks.push_back({Expr::coordinate(axis)});
  }
  nn::Builder folding = node.folding();
  for (int64_t place = 0; place < tupleLength; ++place) {
    const Value column = folding.reshape(folding.slice(indices, lastAxis, place, 1), picked);
    picks.push_back(pickBy(node, column, shapeOf(source)[batchRank + place]));
  }
  return gatherLeading(node, source, picks, picked);
}

constexpr Importer kImporters[] = {
    {"Gather", importGather},
    {"GatherElements", importGatherElements},
    {"GatherND", importGatherND},
};

} // namespace

bool checkKnownIndices(Node &node, Value indices, const Expr &length, bool allowsNegative) {
  const Expr count = product(shapeOf(indices));
  auto check = [&](const Expr &lowest, const Expr &highest) {
    node.requireWithin(highest, length, count);
    const Expr room = allowsNegative ? lowest + length : lowest;
    node.requireNonNegative(count.range().low > 0 ? room : maximum(room, count * -1),
                            "index " + lowest.plain() + " is out of range for length " +
                                length.plain());
  };
  if (count == 0)
    return true;
  if (const std::optional<nn::HostTensor> table = nn::HostTensor::of(indices)) {
    Range range{INT64_MAX, INT64_MIN};
    for (int64_t offset = 0; offset < (table->isSplat() ? 1 : table->getElementCount()); ++offset)
      range = {std::min(range.low, table->get(offset).integer),
               std::max(range.high, table->get(offset).integer)};
    if (!range.within(-kMaxExtent, kMaxExtent))
      refuse("index {0} is out of range", range.high > kMaxExtent ? range.high : range.low);
    check(range.low, range.high);
  } else if (const std::optional<Shape> sizes = nn::knownIntegers(indices)) {
    for (const Expr &size : *sizes)
      check(size, size);
  } else {
    return false;
  }
  return true;
}

Value resolveIndices(Node &node, Value indices, const Expr &length) {
  Tensor given(node, indices);
  if (!checkKnownIndices(node, indices, length))
    given = given.requireWithin(length * -1, length - 1, "an index");
  return where(given < 0, given + given.size(length), given).cast(ElementType::I32);
}

Value gatherChecked(Node &node, Value source, Value indices, int64_t axis, bool allowsNegative) {
  const Expr &length = shapeOf(source)[axis];
  const std::string failure = outOfRange("an index", allowsNegative ? length * -1 : 0, length - 1);
  const bool isKnown = checkKnownIndices(node, indices, length, allowsNegative);
  return node.gather(source, indices, axis, isKnown ? "" : failure, allowsNegative);
}

ArrayRef<Importer> gatherImporters() { return kImporters; }

} // namespace vkmlc
