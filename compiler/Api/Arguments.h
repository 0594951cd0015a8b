#pragma once

#include "compiler/Api/Request.h"
#include "compiler/Import/GraphCut.h"
#include "compiler/Import/NextToken.h"
#include "tools/support/FileUses.h"

namespace vkmlc {

/// The options of the command, which are also those of the library.
struct Arguments {
  std::string model;
  /// Empty if the output stays in memory.
  std::string output;
  /// The tuning file, or empty.
  std::string tuning;
  CompileOptions options;
  GraphCut cut;
  NextToken nextToken;
  std::string report;
  /// Those that the command line names.
  vkpack::tool::FileUses files;
  bool quiet = false;
  /// For `vkmlc verify`.
  NamedTensors inputs;
  /// To --help, --version or --operators, after which there is nothing to compile.
  std::optional<std::string> answer;
};

/// Throws a WrongUsage, or a Refusal if a file that an option names cannot be used.
void parseArguments(Request request, Arguments &arguments);

} // namespace vkmlc
