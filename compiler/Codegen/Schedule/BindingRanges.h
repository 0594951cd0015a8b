#pragma once

#include "compiler/Codegen/Schedule/Piece.h"
#include "compiler/Codegen/Schedule/Strides.h"
#include "compiler/Target/Target.h"

namespace vkmlc::codegen {

inline bool isReachedByAddress(const Formula &formula, int parameter, ScheduleFamily family) {
  return family == ScheduleFamily::Cpu && !formula.writesParameter[parameter] &&
         !formula.isImage(parameter);
}

/// Whether a device limits the length of the parameter's range.
inline bool isStorageBuffer(const Formula &formula, int parameter, ScheduleFamily family) {
  return !isReachedByAddress(formula, parameter, family) && !formula.isImage(parameter);
}

/// The part of its buffer that a parameter reaches.
struct BindingRange {
  Expr firstPage, byteCount;
};

/// One for each parameter. One that a binding of the target might not hold whole is narrowed to
/// what the piece touches.
llvm::SmallVector<BindingRange> findBindingRanges(const Formula &formula, const Accesses &accesses,
                                                  const Piece &piece, const Target &target);

/// The bytes by which the smallest pieces that `cuts` allow overfill their bindings at `sizes`.
int64_t findExcess(const Formula &formula, const Accesses &accesses, llvm::ArrayRef<Cut> cuts,
                   const Target &target, const SampleSizes &sizes);

} // namespace vkmlc::codegen
