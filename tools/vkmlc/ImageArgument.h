#pragma once

#include "compiler/Options.h"

namespace vkmlc {

/// Reads options such as "bgr,scale=255,letterbox". Throws a CLI::ValidationError.
ImageForm parseImageForm(llvm::StringRef options);

} // namespace vkmlc
