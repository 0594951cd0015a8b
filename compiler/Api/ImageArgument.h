#pragma once

#include "compiler/Support/Options.h"

namespace vkmlc {

/// Reads options such as "bgr,scale=255,letterbox". Throws a CLI::ValidationError.
ImageForm parseImageForm(llvm::StringRef options);

} // namespace vkmlc
