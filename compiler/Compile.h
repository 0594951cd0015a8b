#pragma once

#include "compiler/Errors.h"
#include "compiler/Options.h"
#include "compiler/Progress.h"

#include <filesystem>

namespace vkmlc {

struct CompileResult {
  /// The output is the head and then the weights. Before the last stage, it is text in the head.
  std::string head;
  std::vector<char> weights;
  /// The text of the tuning file, after tuning.
  std::string tuning;
  std::string report;
  /// What the user should know, though nothing has failed.
  std::vector<std::string> notes;

  std::vector<std::string> targets;
  /// The dispatches and the arena are those of the last variant.
  int64_t dispatchCount = 0, kernelCount = 0;
  /// Empty if it depends on the sizes of the inputs.
  std::optional<int64_t> arenaBytes;
};

struct Variant;
/// Sees a finished pack while its plans and kernels still exist.
using Inspector = std::function<void(const std::vector<Variant> &, const CompileResult &)>;

/// Throws a Refusal or an InternalError. The same model and options give the same bytes.
CompileResult compile(const std::filesystem::path &model, const CompileOptions &options,
                      const Progress &progress, const Inspector &inspect = {});

/// The operators that can be compiled, with their limits, in Markdown.
std::string listOperators();

} // namespace vkmlc
