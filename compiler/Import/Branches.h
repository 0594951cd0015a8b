// Conditions, and the choice between what two paths give.
#pragma once

#include "compiler/Import/Items.h"

namespace vkmlc {

/// As a tensor of rank 0.
mlir::Value asCondition(Node &node, const Item &item);
std::optional<bool> knownCondition(Node &node, mlir::Value condition);
/// For what would compile if `condition` were known: says `why` not, and how to make it known.
[[noreturn]] void refuseUndecided(mlir::Value condition, const std::string &why);

/// Imports a graph that the model may not mean to run.
Items callSpeculatively(ItemNode &node, mlir::Value condition, llvm::StringRef attribute,
                        const Items &arguments, int64_t resultCount, Adapter adapt = {});
/// Both must have one type and one shape.
Item chooseItem(Node &node, mlir::Value condition, Item ifTrue, const Item &ifFalse);

/// The outputs of an If whose condition is not known.
Items importBothBranches(ItemNode &node, mlir::Value condition);

} // namespace vkmlc
