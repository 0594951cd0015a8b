#include "tools/provider/Subgraphs.h"

#include <format>

namespace vkmlc::provider {

void checkCompilerOptions(const Options &) {}

void compileSubgraphs(Ort::ConstGraph, const Nodes &candidates, const Options &,
                      const OrtLogger *logger, const TakePack &) {
  if (!candidates.empty())
    log(logger, ORT_LOGGING_LEVEL_WARNING,
        std::format("{} nodes are left to ONNX Runtime: this build has no compiler, and runs only "
                    "the EPContext "
                    "nodes that the full provider writes",
                    candidates.size()));
}

} // namespace vkmlc::provider
