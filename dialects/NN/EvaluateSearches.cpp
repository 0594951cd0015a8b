// The reference for merges and scatters, which walks where kernels bisect.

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

} // namespace vkmlc::nn
