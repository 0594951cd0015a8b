#pragma once

#include "compiler/Codegen/Alternatives.h"
#include "compiler/Codegen/Spirv/Spirv.h"
#include "compiler/Lower/Dispatches.h"
#include "compiler/Support/Progress.h"
#include "compiler/Support/Text.h"

namespace vkmlc {

struct Kernel {
  std::string name;
  /// That of the first alternative to use it. The others differ only in their grids and constants.
  codegen::Shader shader;
  /// Empty until it is compiled.
  codegen::Spirv spirv;
};

/// A place where one of several schedules is chosen.
struct ScheduleChoice {
  const Dispatch *dispatch;
  SampleSizes sizes;
  codegen::Schedules candidates;
};

/// The kernels of a plan for one target.
struct Variant {
  struct Alternative : codegen::Alternative {
    uint32_t kernel;
  };

  Target target;
  const Plan *plan;
  std::vector<Kernel> kernels;
  /// For each dispatch.
  std::vector<std::vector<Alternative>> alternatives;
  std::vector<ScheduleChoice> choices;

  bool uses(codegen::Arithmetic arithmetic) const {
    return llvm::any_of(kernels,
                        [&](const Kernel &one) { return one.shader.arithmetic == arithmetic; });
  }
  bool usesMatrices() const {
    return uses(codegen::Arithmetic::Fp16Matrices) || uses(codegen::Arithmetic::Int8Matrices);
  }
};

/// `choose` gives a candidate's number, and is called from several threads at once.
Variant generateVariant(const Target &target, const Plan &plan,
                        llvm::function_ref<size_t(const ScheduleChoice &)> choose,
                        const Progress &progress);

/// Gives SPIR-V to the kernels that have none. Those with the same text get the same.
void compileKernels(llvm::MutableArrayRef<Variant> variants, const Progress &progress);

} // namespace vkmlc
