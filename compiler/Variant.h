#pragma once

#include "compiler/Codegen/Launches.h"
#include "compiler/Codegen/Spirv.h"

namespace vkmlc {

struct Kernel {
  std::string name;
  /// That of the first launch to use it. The others differ only in their grids and constants.
  codegen::Shader shader;
  llvm::SmallVector<bool> writesParameter;
  /// Empty until it is compiled.
  codegen::Spirv spirv;
};

/// The kernels of a plan for one target.
struct Variant {
  struct Launch : codegen::Launch {
    uint32_t kernel;
  };

  Target target;
  std::vector<Kernel> kernels;
  /// For each dispatch.
  std::vector<std::vector<Launch>> launches;
};

} // namespace vkmlc
