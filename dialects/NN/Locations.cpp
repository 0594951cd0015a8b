#include "dialects/NN/Locations.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace vkmlc::nn {

Location nodeLocation(MLIRContext *context, const NodeName &node) {
  return NameLoc::get(StringAttr::get(context, node.name),
                      NameLoc::get(StringAttr::get(context, node.kind)));
}

std::vector<NodeName> nodesAt(Location location) {
  llvm::SetVector<NameLoc> found;
  location->walk([&](Location part) {
    if (auto node = dyn_cast<NameLoc>(part); node && isa<NameLoc>(node.getChildLoc()))
      found.insert(node);
    return WalkResult::advance();
  });
  std::vector<NodeName> nodes;
  for (const NameLoc node : found)
    nodes.push_back({node.getName().str(), cast<NameLoc>(node.getChildLoc()).getName().str()});
  return nodes;
}

} // namespace vkmlc::nn
