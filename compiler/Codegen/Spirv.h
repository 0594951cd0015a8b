#pragma once

#include "compiler/Target.h"

namespace vkmlc::codegen {

using Spirv = std::vector<uint32_t>;

/// Compiles, optimises and validates a compute shader, and checks it against the target.
/// Throws an InternalError if any of that fails.
Spirv compileShader(const std::string &glsl, const Target &target);
std::string disassemble(const Spirv &spirv);

/// What a valid module needs beyond the target's limits and features: empty if it fits.
/// lavapipe enforces none of them, so no test that runs a kernel would tell.
std::vector<std::string> findExcesses(const Spirv &spirv, const Target &target);

} // namespace vkmlc::codegen
