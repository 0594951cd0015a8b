// The reference for searches, which sorts and walks where kernels bisect.

#include "dialects/NN/Evaluate.h"

#include <cmath>

using namespace mlir;

namespace vkmlc::nn {
namespace {

/// The elements of a tensor along one axis.
struct Line {
  /// `index` is 0 on `axis`. Axes of length 1 stretch.
  Line(const HostTensor &tensor, ArrayRef<int64_t> index, int64_t axis)
      : length(tensor.getExtents()[axis]),
        stride(product(ArrayRef(tensor.getExtents()).drop_front(axis + 1))) {
    for (auto [position, extent] : llvm::zip_equal(index, tensor.getExtents()))
      start = start * extent + (extent == 1 ? 0 : position);
  }

  int64_t operator[](int64_t position) const { return start + position * stride; }

  int64_t length, stride, start = 0;
};

void forEachLine(Extents extents, int64_t axis, function_ref<void(ArrayRef<int64_t>)> visit) {
  extents[axis] = 1;
  forEachIndex(extents, visit);
}

/// `a` and `b` are the offsets of two boxes' corners.
bool overlapBeyond(const HostTensor &corners, int64_t a, int64_t b, double limit) {
  auto at = [&](int64_t offset) { return static_cast<float>(corners.get(offset).real); };
  auto area = [&](int64_t box) { return (at(box + 2) - at(box)) * (at(box + 3) - at(box + 1)); };
  float shared = 1;
  for (const int64_t axis : {0, 1})
    shared *= std::max(
        std::min(at(a + axis + 2), at(b + axis + 2)) - std::max(at(a + axis), at(b + axis)), 0.0F);
  return shared > 0 && shared / (area(a) + area(b) - shared) > limit;
}

} // namespace

void evaluateMerge(MergeOp op, ArrayRef<HostTensor> operands, HostTensor &result) {
  const HostTensor &order = operands[0], &keys = operands[1];
  const auto axis = static_cast<int64_t>(op.getAxis());
  const int64_t run = op.getRun().constantPart(), kept = op.getKept().constantPart();
  forEachLine(result.getExtents(), axis, [&](ArrayRef<int64_t> index) {
    const Line from(order, index, axis), keyed(keys, index, axis), to(result, index, axis);
    auto precedes = [&](int64_t first, int64_t second) {
      Scalar a = keys.get(keyed[std::clamp<int64_t>(first, 0, keyed.length - 1)]);
      Scalar b = keys.get(keyed[std::clamp<int64_t>(second, 0, keyed.length - 1)]);
      if (op.getDescending())
        std::swap(a, b);
      if (isFloat(keys.getType()) && std::isnan(b.real))
        return !std::isnan(a.real);
      return apply(Function::Less, keys.getType(), ElementType::Bool, {a, b}).integer != 0;
    };
    std::vector<int64_t> pair;
    for (int64_t start = 0, end = 0; start < from.length; start += 2 * run) {
      pair.clear();
      for (int64_t i = start; i < std::min(start + 2 * run, from.length); ++i)
        pair.push_back(order.get(from[i]).integer);
      std::ranges::stable_sort(pair, precedes);
      for (int64_t i = 0; i < std::min(std::ssize(pair), kept) && end < to.length; ++i)
        result.set(to[end++], {.integer = pair[i]});
    }
  });
}

void evaluateScatter(ScatterOp op, ArrayRef<HostTensor> operands, HostTensor &result) {
  const HostTensor &base = operands[0], &updates = operands[1], &targets = operands[2];
  const auto axis = static_cast<int64_t>(op.getAxis());
  const ElementType type = result.getType();
  for (int64_t offset = 0; offset < result.getElementCount(); ++offset)
    result.set(offset, base.get(offset));
  forEachLine(result.getExtents(), axis, [&](ArrayRef<int64_t> index) {
    const Line from(updates, index, axis), aimed(targets, index, axis), to(result, index, axis);
    for (int64_t i = 0; i < from.length; ++i) {
      const int64_t target = targets.get(aimed[i]).integer;
      if (target < 0 || target >= to.length)
        continue;
      const Scalar update = updates.get(from[i]);
      result.set(to[target],
                 op.getCombiner() == Function::Copy
                     ? update
                     : apply(op.getCombiner(), type, type, {result.get(to[target]), update}));
    }
  });
}

void evaluateSuppress(ArrayRef<HostTensor> operands, HostTensor &result) {
  const HostTensor &scores = operands[0], &corners = operands[1], &limits = operands[2];
  forEachLine(result.getExtents(), 2, [&](ArrayRef<int64_t> index) {
    const Line scored(scores, index, 2), to(result, index, 2);
    auto rankOf = [&](int64_t box) { return -scores.get(scored[box]).real; };
    auto offsetOf = [&](int64_t box) { return (index[0] * scored.length + box) * 4; };
    auto order = llvm::filter_to_vector(llvm::to_vector(llvm::seq(scored.length)),
                                        [&](int64_t box) { return !std::isnan(rankOf(box)); });
    std::ranges::stable_sort(order, {}, rankOf);
    const double most = std::min(limits.get(1).real, double(to.length - scored.length));
    std::vector<int64_t> picks;
    for (const int64_t box : order)
      if (double(picks.size()) < most && llvm::none_of(picks, [&](int64_t pick) {
            return overlapBeyond(corners, offsetOf(box), offsetOf(pick), limits.get(0).real);
          }))
        picks.push_back(box);
    picks.resize(to.length, scored.length);
    for (const int64_t position : llvm::seq(to.length))
      result.set(to[position], {.integer = picks[position]});
  });
}

} // namespace vkmlc::nn
