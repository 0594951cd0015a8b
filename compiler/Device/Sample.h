#pragma once

#include "compiler/Device/Reference.h"
#include "compiler/Pack/Variant.h"

namespace vkmlc {

/// Made-up operands for one dispatch, and what it must give for them.
class Sample {
public:
  /// `ranges` are those of any alternative that computes the whole formula.
  Sample(const Dispatch &dispatch, const SampleSizes &sizes,
         llvm::ArrayRef<codegen::BindingRange> ranges);

  /// Whether a kernel has left the right results in the parameters that it writes. The reference
  /// evaluator gives those for a small dispatch of fixed sizes, and else the first kernel does.
  bool accepts(llvm::ArrayRef<Bytes> written);

  /// For each parameter; those that are written are zeros.
  std::vector<Bytes> buffers;

private:
  /// `storage` at the sizes, and the byte of its parameter at which it starts.
  std::pair<codegen::Storage, int64_t> locate(codegen::Storage storage) const;
  nn::HostTensor load(const Shape &shape, const codegen::Storage &storage,
                      llvm::ArrayRef<Bytes> parameters) const;
  std::vector<nn::HostTensor> evaluate(mlir::Block &body) const;

  const codegen::Formula &formula;
  SampleSizes sizes;
  Extents firstPages;
  std::vector<nn::HostTensor> expected;
};

} // namespace vkmlc
