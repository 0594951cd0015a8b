#pragma once

#include "compiler/Import/Onnx/ModelSource.h"
#include "compiler/Support/Options.h"

#include <vkmlc.h>

#include <stdexcept>

namespace vkmlc {

/// A wrong call or command line, as opposed to a model that is refused.
struct WrongUsage : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

using NamedTensors = std::map<std::string, InputBindings::Constant>;

/// A vkmlc_job_info, checked and copied.
struct Request {
  /// Throws a WrongUsage.
  explicit Request(const vkmlc_job_info *given);

  /// Whether the options must name the model.
  bool isCommandLine() const { return modelName.empty(); }

  vkmlc_task task;
  bool makesReport;
  ModelSource model;
  /// For messages.
  std::string modelName;
  std::vector<std::string> options;
  NamedTensors constants, inputs;
};

} // namespace vkmlc
