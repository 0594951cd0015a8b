#include "dialects/NN/Names.h"

#include "llvm/Support/YAMLParser.h"

namespace vkmlc {

static std::string escape(llvm::StringRef text) {
  return llvm::yaml::escape(text, /*EscapePrintable=*/false);
}

std::string quote(llvm::StringRef name) { return '"' + escape(name) + '"'; }

std::string describeNode(llvm::StringRef name, llvm::StringRef kind) {
  return "node " + quote(name) + " (" + escape(kind) + ")";
}

} // namespace vkmlc
