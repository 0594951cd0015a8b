#pragma once

#include "compiler/Support/Options.h"
#include "tools/support/FileUses.h"

namespace vkmlc {

struct Arguments {
  std::string model;
  /// Empty for the standard output.
  std::string output;
  /// The tuning file, or empty.
  std::string tuning;
  CompileOptions options;
  std::string report;
  /// Those that the command line names.
  vkpack::tool::FileUses files;
  /// The process to end with, or zero.
  int parent = 0;
  bool quiet = false;
  /// For `vkmlc verify`.
  bool verifies = false;
  std::map<std::string, InputBindings::Constant> inputs;
};

/// Returns an exit status if there is nothing to compile: after --help, or a wrong command line.
/// Throws a Refusal if a file that an option names cannot be used.
std::optional<int> parseArguments(int argc, char **argv, Arguments &arguments);

} // namespace vkmlc
