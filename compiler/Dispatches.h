#pragma once

#include "compiler/ArenaLayout.h"
#include "compiler/Codegen/Formula.h"

namespace vkmlc {

/// A dispatch of the plan, in the terms of the kernel generator and the pack.
struct Dispatch {
  /// A port, or a block of the weights or of the arena.
  struct Buffer {
    plan::Space space;
    int64_t index;
  };

  codegen::Formula formula;
  /// One for each of the formula's parameters.
  std::vector<Buffer> buffers;
  bool barrierBefore = false;
  std::vector<std::string> nodeNames;
  /// Its first node, for messages.
  std::string subject;
};

std::vector<Dispatch> readDispatches(llvm::ArrayRef<mlir::func::FuncOp> segments,
                                     const ArenaLayout &arena);

} // namespace vkmlc
