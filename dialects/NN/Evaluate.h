#pragma once

#include "dialects/NN/Access.h"
#include "dialects/NN/HostTensor.h"

namespace vkmlc::nn {

/// The reference meaning of a primitive, whose shapes must be static. Sums are kept in double.
HostTensor evaluate(mlir::Operation *op, llvm::ArrayRef<HostTensor> operands);

/// The part of `evaluate` for float matmuls and convolutions. False if it cannot do this one.
bool evaluateMatmuls(const Reduction &reduction, llvm::ArrayRef<HostTensor> operands,
                     HostTensor &result);

/// The parts of `evaluate` for searches.
void evaluateMerge(MergeOp op, llvm::ArrayRef<HostTensor> operands, HostTensor &result);
void evaluateScatter(ScatterOp op, llvm::ArrayRef<HostTensor> operands, HostTensor &result);
/// A position that no target holds gets -1.
void evaluateInvert(InvertOp op, const HostTensor &targets, HostTensor &result);
void evaluateAlign(AlignOp op, llvm::ArrayRef<HostTensor> operands, HostTensor &result);
void evaluateRecur(RecurOp op, llvm::ArrayRef<HostTensor> operands, HostTensor &result);
void evaluateSuppress(llvm::ArrayRef<HostTensor> operands, HostTensor &result);

} // namespace vkmlc::nn
