#include "compiler/Import/Flow/Loops.h"
#include "compiler/Import/Operators/Compactions.h"
#include "compiler/Import/Operators/Families.h"
#include "dialects/NN/Fold.h"

#include <cmath>

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using enum ElementType;

/// More picks than this are as good as no limit, and float32 holds it.
constexpr int64_t kMaxPicks = int64_t{1} << 30;

/// Zero if it is left out.
Tensor scalarInput(Node &node, size_t position, ElementType type) {
  const Value given = node.optionalInput(position);
  return {node, given ? node.reshape(given, {1}) : node.splat(type, {1}, {})};
}

/// The two least coordinates of each box, and then the two greatest.
Value cornersOf(const Tensor &boxes) {
  Node &node = boxes.node();
  const Index d = coordinates(3);
  auto halfFrom = [&](int64_t first) {
    return Tensor(node, node.view(boxes, boxes.shape(), {d[0], d[1], mod(d[2], 2) + first}));
  };
  const Tensor a = halfFrom(0), b = halfFrom(2);
  const Tensor isLeast = Tensor::iota(node, d[0], {4}) < 2;
  if (node.flag("center_point_box"))
    return where(isLeast, a - b * 0.5, a + b * 0.5);
  return where(isLeast, binary(Min, a, b), binary(Max, a, b));
}

Results importNonMaxSuppression(Node &node) {
  Tensor scores = Tensor::input(node, 1);
  if (scores.rank() != 3)
    refuse("its scores must have rank 3");
  const Shape shape = scores.shape();
  const Tensor boxes(node, node.requireShape("boxes", node.input(0), {shape[0], shape[2], 4}));
  const Tensor pickLimit = scalarInput(node, 2, I64).clamp(0, kMaxPicks).cast(I32);
  Expr most = shape[2];
  if (const std::optional<Shape> known = nn::knownIntegers(pickLimit))
    most = minimum(most, known->front());
  if (most == 0 || nn::typeOf(scores).isEmpty())
    return node.splat(I64, {0, 3}, {});
  if (node.optionalInput(4))
    scores = where(scalarInput(node, 4, F32) < scores, scores, NAN);
  const Value limits = node.concat({scalarInput(node, 3, F32), pickLimit.cast(F32)}, 0);
  const Tensor picks =
      Tensor(node, node.suppress(scores, cornersOf(boxes), limits, most)).slice(2, 0, most);

  const Tensor offsets = findNonZero(picks < picks.size(shape[2]));
  const SmallVector<Tensor> places = unravel(offsets, picks.shape());
  const Tensor picked = picks.reshape({product(picks.shape())}).gather(offsets);
  return stack(node, {places[0].cast(I64), places[1].cast(I64), picked.cast(I64)}, 1);
}

constexpr Importer kImporters[] = {
    {"NonMaxSuppression", importNonMaxSuppression,
     "A box whose score is NaN is never picked. Of equal scores, the first box wins"}};

} // namespace

ArrayRef<Importer> suppressionImporters() { return kImporters; }

} // namespace vkmlc
