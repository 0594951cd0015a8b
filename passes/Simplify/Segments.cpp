#include "passes/Simplify/Segments.h"

#include "dialects/NN/Access.h"
#include "passes/Rewrite.h"

using namespace mlir;

namespace vkmlc {
namespace {

/// Enough for a weight that is dequantised, sliced and transposed.
constexpr int kMaxDepthFromConstants = 16;

} // namespace

func::FuncOp Segments::open(ArrayRef<Attribute> inherited) {
  OpBuilder builder(graph);
  Segment &segment = segments.emplace_back();
  segment.function =
      builder.create<func::FuncOp>(graph.getLoc(), "segment_" + std::to_string(segments.size() - 1),
                                   builder.getFunctionType(graph.getArgumentTypes(), {}));
  segment.function.setArgAttrsAttr(graph.getArgAttrsAttr());
  for (const StringRef name : {nn::kCountsAttr, nn::kRepeatsAttr, nn::kStepSizesAttr})
    if (const Attribute shared = graph->getAttr(name))
      segment.function->setAttr(name, shared);
  segment.copies.map(graph.getArguments(), segment.function.addEntryBlock()->getArguments());
  segment.inheritedGuards.assign(inherited.begin(), inherited.end());
  return segment.function;
}

void Segments::add(Operation &op) {
  int depth = 0;
  for (const Value operand : op.getOperands())
    depth = std::max(depth, depthsFromConstants.lookup_or(operand, kMaxDepthFromConstants) + 1);
  if (depth <= kMaxDepthFromConstants)
    depthsFromConstants[op.getResult(0)] = depth;
  owners[&op] = &segments.back();
  copyInto(segments.back(), op);
}

void Segments::addGuards(ArrayAttr guards) {
  llvm::append_range(segments.back().ownGuards, guards);
}

void Segments::copyInto(Segment &segment, Operation &op) {
  for (const Value operand : op.getOperands())
    reach(segment, operand);
  OpBuilder::atBlockEnd(&segment.function.front()).clone(op, segment.copies);
}

/// Weights stay weights, and a view is cheaper to repeat than to store.
Value Segments::reach(Segment &segment, Value value) {
  if (const Value copy = segment.copies.lookupOrNull(value))
    return copy;
  if (depthsFromConstants.contains(value) || nn::isPlainView(value.getDefiningOp())) {
    copyInto(segment, *value.getDefiningOp());
  } else {
    const unsigned position = segment.function.getNumArguments();
    NamedAttrList attributes(stateOf(value));
    if (attributes.empty())
      attributes.assign(carriedAttr(bufferOf(value)).getValue());
    attributes.erase(nn::kFeedsAttr);
    (void)segment.function.insertArgument(
        position, value.getType(), attributes.getDictionary(graph.getContext()), value.getLoc());
    segment.copies.map(value, segment.function.getArgument(position));
  }
  return segment.copies.lookup(value);
}

DictionaryAttr Segments::carriedAttr(int64_t buffer) {
  Builder builder(graph);
  return builder.getDictionaryAttr(
      builder.getNamedAttr(nn::kCarriedAttr, builder.getI64IntegerAttr(buffer)));
}

void Segments::store(Segment &segment, Value value, int64_t buffer) {
  segment.results.push_back(reach(segment, value));
  segment.resultAttrs.push_back(carriedAttr(buffer));
}

DictionaryAttr Segments::stateOf(Value value) {
  if (!value.getDefiningOp<nn::IfOp>() || !value.hasOneUse() ||
      !isa<func::ReturnOp>(*value.user_begin()))
    return {};
  const unsigned number = value.use_begin()->getOperandNumber();
  return graph.getResultAttr(number, nn::kOutputAttr) ? graph.getResultAttrDict(number) : nullptr;
}

void Segments::storeState(Value value, DictionaryAttr state) {
  if (value == graph.getArgument(state.getAs<IntegerAttr>(nn::kFeedsAttr).getInt()))
    return;
  segments.back().results.push_back(reach(segments.back(), value));
  segments.back().resultAttrs.push_back(state);
}

int64_t Segments::bufferOf(Value value) {
  if (const auto found = buffers.find(value); found != buffers.end())
    return found->second;
  const int64_t buffer = newBuffer();
  // An input of the model is copied by the first segment, which every run does.
  store(*owners.lookup_or(value.getDefiningOp(), &segments.front()), value, buffer);
  return buffers[value] = buffer;
}

void Segments::complete(Segment &segment) {
  func::FuncOp function = segment.function;
  OpBuilder builder = OpBuilder::atBlockEnd(&function.front());
  builder.create<func::ReturnOp>(function.getLoc(), segment.results);
  function.setType(
      builder.getFunctionType(function.getArgumentTypes(), ValueRange(segment.results).getTypes()));
  function.setAllResultAttrs(segment.resultAttrs);
  eraseUnusedOps(function);

  // The plan's verifier picks its sizes by the guards, so it needs the earlier ones too.
  const std::set<Expr> used = nn::symbolsIn(function);
  SmallVector<Attribute> guards =
      llvm::filter_to_vector(segment.inheritedGuards, [&](Attribute guard) {
        return std::ranges::includes(used, symbolsIn(cast<nn::GuardAttr>(guard).getHolds()));
      });
  llvm::append_range(guards, segment.ownGuards);
  if (!guards.empty())
    function->setAttr(nn::kGuardsAttr, builder.getArrayAttr(guards));
}

void Segments::finish(llvm::function_ref<void(func::FuncOp)> onErase) {
  Segment &last = segments.back();
  for (const Value output : graph.front().getTerminator()->getOperands())
    last.results.push_back(reach(last, output));
  graph.getAllResultAttrs(last.resultAttrs);
  if (const auto guards = graph->getAttrOfType<ArrayAttr>(nn::kGuardsAttr))
    last.ownGuards.insert(last.ownGuards.begin(), guards.begin(), guards.end());
  for (Segment &segment : segments) {
    complete(segment);
    if (&segment == &last)
      break;
    if (segment.results.empty() && segment.ownGuards.empty()) {
      onErase(segment.function);
      segment.function.erase();
    }
  }
  if (const Attribute rules = graph->getAttr(nn::kRangeRulesAttr))
    last.function->setAttr(nn::kRangeRulesAttr, rules);
  last.function.setName(graph.getName());
  graph.erase();
}

} // namespace vkmlc
