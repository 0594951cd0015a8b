#pragma once

#include "compiler/Errors.h"
#include "compiler/Options.h"

#include <filesystem>
#include <functional>

namespace vkmlc {

struct CompileResult {
  /// The output is the head and then the weights. Before the last stage, it is text in the head.
  std::string head;
  std::vector<char> weights;

  std::vector<std::string> targets;
  int64_t dispatchCount = 0, kernelCount = 0;
  /// Empty if it depends on the sizes of the inputs.
  std::optional<int64_t> arenaBytes;
};

/// Told what the compiler is doing, from any thread, though never from two at once.
using Progress = std::function<void(const std::string &)>;

/// Throws a Refusal or an InternalError. The same model and options give the same bytes.
CompileResult compile(const std::filesystem::path &model, const CompileOptions &options,
                      const Progress &progress);

/// The operators that can be compiled, with their limits, in Markdown.
std::string listOperators();

} // namespace vkmlc
