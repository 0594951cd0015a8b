// What a kernel can call: GLSL's own functions, and ours where those are loose, undefined or
// missing.
#pragma once

#include "compiler/Codegen/IR/Value.h"

namespace vkmlc::codegen {

/// Each uses only those before it.
llvm::ArrayRef<Definition> library();
/// Throws an InternalError if there is none.
const Definition &definitionNamed(llvm::StringRef name);

inline Value call(llvm::StringRef function, llvm::ArrayRef<Value> arguments) {
  return call(definitionNamed(function), arguments);
}
inline Value global(llvm::StringRef name) { return global(definitionNamed(name)); }

/// The parts of `library`, in its order.
std::vector<Definition> builtins();
std::vector<Definition> laneLibrary();
std::vector<Definition> wordLibrary();
std::vector<Definition> arithmeticLibrary();
std::vector<Definition> encodingLibrary();
std::vector<Definition> int64Library();
std::vector<Definition> doubleLibrary();

} // namespace vkmlc::codegen
