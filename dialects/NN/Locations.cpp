#include "dialects/NN/Locations.h"

#include "dialects/NN/Names.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Operation.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"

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

std::set<std::string> findNodes(Operation *root, ArrayRef<std::string> patterns) {
  std::set<std::string> all, found;
  if (!patterns.empty())
    root->walk([&](Operation *op) {
      for (const NodeName &node : nodesAt(op->getLoc()))
        all.insert(node.name);
    });
  for (const std::string &pattern : patterns) {
    const auto parts = llvm::map_to_vector(llvm::split(pattern, '*'), llvm::Regex::escape);
    const llvm::Regex regex("^" + llvm::join(parts, ".*") + "$");
    llvm::copy_if(all, std::inserter(found, found.end()),
                  [&](const std::string &name) { return regex.match(name); });
  }
  return found;
}

} // namespace vkmlc::nn

std::string vkmlc::describeFirstNode(Location location) {
  const std::vector<nn::NodeName> nodes = nn::nodesAt(location);
  return nodes.empty() ? "a node" : describeNode(nodes[0].name, nodes[0].kind);
}
