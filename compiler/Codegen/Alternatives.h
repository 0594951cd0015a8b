#pragma once

#include "compiler/Codegen/Schedule/BindingRanges.h"
#include "compiler/Codegen/Shader.h"

namespace vkmlc::codegen {

/// One way to compute a formula. The runtime takes the first that applies and fits the device.
struct Alternative {
  /// It applies if this is 0 or more.
  Expr condition;
  Shader shader;
  /// The lengths of the axes along which the runtime may cut it.
  Shape cutLengths;
  llvm::SmallVector<BindingRange> ranges;
};

/// Gives the number of the schedule to use for a formula at about these sizes.
using ChooseSchedule = llvm::function_ref<size_t(const SampleSizes &, const Schedules &)>;

/// At most three: for a few rows, as in decoding; for `usual` sizes; and for tensors so large that
/// the others cannot be cut to fit their bindings, or a reduction so long that it must be cut.
std::vector<Alternative> writeAlternatives(const Formula &formula, ShaderWriter &shaders,
                                           const SampleSizes &usual, ChooseSchedule choose);
/// One that cannot be cut.
Alternative writeWholeAlternative(const Formula &formula, const Schedule &schedule,
                                  const Target &target);

} // namespace vkmlc::codegen
