#include "compiler/Pack/PackSteps.h"

#include "compiler/Lower/ArenaLayout.h"
#include "compiler/Pack/PackSignature.h"
#include "runtime/format/FileHeader.h"

using namespace mlir;

namespace vkmlc {
namespace {

namespace format = vkpack::format;

class StepWriter {
public:
  StepWriter(ModuleOp plan, format::VariantT &variant, ExpressionTable &table)
      : segments(plan), variant(variant), table(table) {}

  /// Segments run in the order in which they stand, which is that of the dispatches.
  void write(Block &steps) {
    if (!table.counts.empty())
      use(plan::kCountsBuffer, format::kCountsBytes).kind = format::CarriedKind::Counts;
    uint32_t position = 0;
    for (Operation &op : steps.without_terminator()) {
      if (auto label = dyn_cast<plan::LabelOp>(op))
        labels[label.getNumber()] = position;
      else if (!isa<plan::SeedOp>(op))
        ++position;
    }
    for (Operation &op : steps) {
      if (auto run = dyn_cast<plan::RunOp>(op))
        writeRun(segments.lookup<func::FuncOp>(run.getSegment()));
      else if (auto readback = dyn_cast<plan::ReadbackOp>(op))
        writeReadback(readback);
      else if (auto assign = dyn_cast<plan::AssignOp>(op))
        writeAssign(assign);
      else if (auto copy = dyn_cast<plan::CopyOp>(op))
        writeCopy(copy);
      else if (auto jump = dyn_cast<plan::JumpOp>(op))
        writeJump(jump);
      else if (auto seed = dyn_cast<plan::SeedOp>(op))
        use(seed.getBuffer(), 0).kind = format::CarriedKind::Seed;
    }
  }

private:
  template <typename Action>
  Action &add() {
    format::ActionUnion &action = append(variant.steps).action;
    action.Set(Action());
    return *static_cast<Action *>(action.value);
  }

  format::CarriedT &use(uint64_t buffer, const Expr &byteCount) {
    while (variant.carried.size() <= buffer)
      append(variant.carried);
    format::CarriedT &carried = *variant.carried[buffer];
    const std::optional<int64_t> bound = findBound(byteCount);
    carried.max_bytes = bound && carried.max_bytes >= 0 ? std::max(*bound, carried.max_bytes) : -1;
    return carried;
  }

  void writeRun(func::FuncOp segment) {
    auto &run = add<format::RunStepT>();
    if (const auto guards = segment->getAttrOfType<ArrayAttr>(nn::kGuardsAttr))
      for (const nn::GuardAttr guard : guards.getAsRange<nn::GuardAttr>())
        describeGuard(guard, append(run.guards), table);
    run.first_dispatch = dispatchCount;
    run.dispatch_count = llvm::range_size(segment.getOps<plan::DispatchOp>());
    dispatchCount += run.dispatch_count;
    run.writes_outputs =
        llvm::any_of(segment.getOps<plan::DispatchOp>(), [](plan::DispatchOp dispatch) {
          return llvm::any_of(dispatch.getWrites(), [](Value buffer) {
            return plan::rangeOf(buffer).space == plan::Space::Output;
          });
        });
    if (!table.counts.empty())
      run.carried.emplace_back(plan::kCountsBuffer, table.add(format::kCountsBytes));
    for (Operation &op : segment.front()) {
      if (!isa<plan::InputOp, plan::OutputOp>(op))
        continue;
      if (const plan::BufferRange range = plan::rangeOf(op.getResult(0));
          range.space == plan::Space::Carried) {
        use(range.index, range.byteCount);
        run.carried.emplace_back(range.index, table.add(range.byteCount));
      }
    }
  }

  void writeReadback(plan::ReadbackOp op) {
    if (const Expr *count = llvm::find(table.counts, op.getSymbols()[0]);
        count != table.counts.end()) {
      auto &copy = add<format::CopyStepT>();
      copy.source = op.getBuffer();
      copy.target = plan::kCountsBuffer;
      copy.byte_offset = table.add(4 * (count - table.counts.begin()));
      copy.byte_count = table.add(4 * std::ssize(op.getSymbols()));
      return;
    }
    auto &readback = add<format::ReadbackStepT>();
    readback.buffer = op.getBuffer();
    use(readback.buffer, 0).kind = format::CarriedKind::ReadBack;
    for (const Expr &symbol : op.getSymbols())
      readback.symbols.push_back(table.numberOf(symbol));
  }

  void writeAssign(plan::AssignOp op) {
    auto &assign = add<format::AssignStepT>();
    for (auto [symbol, value] : llvm::zip_equal(op.getSymbols(), op.getValues()))
      assign.assignments.emplace_back(table.numberOf(symbol), table.add(value));
  }

  void writeCopy(plan::CopyOp op) {
    auto &copy = add<format::CopyStepT>();
    copy.source = op.getSource();
    copy.target = op.getTarget();
    copy.byte_offset = table.add(op.getByteOffset());
    copy.byte_count = table.add(op.getByteCount());
    use(copy.source, op.getByteCount());
    use(copy.target, op.getByteOffset() + op.getByteCount());
  }

  void writeJump(plan::JumpOp op) {
    auto &jump = add<format::JumpStepT>();
    jump.holds = table.add(op.getHolds());
    jump.target = labels.at(op.getLabel());
  }

  SymbolTable segments;
  format::VariantT &variant;
  ExpressionTable &table;
  std::map<uint64_t, uint32_t> labels;
  uint32_t dispatchCount = 0;
};

} // namespace

Shape computedSymbolsOf(ModuleOp plan) {
  Shape symbols;
  if (auto steps = plan.lookupSymbol<func::FuncOp>(plan::kStepsName))
    for (Operation &op : steps.front())
      if (const auto set = op.getAttrOfType<nn::ExprsAttr>("symbols"))
        symbols.append(set.getValue());
  return symbols;
}

void describeSteps(ModuleOp plan, format::VariantT &variant, ExpressionTable &table) {
  if (auto steps = plan.lookupSymbol<func::FuncOp>(plan::kStepsName))
    StepWriter(plan, variant, table).write(steps.front());
}

} // namespace vkmlc
