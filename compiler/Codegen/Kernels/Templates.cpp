#include "compiler/Codegen/Kernels/Templates.h"

namespace vkmlc::codegen {

Expr KernelContext::launch(const Expr &count, int64_t size) {
  // Only 65535 workgroups are promised on an axis, so more spill into y, which rounds the count up.
  const Expr most = atMost(count, formula.counts);
  const Expr height = maximum(ceilDiv(most, target.maxWorkgroupCount), 1);
  grid = {ceilDiv(most, height), height, 1};
  program.workgroupSize = size;
  const Value id = global("gl_WorkGroupID");
  Value number = as(kInt, height == 1 ? id[0] : id[1] * global("gl_NumWorkGroups")[0] + id[0]);
  if (piece.allowsSlices && most != 1)
    number = number + builder.integer(builder.pushed(firstGroup()));
  Expr group = builder.variable("group", number, {0, (grid[0] * height).range().high - 1});
  if (most != count || (formula.drifts && !count.isConstant() && !lane))
    builder.returnIf(builder.integer(count - group) <= 0);
  return group;
}

Index KernelContext::launchTiles(const Shape &counts, int64_t size, Guard &isRealGroup) {
  const Expr group = launch(product(counts), size), groupCount = builder.pushed(product(counts));
  isRealGroup.requireWithin(group, groupCount);
  // Named here, it is in scope everywhere.
  localId();
  return splitNumber("tile", clampBelow(group, groupCount), counts);
}

Expr KernelContext::localId() {
  return builder.variable("local", as(kInt, global("gl_LocalInvocationID")[0]),
                          {0, program.workgroupSize - 1});
}

Expr KernelContext::clampBelow(const Expr &position, const Expr &count) {
  const Expr clamped = minimum(position, count - 1);
  return count.isConstant() ? clamped : builder.name("clamped", clamped, count);
}

Index KernelContext::splitNumber(llvm::StringRef stem, Expr number, llvm::ArrayRef<Expr> counts) {
  Index index(counts.size());
  for (size_t axis = counts.size(); axis-- > 0;) {
    const Expr before = product(counts.take_front(axis));
    index[axis] =
        builder.name(stem, before == 1 ? number : mod(number, counts[axis]), counts[axis]);
    number = before == 1 ? 0 : builder.name(stem, floorDiv(number, counts[axis]), before);
  }
  return index;
}

void writeTemplate(KernelContext &context, const InPlace &schedule) {
  const auto write = schedule.kind == FormulaNode::Kind::Invert  ? writeInversion
                     : schedule.kind == FormulaNode::Kind::Recur ? writeRecurrence
                                                                 : writeSuppression;
  write(context, schedule.workgroupSize);
}

} // namespace vkmlc::codegen
