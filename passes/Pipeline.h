#pragma once

#include "passes/Nesting.h"
#include "passes/Precision.h"

#include <vector>

namespace vkmlc {

struct PipelineOptions {
  enum class End : uint8_t { Simplify, Fuse, Plan };

  /// The most specialised first.
  std::vector<PlanOptions> targets = {PlanOptions()};
  Precision precision = Precision::OfModel;
  /// The nodes that fp16 leaves alone, by name. A `*` matches any text.
  std::vector<std::string> fp32Nodes;
  End end = End::Plan;
};

/// Adds the passes that take a module of one imported function to a plan for each target.
void buildPipeline(mlir::OpPassManager &module, const PipelineOptions &options);

/// Makes it `--vkmlc-pipeline`.
void registerPipeline();

} // namespace vkmlc
