#pragma once

#include "compiler/Lower/ArenaLayout.h"
#include "compiler/Lower/Formula.h"

namespace vkmlc {

/// A dispatch of the plan, in the terms of the kernel generator and the pack.
struct Dispatch {
  /// A port, or a block of the weights or of the arena.
  struct Buffer {
    plan::Space space;
    int64_t index;
  };

  plan::DispatchOp op;
  codegen::Formula formula;
  /// One for each of the formula's parameters.
  std::vector<Buffer> buffers;
  bool barrierBefore = false;
  std::vector<std::string> nodeNames;
  /// Its first node, for messages.
  std::string subject;

  bool isAtLoad() const { return plan::isLoadPlan(op->getParentOp()); }
};

/// A module that has been through all passes.
struct Plan {
  explicit Plan(mlir::ModuleOp module);

  mlir::ModuleOp module;
  ArenaLayout arena;
  /// Those of all segments, and then those of the load plan.
  std::vector<Dispatch> dispatches;

  size_t countRunDispatches() const {
    return std::ranges::count(dispatches, false, &Dispatch::isAtLoad);
  }
};

/// How a tensor lies in a buffer, with no word of where that is.
codegen::Storage storageIn(mlir::Value buffer, ElementType type, const Expr &layout);

} // namespace vkmlc
