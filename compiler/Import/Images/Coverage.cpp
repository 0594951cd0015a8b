// Follows a line of an output's elements back to the picture, through the middle of each window.
// Where ways part, the one that keeps most of the elements apart says best where they lie.

#include "compiler/Import/Images/Coverage.h"

#include "dialects/NN/Access.h"

using namespace mlir;

namespace vkmlc {
namespace {

constexpr int64_t kMaxPoints = 32;

/// Elements of one tensor, in the output's order. Neighbours differ.
using Line = SmallVector<Extents>;

Extents middleOf(const Extents &extents) {
  return llvm::map_to_vector<4>(extents, [](int64_t size) { return size / 2; });
}

/// Empty if the op has no index map.
std::optional<Index> centralMap(OpOperand &use, const SampleSizes &sizes) {
  Operation *op = use.getOwner();
  Index point = coordinates(nn::rankOf(op->getResult(0)));
  if (auto concat = dyn_cast<nn::ConcatOp>(op)) {
    for (const Value before : op->getOperands().take_front(use.getOperandNumber()))
      point[concat.getAxis()] += nn::shapeOf(before)[concat.getAxis()] * -1;
    return point;
  }
  if (const std::optional<nn::Reduction> reduction = nn::reductionOf(op)) {
    llvm::append_range(point, middleOf(sizes(reduction->extents)));
    return compose(reduction->operandMaps[use.getOperandNumber()], point);
  }
  if (!nn::isView(op) && !isa<nn::ElementwiseOp, nn::SoftmaxOp>(op))
    return std::nullopt;
  if (auto gather = dyn_cast<nn::GatherOp>(op))
    point.push_back(sizes(nn::shapeOf(gather.getSource())[gather.getAxis()]) / 2);
  return compose(nn::operandMap(use), point);
}

Line follow(const Line &line, const Index &map, const Shape &source, const SampleSizes &sizes) {
  Line read(line.size());
  for (auto [position, size] : llvm::zip_equal(map, source)) {
    const Expr inside = clamp(sizes.bind(position), 0, std::max<int64_t>(sizes(size) - 1, 0));
    for (auto [from, to] : llvm::zip_equal(line, read))
      to.push_back(inside.evaluate(from));
  }
  read.erase(llvm::unique(read), read.end());
  return read;
}

} // namespace

bool missesPicture(Value output, int64_t outputAxis, BlockArgument picture, int64_t pictureAxis,
                   const SampleSizes &sizes) {
  const Extents extents = sizes(nn::shapeOf(output));
  const int64_t count = std::min(extents[outputAxis], kMaxPoints);
  DenseMap<Value, Line> lines;
  for (const int64_t number : llvm::seq(count))
    lines[output].emplace_back(middleOf(extents))[outputAxis] =
        (2 * number + 1) * extents[outputAxis] / (2 * count);

  for (Operation &op : llvm::reverse(*picture.getOwner())) {
    const Line line = isa<nn::Primitive>(op) ? lines.lookup(op.getResult(0)) : Line();
    if (line.size() < 2)
      continue;
    for (OpOperand &use : op.getOpOperands())
      if (const std::optional<Index> map = centralMap(use, sizes))
        if (Line read = follow(line, *map, nn::shapeOf(use.get()), sizes);
            read.size() > lines[use.get()].size())
          lines[use.get()] = std::move(read);
  }

  const Line &line = lines[picture];
  if (line.size() < 2)
    return false;
  const int64_t length = sizes(nn::shapeOf(picture)[pictureAxis]);
  const int64_t span = line.back()[pictureAxis] - line.front()[pictureAxis];
  // Each point stands for a step, and windows of even size can lose two more at an end.
  const int64_t step = std::abs(span) / (std::ssize(line) - 1);
  return span + 3 * step < length - length / 8;
}

} // namespace vkmlc
