#include "compiler/DeviceSupport.h"

#include "compiler/Codegen/ScalarCode.h"
#include "dialects/NN/Access.h"
#include "dialects/NN/Locations.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace vkmlc {
namespace {

constexpr const char *kTypeAdvice =
    "kernels compute in float32, int32 and bool, and can cast from int8, uint8 and int64; export "
    "the model in those types";

std::string describeFirstNode(Location location) {
  const std::vector<nn::NodeName> nodes = nn::nodesAt(location);
  return nodes.empty() ? "a node" : describeNode(nodes[0].name, nodes[0].kind);
}

std::optional<Problem> findProblem(Operation *op) {
  const nn::TensorType type = nn::typeOf(op->getResult(0));
  const std::optional<nn::Reduction> reduction = nn::reductionOf(op);
  for (const Shape &extents : {type.getShape(), reduction ? reduction->extents : Shape()})
    if (product(toExtents(extents)) > kMaxExtent)
      return Problem{"its " + toString(extents) + " elements are more than a kernel can index",
                     "use smaller inputs"};
  if (!nn::isHeavy(op) && !isa<nn::ElementwiseOp>(op))
    return std::nullopt;
  auto elementwise = dyn_cast<nn::ElementwiseOp>(op);
  auto applies = [&](Function function) {
    return elementwise && elementwise.getFunction() == function;
  };
  for (const ElementType element :
       {nn::elementTypeOf(op->getOperands().back()), type.getElementType()}) {
    const bool isOnlyRead =
        applies(Function::Copy) || (applies(Function::Cast) && element != type.getElementType());
    if (!(isOnlyRead ? codegen::isReadable(element) : codegen::isComputable(element)))
      return Problem{llvm::formatv("{0} is not supported on the device", info(element).name),
                     kTypeAdvice};
  }
  return std::nullopt;
}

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
  for (auto [index, type] : llvm::enumerate(function.getResultTypes())) {
    const ElementTypeInfo &element = info(cast<nn::TensorType>(type).getElementType());
    const StringRef name = function.getResultAttrOfType<StringAttr>(index, nn::kNameAttr);
    if (element.byteCount < 4)
      problems.push_back({llvm::formatv("output {0} is {1}, and kernels store only whole words",
                                        quote(name), element.name),
                          "cast it to int32 or float32 in the model"});
  }
  if (!problems.empty())
    throw Refusal(std::move(problems));
}

std::optional<Problem> checkWindows(ArrayRef<plan::Window> windows, Location location) {
  for (const plan::Window &window : windows)
    if (window.end - window.begin > plan::kMaxWindowBytes)
      return Problem{
          llvm::formatv("{0}: it needs {1} bytes of {2} at once, and the limit is {3} MiB",
                        describeFirstNode(location), window.end - window.begin,
                        window.space == plan::Space::Weights ? "weights" : "one tensor",
                        plan::kMaxWindowBytes >> 20),
          "use smaller inputs, or split the layer"};
  return std::nullopt;
}

} // namespace vkmlc
