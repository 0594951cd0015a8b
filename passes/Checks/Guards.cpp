#include "passes/Checks/Guards.h"

#include "dialects/NN/Locations.h"
#include "passes/Refusals.h"

using namespace mlir;

namespace vkmlc {

void Guards::require(Operation *op, const Expr &room, const std::string &cause) {
  if (isRefused || room.range().low >= 0 || !required.insert(room).second)
    return;
  const std::string rule = describeFirstNode(op->getLoc()) + ": " + cause;
  isRefused = room.range().high < 0;
  if (isRefused)
    emitRefusal(op->getLoc(), rule, "use smaller inputs");
  else
    guards.push_back(
        nn::GuardAttr::get(op->getContext(), room, StringAttr::get(op->getContext(), rule)));
}

void Guards::addTo(func::FuncOp function) const {
  if (guards.empty())
    return;
  SmallVector<Attribute> all;
  if (const auto earlier = function->getAttrOfType<ArrayAttr>(nn::kGuardsAttr))
    llvm::append_range(all, earlier);
  all.append(guards);
  function->setAttr(nn::kGuardsAttr, ArrayAttr::get(function.getContext(), all));
}

} // namespace vkmlc
