#pragma once

#include "compiler/Codegen/Shader.h"
#include "compiler/Codegen/Windows.h"

namespace vkmlc::codegen {

/// One way to compute a formula. The runtime takes the first that applies and fits the device.
struct Launch {
  /// It applies if this is 0 or more.
  Expr condition;
  Shader shader;
  /// The lengths of the axes along which the runtime may cut it.
  Shape cutLengths;
  llvm::SmallVector<Window> windows;
};

/// At most three: for a few rows, as in decoding; for `usual` sizes; and for tensors so large that
/// the others cannot be cut to fit their bindings.
std::vector<Launch> writeLaunches(const Formula &formula, const Target &target,
                                  const SampleSizes &usual);

} // namespace vkmlc::codegen
