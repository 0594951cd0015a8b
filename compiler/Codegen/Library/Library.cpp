#include "compiler/Codegen/Library/Library.h"

#include "compiler/Support/Errors.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringMap.h"

namespace vkmlc::codegen {

llvm::ArrayRef<Definition> library() {
  static const std::vector<Definition> kAll = [] {
    std::vector<Definition> all;
    for (const auto part : {builtins, laneLibrary, wordLibrary, arithmeticLibrary, encodingLibrary,
                            int64Library, doubleLibrary})
      llvm::append_range(all, part());
    return all;
  }();
  return kAll;
}

const Definition &definitionNamed(llvm::StringRef name) {
  static const llvm::StringMap<const Definition *> kByName = [] {
    llvm::StringMap<const Definition *> byName;
    for (const Definition &definition : library())
      byName[definition.name] = &definition;
    return byName;
  }();
  if (const Definition *found = kByName.lookup(name))
    return *found;
  throw InternalError("kernels have no function " + name.str());
}

} // namespace vkmlc::codegen
