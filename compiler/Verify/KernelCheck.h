#pragma once

#include "compiler/Compile.h"
#include "compiler/Device/Testbed.h"

namespace vkmlc {

struct KernelFindings {
  /// Of the first kernel that is wrong; empty if none is.
  std::string departure;
  /// The results that are too large for the fp16 in which they are stored.
  std::vector<std::string> overflows;
  std::vector<std::string> unchecked;
  int64_t checkedCount = 0;
  double worstError = 0;
};

/// Follows the variant's plan on the host, and runs each dispatch alone on the device, with the
/// operands that it has there. So an error never carries over from one kernel to the next.
KernelFindings checkKernels(const Testbed &testbed, const Variant &variant,
                            const CompileResult &pack, const Tensors &inputs,
                            const SampleSizes &sizes, const Progress &progress);

} // namespace vkmlc
