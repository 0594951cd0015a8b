#pragma once

#include "compiler/Codegen/Shader.h"
#include "compiler/Codegen/Spirv.h"

namespace vkmlc {

struct Kernel {
  std::string name;
  codegen::Shader shader;
  llvm::SmallVector<bool> writesParameter;
  /// Empty until it is compiled.
  codegen::Spirv spirv;
};

/// The kernels of a plan for one target.
struct Variant {
  Target target;
  /// Dispatches that differ only in their buffers share one.
  std::vector<Kernel> kernels;
  std::vector<uint32_t> kernelOfDispatch;
};

} // namespace vkmlc
