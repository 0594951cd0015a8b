#include "dialects/Expr/Bounds.h"
#include "passes/Passes.h"

#include <map>
#include <random>

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_VERIFYPLAN
#include "passes/Passes.h.inc"

namespace {

// A CPU driver runs dispatches one after another, so no test there shows a missing barrier. This
// proof shares no logic with the passes that it checks.

LogicalResult verifyOffsets(Block &block) {
  std::map<int64_t, std::map<int64_t, int64_t>> weightEndsByBlock;
  for (Operation &op : block) {
    if (!isa<plan::AllocOp, plan::WeightOp>(op))
      continue;
    const auto offset = op.getAttrOfType<IntegerAttr>("byteOffset");
    if (!offset || offset.getInt() < 0 || offset.getInt() % plan::kBufferAlignment != 0)
      return op.emitOpError("needs an offset that is a multiple of ") << plan::kBufferAlignment;
    if (!isa<plan::WeightOp>(op))
      continue;
    const plan::BufferRange range = plan::rangeOf(op.getResult(0));
    std::map<int64_t, int64_t> &weightEnds = weightEndsByBlock[range.index];
    const auto next = weightEnds.lower_bound(range.end());
    if (next != weightEnds.begin() && std::prev(next)->second > range.begin)
      return op.emitOpError("overlaps another weight");
    weightEnds[range.begin] = range.end();
  }
  return success();
}

/// The elements of a buffer that a tensor takes.
struct Footprint {
  Expr layout;
  Extents extents;

  bool operator==(const Footprint &) const = default;

  void forEachOffset(llvm::function_ref<void(int64_t)> visit) const {
    if (product(extents) == 0)
      return;
    const IndexFunction offset(layout, extents);
    forEachIndex(extents, [&](ArrayRef<int64_t> index) { visit(offset(index)); });
  }
};

/// The elements of a buffer written so far. They are listed one by one only where the buffer is
/// not simply read as it was written.
class WrittenElements {
public:
  bool contain(const Footprint &footprint) {
    return llvm::is_contained(footprints, footprint) ||
           countIn(footprint) == product(footprint.extents);
  }

  /// False if any of them was written before.
  bool add(const Footprint &footprint) {
    const bool isFresh = footprints.empty() || countIn(footprint) == 0;
    footprints.push_back(footprint);
    return isFresh;
  }

private:
  int64_t countIn(const Footprint &footprint) {
    for (; listedCount < footprints.size(); ++listedCount)
      footprints[listedCount].forEachOffset([&](int64_t offset) {
        listed.resize(std::max<size_t>(listed.size(), offset + 1));
        listed[offset] = true;
      });
    int64_t count = 0;
    footprint.forEachOffset(
        [&](int64_t offset) { count += offset < std::ssize(listed) && listed[offset]; });
    return count;
  }

  SmallVector<Footprint, 1> footprints;
  std::vector<bool> listed;
  size_t listedCount = 0;
};

/// Every element lies inside its buffer, is written once, and is read only after that.
LogicalResult verifyElements(Block &block, const SampleSizes &sizes) {
  auto footprintOf = [&](const Expr &layout, Type type) {
    return Footprint{sizes.bind(layout), sizes(cast<nn::TensorType>(type).getShape())};
  };
  DenseMap<Value, WrittenElements> written;
  for (auto output : block.getOps<plan::OutputOp>())
    for (auto input : block.getOps<plan::InputOp>())
      if (output.getGrowthAxis() && !input.getCarried() && output.getFeeds() == input.getIndex())
        written[output].add(footprintOf(plan::layoutOf(output), input.getTensorType()));
  for (auto dispatch : block.getOps<plan::DispatchOp>()) {
    SmallVector<Value> tensors(dispatch.getBody()->getArguments());
    llvm::append_range(tensors, dispatch.getBody()->back().getOperands());
    for (auto [number, buffer, tensor, layout] :
         llvm::enumerate(dispatch.getOperands(), tensors, dispatch.getLayouts())) {
      const Footprint footprint = footprintOf(layout, tensor.getType());
      if (product(footprint.extents) == 0)
        continue;
      const plan::BufferRange range = plan::rangeOf(buffer);
      const plan::Packing packing = range.packingOf(nn::elementTypeOf(tensor));
      const int64_t capacity =
          sizes(range.byteCount) * packing.elementsPerByte / packing.bytesPerElement;
      bool isInside = true;
      // The range is quick, but too wide for some layouts.
      if (!footprint.layout.at(anyIndex(toShape(footprint.extents)))
               .range()
               .within(0, capacity - 1))
        footprint.forEachOffset([&](int64_t at) { isInside &= at >= 0 && at < capacity; });
      if (!isInside)
        return dispatch.emitOpError("reaches outside a buffer");
      if (number >= dispatch.getReads().size()) {
        if (!written[buffer].add(footprint))
          return dispatch.emitOpError("writes elements a second time");
      } else if (isa<plan::AllocOp, plan::OutputOp>(buffer.getDefiningOp())) {
        if (!written[buffer].contain(footprint))
          return dispatch.emitOpError("reads elements that nothing has written");
      }
    }
  }
  // A tile is only a part of each output.
  if (block.getParentOp()->hasAttr(nn::kRepeatsAttr))
    return success();
  for (auto output : block.getOps<plan::OutputOp>()) {
    const Type stored = plan::storedType(cast<nn::TensorType>(output.getTensorType()));
    if (!written[output].contain(footprintOf(plan::layoutOf(output), stored)))
      return output.emitOpError("has elements that nothing writes");
  }
  return success();
}

/// Small sizes that pass the guards, and differ from each other if they can. Elements are checked
/// at these alone; the other proofs hold for all sizes.
std::optional<SampleSizes> findSmallSizes(func::FuncOp function) {
  constexpr int kTrials = 200;
  const auto guards = function->getAttrOfType<ArrayAttr>(nn::kGuardsAttr);
  const std::set<Expr> symbols = nn::symbolsIn(function);
  std::minstd_rand random; // NOLINT: the same plan must get the same verdict.
  for (int trial = 0; trial < kTrials; ++trial) {
    SampleSizes sizes;
    for (const Expr &symbol : symbols)
      sizes.set(symbol, int64_t(2 + random() % 4) << (trial * 6 / kTrials));
    if (!guards || llvm::all_of(guards.getAsRange<nn::GuardAttr>(),
                                [&](nn::GuardAttr guard) { return sizes(guard.getHolds()) >= 0; }))
      return sizes;
  }
  return std::nullopt;
}

/// Run in order, no buffer takes the bytes of another that is still in use.
LogicalResult verifyLifetimes(Block &block) {
  DenseSet<Value> written, overwritten;
  // By where each ends in its slot or port. They do not overlap.
  std::map<std::tuple<plan::Space, int64_t, int64_t>, Value> intact;
  for (auto dispatch : block.getOps<plan::DispatchOp>()) {
    for (const Value buffer : dispatch.getWrites()) {
      const plan::BufferRange range = plan::rangeOf(buffer);
      if (!written.insert(buffer).second || range.end() == range.begin)
        continue;
      auto other = intact.upper_bound({range.space, range.index, range.begin});
      for (; other != intact.end() && plan::rangeOf(other->second).overlaps(range);
           other = intact.erase(other))
        overwritten.insert(other->second);
      intact[{range.space, range.index, range.end()}] = buffer;
    }
    if (llvm::any_of(dispatch.getOperands(), [&](Value v) { return overwritten.contains(v); }))
      return dispatch.emitOpError("uses a buffer whose bytes another has taken");
  }
  return success();
}

/// Any order will do between two barriers: no dispatch there writes bytes that another one uses.
LogicalResult verifyIndependent(plan::DispatchOp earlier, plan::DispatchOp later) {
  auto overlap = [](ValueRange some, ValueRange others) {
    for (const Value a : some)
      for (const Value b : others)
        if (plan::rangeOf(a).overlaps(plan::rangeOf(b)))
          return true;
    return false;
  };
  const char *hazard = overlap(earlier.getWrites(), later.getReads())    ? "read-after-write"
                       : overlap(earlier.getWrites(), later.getWrites()) ? "write-after-write"
                       : overlap(earlier.getReads(), later.getWrites())  ? "write-after-read"
                                                                         : nullptr;
  if (!hazard)
    return success();
  InFlightDiagnostic error = later.emitOpError("has a ") << hazard << " hazard";
  error.attachNote(earlier.getLoc()) << "with this dispatch";
  return error;
}

LogicalResult verifyBarriers(Block &block) {
  SmallVector<plan::DispatchOp> running;
  for (Operation &op : block) {
    if (isa<plan::BarrierOp>(op))
      running.clear();
    if (auto dispatch = dyn_cast<plan::DispatchOp>(op)) {
      for (const plan::DispatchOp earlier : running)
        if (failed(verifyIndependent(earlier, dispatch)))
          return failure();
      running.push_back(dispatch);
    }
  }
  return success();
}

struct VerifyPlanPass : impl::VerifyPlanBase<VerifyPlanPass> {
  void runOnOperation() override {
    Block &block = getOperation().front();
    const std::optional<SampleSizes> sizes = findSmallSizes(getOperation());
    if (failed(verifyOffsets(block)) || (sizes && failed(verifyElements(block, *sizes))) ||
        failed(verifyLifetimes(block)) || failed(verifyBarriers(block)))
      signalPassFailure();
    markAllAnalysesPreserved();
  }
};

} // namespace
} // namespace vkmlc
