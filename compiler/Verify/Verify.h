#pragma once

#include "compiler/Compile.h"

namespace vkmlc {

struct Verdict {
  /// What was run, where, and how close it came.
  std::vector<std::string> lines;
  /// Empty if the model is right on this device.
  std::vector<Problem> problems;
};

/// Runs the model on the local device beside the reference evaluator. Inputs that are not given
/// are made up. Throws as `compile` does.
Verdict verify(const ModelFile &model, const CompileOptions &options,
               const std::map<std::string, InputBindings::Constant> &inputs,
               const Progress &progress);

} // namespace vkmlc
