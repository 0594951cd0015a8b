#include "compiler/Lower/DeviceSupport.h"

#include "dialects/NN/Access.h"
#include "dialects/NN/Locations.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

using namespace mlir;

namespace vkmlc {
namespace {

/// The source's axes but for those at either end that the result has too.
Shape findRegroupedAxes(nn::ReshapeOp op) {
  ArrayRef<Expr> from = nn::shapeOf(op.getSource()), to = op.getType().getShape();
  for (; !from.empty() && !to.empty() && from.front() == to.front(); to = to.drop_front())
    from = from.drop_front();
  for (; !from.empty() && !to.empty() && from.back() == to.back(); to = to.drop_back())
    from = from.drop_back();
  return Shape(from);
}

std::optional<Problem> findProblem(Operation *op) {
  auto elementwise = dyn_cast<nn::ElementwiseOp>(op);
  if (!elementwise)
    return std::nullopt;
  const ElementType type = nn::elementTypeOf(elementwise.getInputs().back());
  if (type != ElementType::F64 ||
      !llvm::is_contained({Function::Sin, Function::Cos}, elementwise.getFunction()))
    return std::nullopt;
  return Problem{llvm::formatv("{0} of {1} is not supported on the device",
                               info(elementwise.getFunction()).name, info(type).name),
                 "cast its operand to float32 in the model"};
}

/// Adds to what a run checks of its sizes.
class Guards {
public:
  explicit Guards(func::FuncOp function) : function(function) {
    if (const auto earlier = function->getAttrOfType<ArrayAttr>(nn::kGuardsAttr))
      llvm::append_range(guards, earlier);
  }

  /// That `room` is not negative. If it always is, the model is refused.
  void require(Operation *op, const Expr &room, const std::string &cause) {
    if (room.range().low >= 0 || !required.insert(room).second)
      return;
    const std::string rule = describeFirstNode(op->getLoc()) + ": " + cause;
    if (room.range().high < 0)
      throw Refusal(rule, "use smaller inputs");
    guards.push_back(
        nn::GuardAttr::get(op->getContext(), room, StringAttr::get(op->getContext(), rule)));
  }

  void store() {
    if (!guards.empty())
      function->setAttr(nn::kGuardsAttr, ArrayAttr::get(function.getContext(), guards));
  }

private:
  func::FuncOp function;
  SmallVector<Attribute> guards;
  std::set<Expr> required;
};

} // namespace

void checkDeviceSupport(func::FuncOp function) {
  std::vector<Problem> problems;
  llvm::StringSet<> refusedNodes;
  for (auto op : function.getOps<nn::Primitive>()) {
    const std::optional<Problem> problem = findProblem(op);
    if (!problem)
      continue;
    if (const std::string node = describeFirstNode(op.getLoc()); refusedNodes.insert(node).second)
      problems.push_back({node + ": " + problem->cause, problem->wayOut});
  }
  if (!problems.empty())
    throw Refusal(std::move(problems));
}

void checkSizesAsData(func::FuncOp function) {
  Guards guards(function);
  for (auto op : function.getOps<nn::SizesOp>())
    for (const Expr &size : op.getValues())
      for (const int sign : {1, -1})
        if (!size.isConstant())
          guards.require(op, kMaxExtent - size * sign,
                         "its value " + size.plain() + ", made from sizes, must fit 32 bits");
  guards.store();
}

void checkIndexRanges(func::FuncOp function) {
  Guards guards(function);
  auto check = [&](Operation *op, const Shape &shape, int64_t wordsPerElement) {
    guards.require(op, kMaxExtent - product(shape) * wordsPerElement,
                   "its " + toString(shape) + " elements are more than a kernel can index");
  };
  function.walk([&](Operation *op) {
    if (const std::optional<nn::Reduction> reduction = nn::reductionOf(op))
      check(op, reduction->extents, 1);
    // Scores of attention are never stored, and no single index runs through them.
    if (isa<nn::FusedOp, nn::ConcatOp>(op))
      for (const Value value : llvm::concat<Value>(op->getOperands(), op->getResults()))
        check(op, nn::shapeOf(value), info(nn::elementTypeOf(value)).byteCount > 4 ? 2 : 1);
    else if (isa<nn::ReshapeOp>(op))
      check(op, findRegroupedAxes(cast<nn::ReshapeOp>(op)), 1);
  });
  guards.store();
}

std::string describeFirstNode(Location location) {
  const std::vector<nn::NodeName> nodes = nn::nodesAt(location);
  return nodes.empty() ? "a node" : describeNode(nodes[0].name, nodes[0].kind);
}

} // namespace vkmlc
