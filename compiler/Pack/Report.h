#pragma once

#include "compiler/Pack/Variant.h"

namespace vkmlc {

/// One HTML page, with no script and no link to anything outside it.
std::string writeReport(llvm::StringRef modelName, llvm::ArrayRef<Variant> variants);

} // namespace vkmlc
