#include "compiler/Codegen/Schedule/Work.h"

#include "runtime/format/Work.h"

#include <bit>

namespace vkmlc::codegen {
namespace {

using Kind = FormulaNode::Kind;
using vkpack::format::kWorkPerByte;

/// A load that hits the cache, and one at an address that data decides.
constexpr int64_t kLoadWork = 4, kProbeWork = 64;
/// A function that is a series or a loop, and not one instruction.
constexpr int64_t kLongFunctionWork = 32;
/// What a compute unit could do while a workgroup waits at the barriers of one step.
constexpr int64_t kBarrierWork = 1 << 16;
/// How many times slower 64-bit elements are.
constexpr int64_t kWideSlowdown = 16;
/// The multiplications in a matmul's tile that share one element of an operand.
constexpr int64_t kTileReuse = 8;
/// What memory moves for a single element.
constexpr int64_t kSectorBytes = 32;

int64_t workOf(Function function, ElementType type) {
  using enum Function;
  if (function == Copy)
    return 0;
  const bool isShort = llvm::is_contained(
      {Cast,      BitCast, Add, Sub, Mul,    Min,   Max,    Neg,       Abs,        Equal, Less,
       LessEqual, And,     Or,  Not, BitAnd, BitOr, BitXor, ShiftLeft, ShiftRight, Select},
      function);
  return (isShort ? 1 : kLongFunctionWork) * (info(type).byteCount == 8 ? kWideSlowdown : 1);
}

int64_t bisectionSteps(const Expr &length) {
  return std::bit_width(uint64_t(std::clamp<int64_t>(length.range().high, 1, kMaxExtent)));
}

/// A node's own work, and how often it evaluates each node that it reads.
struct Effort {
  Expr work, readCount;
};

Effort effortOf(const FormulaNode &node, const Expr &useCount) {
  switch (node.kind) {
  case Kind::Literal:
  case Kind::Peak:
  case Kind::TopWeight:
    return {};
  case Kind::Load:
    return {useCount * kLoadWork +
            minimum(useCount * kSectorBytes, node.storage.byteCount) * kWorkPerByte};
  case Kind::Iota:
  case Kind::Fill:
    return {useCount, useCount};
  case Kind::Function:
    return {useCount * workOf(node.function, node.type), useCount};
  case Kind::Transform:
    return {useCount * 2 * std::ssize(node.reads), useCount};
  case Kind::Gather:
    return {useCount * kProbeWork, useCount};
  case Kind::Softmax:
    return {product(node.extents) * kLongFunctionWork, product(node.extents)};
  case Kind::Reduce: {
    const Expr steps = product(node.extents) * product(node.inner);
    return {steps * std::ssize(node.reads) * workOf(node.function, node.type),
            node.reads.size() == 1 ? steps : ceilDiv(steps, kTileReuse)};
  }
  case Kind::Merge: {
    // Each step looks at the heads of both runs.
    const Expr probes = useCount * 2 * (bisectionSteps(node.runLength) + 1);
    return {probes * kProbeWork, probes};
  }
  case Kind::Scatter: {
    // Between them, the elements on a line walk all of its updates.
    Shape walked = node.extents;
    walked[node.axis] = node.inner[0];
    const Expr probes = useCount * bisectionSteps(node.inner[0]) + product(walked);
    return {probes * kProbeWork, probes};
  }
  case Kind::Invert: {
    Shape writers = node.extents;
    writers[node.axis] = node.inner[0];
    return {product(writers) * 3 * kProbeWork, product(writers) * 2};
  }
  case Kind::Align: {
    // A region may cover the image, with about one sample for each pixel.
    const Expr taps = node.extents[0] * node.extents[1] * (node.inner[1] + node.extents[2] * 4) *
                      (node.inner[2] + node.extents[3] * 4) * 4;
    return {taps * 2, taps};
  }
  case Kind::Recur: {
    const Expr steps = product(select(node.extents, {0, 2, 3}));
    return {steps * (product(node.inner) * 2 + kBarrierWork), steps * product(node.inner)};
  }
  case Kind::Suppress:
    break;
  }
  // Each box that is kept is compared with all the others.
  const Expr &boxCount = node.inner[0];
  const Expr pairs =
      node.extents[0] * node.extents[1] * (node.extents[2] - boxCount + 1) * boxCount;
  return {pairs * kLongFunctionWork, pairs};
}

} // namespace

Expr estimateWork(const Formula &formula) {
  // Work that is fused into a load is done again for each use.
  std::vector<Expr> useCounts(formula.nodes.size());
  const Expr resultCount = product(formula.domain());
  Expr work;
  for (const Formula::Output &output : formula.outputs) {
    useCounts[output.node] = resultCount;
    work += resultCount * output.storage.bytesPerElement * kWorkPerByte;
  }
  for (size_t number = formula.nodes.size(); number-- > 0;) {
    const Effort effort = effortOf(formula.nodes[number], useCounts[number]);
    work += effort.work;
    for (const Read &read : formula.nodes[number].reads)
      useCounts[read.node] = maximum(useCounts[read.node], effort.readCount);
  }
  for (const Expr &count : formula.counts)
    work = work.replace(count, count.range().high);
  return work;
}

} // namespace vkmlc::codegen
