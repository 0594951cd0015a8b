// A message starts with what it is about, as `node "conv1" (Conv, opset 17): ` or `output "y" `.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <string>

namespace vkmlc {

struct Subject {
  /// Its first word. Empty if the message has no subject.
  std::string noun;
  std::string name;
  /// For a node, as "Conv, opset 17".
  std::string kind;
  /// The message, less what `describeNode` gave it.
  std::string cause;
};

/// Undoes `quote` and `describeNode`.
Subject findSubject(llvm::StringRef message);

} // namespace vkmlc
