// Runs a model on the host, with the reference evaluator.
#pragma once

#include "dialects/Expr/Bounds.h"
#include "dialects/NN/HostTensor.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace vkmlc {

using Bytes = std::vector<char>;
using Tensors = std::vector<nn::HostTensor>;

/// What passes from one segment of a run to the next.
struct RunState {
  SampleSizes sizes;
  std::map<int64_t, Bytes> carried;
};

/// The operands of the block's terminator.
Tensors evaluateBlock(mlir::Block &block, Tensors arguments, const SampleSizes &sizes);

/// Does what the runtime does between the segments of a module, before or after it is planned.
void followSteps(mlir::ModuleOp module, RunState &state,
                 llvm::function_ref<void(mlir::func::FuncOp)> runSegment);

/// The outputs of a module that has only been imported and split into segments.
Tensors evaluateModel(mlir::ModuleOp module, const Tensors &inputs, const SampleSizes &sizes);

Bytes bytesOf(const nn::HostTensor &tensor);
nn::HostTensor copyOf(ElementType type, const Extents &extents, const void *bytes);
/// The first `byteCount` bytes from `start` on, which are zeros if they are new.
char *reach(Bytes &buffer, int64_t start, int64_t byteCount);

} // namespace vkmlc
