#pragma once

#include "compiler/Codegen/Piece.h"
#include "compiler/Codegen/Strides.h"
#include "compiler/Target.h"

namespace vkmlc::codegen {

/// The part of its buffer that a parameter reaches.
struct Window {
  Expr firstPage, byteCount;
};

/// One for each parameter. One that a binding of the target might not hold whole is narrowed to
/// what the piece touches.
llvm::SmallVector<Window> findWindows(const Formula &formula, const Accesses &accesses,
                                      const Piece &piece, const Target &target);

/// The bytes by which the smallest pieces that `cuts` allow overfill their bindings at `sizes`.
int64_t findExcess(const Formula &formula, const Accesses &accesses, llvm::ArrayRef<Cut> cuts,
                   const Target &target, const SampleSizes &sizes);

} // namespace vkmlc::codegen
