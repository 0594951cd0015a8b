#include "compiler/PackSignature.h"

#include "compiler/ArenaLayout.h"

using namespace mlir;

namespace vkmlc {
namespace {

namespace format = vkpack::format;

std::map<std::string, uint32_t> describeSymbols(func::FuncOp plan, format::RootT &root) {
  const auto allRules = plan->getAttrOfType<DictionaryAttr>(nn::kRangeRulesAttr);
  std::map<std::string, uint32_t> numbers;
  for (auto input : plan.getOps<plan::InputOp>()) {
    for (const Expr &size : cast<nn::TensorType>(input.getTensorType()).getShape()) {
      const Atom *atom = size.asAtom();
      if (!atom || !atom->isLeaf() || !numbers.try_emplace(atom->name, numbers.size()).second)
        continue;
      format::SymbolT &symbol = append(root.symbols);
      symbol.name = atom->name;
      symbol.least = atom->range.low;
      symbol.greatest = atom->range.high;
      if (const auto rules = allRules ? allRules.getAs<ArrayAttr>(atom->name) : nullptr) {
        symbol.least_rule = cast<StringAttr>(rules[0]).str();
        symbol.greatest_rule = cast<StringAttr>(rules[1]).str();
      }
    }
  }
  return numbers;
}

void describePort(auto port, format::TensorT &tensor, ExpressionTable &table) {
  const auto type = cast<nn::TensorType>(port.getTensorType());
  tensor.name = port.getTensorName();
  tensor.type = static_cast<format::ElementType>(type.getElementType());
  for (const Expr &size : type.getShape()) {
    tensor.shape.push_back(table.add(size));
    tensor.shape_text.push_back(size.plain());
  }
  tensor.max_bytes = findBound(plan::denseBytes(type)).value_or(-1);
}

void describeState(plan::OutputOp output, const Shape &past, format::StateT &state,
                   ExpressionTable &table) {
  state.input = output.getFeeds().value();
  state.output = output.getIndex();
  Expr capacity = 0;
  if (const std::optional<uint64_t> axis = output.getGrowthAxis()) {
    const auto type = cast<nn::TensorType>(output.getTensorType());
    Shape longest = type.getShape();
    // A state longer than any past is the last before a reset, and may still be moved.
    longest[*axis] = findBound(longest[*axis]).value_or(findBound(past[*axis]).value_or(0));
    capacity = plan::denseBytes(type.withShape(longest));
    state.growth_axis = static_cast<int32_t>(*axis);
  }
  state.capacity_bytes = table.add(capacity);
}

} // namespace

ExpressionTable describeSignature(func::FuncOp plan, format::RootT &root) {
  ExpressionTable table(describeSymbols(plan, root));
  std::vector<Shape> inputShapes;
  for (plan::InputOp input : plan.getOps<plan::InputOp>()) {
    describePort(input, append(root.inputs), table);
    inputShapes.push_back(cast<nn::TensorType>(input.getTensorType()).getShape());
  }
  for (plan::OutputOp output : plan.getOps<plan::OutputOp>()) {
    describePort(output, append(root.outputs), table);
    if (const std::optional<uint64_t> fed = output.getFeeds())
      describeState(output, inputShapes[*fed], append(root.states), table);
  }
  if (const auto guards = plan->getAttrOfType<ArrayAttr>(nn::kGuardsAttr)) {
    for (const nn::GuardAttr guard : guards.getAsRange<nn::GuardAttr>()) {
      format::GuardT &described = append(root.guards);
      described.holds = table.add(guard.getHolds());
      described.rule = guard.getRule().str();
    }
  }
  return table;
}

} // namespace vkmlc
