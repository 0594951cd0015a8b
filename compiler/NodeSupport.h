#pragma once

#include "compiler/Compile.h"

namespace vkmlc {

struct NodeVerdict {
  /// Numbered as vkmlc_support.
  enum class Support : uint8_t { Supported, Unsupported, Undecided, Unused };

  std::string name, domain, opType;
  Support support = Support::Supported;
  Problem why;
};

/// A verdict for each node of the main graph, whose nodes it rewrites. Refused nodes are cut out
/// and the rest compiled again, until it compiles. Throws a Refusal if no node is to blame.
std::vector<NodeVerdict> checkNodes(ModelFile file, const CompileOptions &options,
                                    const Progress &progress);

} // namespace vkmlc
