#include "compiler/Dispatches.h"

#include "compiler/DeviceSupport.h"
#include "dialects/NN/Access.h"
#include "dialects/NN/HostTensor.h"
#include "dialects/NN/Locations.h"

using namespace mlir;

namespace vkmlc {
namespace {

using codegen::FormulaNode;
using Kind = FormulaNode::Kind;

class DispatchReader {
public:
  explicit DispatchReader(plan::DispatchOp op) : op(op) {}

  Dispatch read() {
    assignParameters();
    codegen::Formula &formula = dispatch.formula;
    formula.name = "map";
    Block &body = *op.getBody();
    for (const BlockArgument argument : body.getArguments())
      add(argument, Kind::Load).storage = storageOf(argument.getArgNumber(), argument);
    for (Operation &inner : body.without_terminator())
      addOp(&inner);
    for (auto [number, value] : llvm::enumerate(body.back().getOperands()))
      formula.outputs.push_back({nodes[value], storageOf(op.getReads().size() + number, value)});
    for (const nn::NodeName &node : nn::nodesAt(op.getLoc()))
      dispatch.nodeNames.push_back(node.name);
    return std::move(dispatch);
  }

private:
  void assignParameters() {
    std::vector<plan::Window> &windows = dispatch.windows;
    for (auto [number, buffer] : llvm::enumerate(op.getOperands())) {
      const plan::Window own = plan::windowOf(buffer);
      const auto shared = llvm::find_if(windows, [&](const plan::Window &window) {
        return own.space == plan::Space::Weights && window.space == own.space;
      });
      parameters.push_back(static_cast<int>(shared - windows.begin()));
      if (shared == windows.end()) {
        windows.push_back(own);
        dispatch.formula.writesParameter.push_back(number >= op.getReads().size());
      } else {
        shared->begin = std::min(shared->begin, own.begin);
        shared->end = std::max(shared->end, own.end);
      }
    }
  }

  codegen::Storage storageOf(size_t operandNumber, Value tensor) {
    const plan::Window own = plan::windowOf(op.getOperand(operandNumber));
    const int parameter = parameters[operandNumber];
    const ElementType type = nn::elementTypeOf(tensor);
    return {.parameter = parameter,
            .byteOffset = own.begin - dispatch.windows[parameter].begin,
            .byteCount = own.end - own.begin,
            .hasSlack = own.space == plan::Space::Arena || own.space == plan::Space::Weights,
            .type = type,
            .bytesPerElement = plan::bytesPerElement(own.space, type),
            .layout = op.getLayouts()[operandNumber]};
  }

  FormulaNode &add(Value value, Kind kind) {
    nodes[value] = static_cast<int>(dispatch.formula.nodes.size());
    return dispatch.formula.nodes.emplace_back(kind, nn::elementTypeOf(value),
                                               nn::typeOf(value).getExtents());
  }

  void addOp(Operation *inner) {
    const Value result = inner->getResult(0);
    if (const std::optional<nn::HostTensor> splat = nn::HostTensor::of(result)) {
      add(result, Kind::Literal).value = splat->get(0);
      return;
    }
    FormulaNode &node = add(result, Kind::Function);
    const std::optional<nn::Reduction> reduction = nn::reductionOf(inner);
    for (OpOperand &operand : inner->getOpOperands())
      node.reads.push_back(
          {nodes[operand.get()], reduction ? reduction->operandMaps[operand.getOperandNumber()]
                                           : nn::operandMap(operand)});
    const Extents sourceExtents = nn::typeOf(inner->getOperand(0)).getExtents();
    if (nn::isHeavy(inner))
      dispatch.formula.name = inner->getName().stripDialect();

    if (reduction) {
      node.kind = Kind::Reduce;
      node.function = reduction->combiner;
      node.inner = toExtents(reduction->extents);
      if (node.inner.empty())
        node.inner = {1};
      if (isa<nn::ConvOp>(inner))
        node.reads[0].paddedAxes = otherAxes(std::ssize(sourceExtents), {0, 1});
    } else if (auto softmax = dyn_cast<nn::SoftmaxOp>(inner)) {
      node.kind = Kind::Softmax;
      node.inner = Extents(softmax.getAxes());
    } else if (auto gather = dyn_cast<nn::GatherOp>(inner)) {
      node.kind = Kind::Gather;
      node.inner = {sourceExtents[gather.getAxis()]};
    } else if (auto elementwise = dyn_cast<nn::ElementwiseOp>(inner)) {
      node.function = elementwise.getFunction();
    } else if (node.reads.size() > 1) {
      node.kind = Kind::Fill;
      node.reads[0].paddedAxes = findPaddedAxes(node, sourceExtents);
    }
  }

  static Extents findPaddedAxes(const FormulaNode &view, const Extents &sourceExtents) {
    const Index map = compose(view.reads[0].map, anyIndex(view.extents));
    return llvm::filter_to_vector<6>(otherAxes(std::ssize(map), {}), [&](int64_t axis) {
      return !map[axis].range().within(0, sourceExtents[axis] - 1);
    });
  }

  plan::DispatchOp op;
  Dispatch dispatch;
  /// For each operand.
  SmallVector<int> parameters;
  DenseMap<Value, int> nodes;
};

} // namespace

std::vector<Dispatch> readDispatches(Block &plan) {
  std::vector<Dispatch> dispatches;
  std::vector<Problem> problems;
  bool afterBarrier = false;
  for (Operation &op : plan) {
    afterBarrier |= isa<plan::BarrierOp>(op);
    auto dispatchOp = dyn_cast<plan::DispatchOp>(op);
    if (!dispatchOp)
      continue;
    Dispatch &dispatch = dispatches.emplace_back(DispatchReader(dispatchOp).read());
    dispatch.barrierBefore = std::exchange(afterBarrier, false);
    if (std::optional<Problem> problem = checkWindows(dispatch.windows, op.getLoc()))
      problems.push_back(std::move(*problem));
  }
  if (!problems.empty())
    throw Refusal(std::move(problems));
  return dispatches;
}

} // namespace vkmlc
