#pragma once

#include "compiler/Codegen/Formula.h"
#include "dialects/Plan/Plan.h"

namespace vkmlc {

/// A dispatch of the plan, in the terms of the kernel generator and the pack.
struct Dispatch {
  codegen::Formula formula;
  /// One for each of the formula's parameters. All weights share one.
  std::vector<plan::Window> windows;
  bool barrierBefore = false;
  std::vector<std::string> nodeNames;
};

/// Throws a Refusal if a kernel would need more of a buffer than a device need bind.
std::vector<Dispatch> readDispatches(mlir::Block &plan);

} // namespace vkmlc
