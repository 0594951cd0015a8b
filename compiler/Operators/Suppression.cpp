// NonMaxSuppression. All images and classes go together: each picks its best remaining box and
// drops those that overlap it, until none has any left.

#include "compiler/Import/Loops.h"
#include "compiler/Operators/Compactions.h"
#include "compiler/Operators/Families.h"
#include "dialects/NN/Fold.h"

#include <cmath>

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using enum ElementType;

/// Each step of the loop ends with a readback.
constexpr int64_t kPicksPerStep = 8;

/// The least and the greatest coordinate of each box, on either axis.
struct Sides {
  Tensor low, high;
};

class Suppression {
public:
  explicit Suppression(Node &node)
      : node(node), scores(Tensor::input(node, 1)), shape(scores.shape()),
        boxes(node, node.requireShape("boxes", node.input(0), {shape[0], shape[2], 4})),
        overlapLimit(scalarInput(3, F32)),
        pickLimit(scalarInput(2, I64).clamp(0, kMaxExtent).cast(I32)) {}

  Value run() {
    Expr most = shape[2];
    if (const std::optional<Shape> known = nn::knownIntegers(pickLimit))
      most = minimum(most, known->front());
    if (most == 0 || nn::typeOf(scores).isEmpty())
      return node.splat(I64, {0, 3}, {});
    const Tensor isCandidate =
        node.optionalInput(4) ? scalarInput(4, F32) < scores : isEqual(scores, scores);
    const Items results =
        iterate(node, ceilDiv(most, kPicksPerStep), {}, {Value(isCandidate)},
                [&](const Expr &step, const Items &carried) { return takeStep(step, carried); });

    const Tensor picks = Tensor(node, results[1].tensor).transpose({2, 3, 0, 1});
    const Tensor offsets = findNonZero(picks < picks.size(shape[2]));
    const SmallVector<Tensor> places = unravel(offsets, picks.shape());
    const Tensor picked = picks.reshape({product(picks.shape())}).gather(offsets);
    return stack(node, {places[0].cast(I64), places[1].cast(I64), picked.cast(I64)}, 1);
  }

private:
  /// Zero if it is left out.
  Tensor scalarInput(size_t position, ElementType type) const {
    const Value given = node.optionalInput(position);
    return {node, given ? node.reshape(given, {}) : node.splat(type, {}, {})};
  }

  /// `lists` has the four numbers of each box on its last axis.
  Sides sidesOf(const Tensor &lists, int64_t axis) const {
    const Tensor a(node, sliceAt(node, lists, 3, axis)), b(node, sliceAt(node, lists, 3, axis + 2));
    if (node.flag("center_point_box"))
      return {a - b * 0.5, a + b * 0.5};
    return {binary(Min, a, b), binary(Max, a, b)};
  }

  /// Whether each box overlaps the one that its class has picked.
  Tensor overlaps(const Tensor &pick) const {
    const Tensor rows = pick + Tensor::iota(node, Expr::coordinate(0) * shape[2], {shape[0], 1, 1});
    const Tensor own = boxes.unsqueeze(1),
                 picked = boxes.reshape({shape[0] * shape[2], 4}).gather(rows);
    auto lengthsOn = [&](int64_t axis) {
      const Sides a = sidesOf(own, axis), b = sidesOf(picked, axis);
      const Tensor shared = binary(Min, a.high, b.high) - binary(Max, a.low, b.low);
      return std::array{a.high - a.low, b.high - b.low, binary(Max, shared, 0)};
    };
    const auto [height, pickedHeight, sharedHeight] = lengthsOn(0);
    const auto [width, pickedWidth, sharedWidth] = lengthsOn(1);
    const Tensor shared = sharedHeight * sharedWidth;
    const Tensor united = height * width + pickedHeight * pickedWidth - shared;
    return (0 < shared) & (overlapLimit < binary(ExactDiv, shared, united));
  }

  /// A class that has no box left picks one past the end.
  Turn takeStep(const Expr &step, const Items &carried) const {
    const Tensor positions = Tensor::iota(node, Expr::coordinate(0), {shape[2]});
    const Tensor none = positions.size(shape[2]);
    auto isAllowed = [&](int64_t pick) {
      return positions.size(step) * kPicksPerStep + double(pick) < pickLimit;
    };
    Tensor isLeft(node, carried[0].tensor);
    SmallVector<Value> picks;
    for (const int64_t number : llvm::seq(kPicksPerStep)) {
      const Tensor best = where(isLeft, scores, -INFINITY).reduce(Max, 2).unsqueeze(2);
      const Tensor pick = where(isLeft & isEqual(scores, best), positions, none).reduce(Min, 2);
      picks.push_back(where(isAllowed(number), pick, none));
      isLeft =
          isLeft & (isEqual(positions, pick.unsqueeze(2)) | overlaps(pick.unsqueeze(2))).apply(Not);
    }
    return {{Value(isLeft)},
            {stack(node, picks, 0)},
            isLeft.reduce(Max, {0, 1, 2}) & isAllowed(kPicksPerStep)};
  }

  Node &node;
  Tensor scores;
  /// Images, classes and boxes.
  Shape shape;
  Tensor boxes, overlapLimit, pickLimit;
};

Results importNonMaxSuppression(Node &node) {
  if (nn::rankOf(node.input(1)) != 3)
    refuse("its scores must have rank 3");
  return Suppression(node).run();
}

constexpr Importer kImporters[] = {
    {"NonMaxSuppression", importNonMaxSuppression,
     "A box whose score is NaN is never picked. Of equal scores, the first box wins"}};

} // namespace

ArrayRef<Importer> suppressionImporters() { return kImporters; }

} // namespace vkmlc
