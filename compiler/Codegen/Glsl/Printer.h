#pragma once

#include "compiler/Codegen/IR/Program.h"

namespace vkmlc::codegen {

/// The program as it stands, with the declarations, functions and extensions that it needs.
std::string printGlsl(const Program &program);

} // namespace vkmlc::codegen
