#pragma once

#include "compiler/Target/Target.h"

#include <set>

namespace vkmlc::codegen {

using Spirv = std::vector<uint32_t>;
inline constexpr size_t kHeaderWords = 5;

/// Compiles, shrinks and validates a compute shader. Throws an InternalError if that fails.
Spirv compileShader(const std::string &glsl, const Target &target);
/// Drops names, and replaces loads of local variables with what was stored where that needs no phi.
Spirv shrink(const Spirv &spirv);
/// Throws an InternalError if `findExcesses` finds any.
void checkFits(const Spirv &spirv, const Target &target);
std::string disassemble(const Spirv &spirv);

/// What a kernel asks of its device.
struct Demands {
  std::set<std::string> features;
  int64_t invocationCount = 0, sharedBytes = 0;
};

Demands readDemands(const Spirv &spirv);
/// What a valid module needs beyond the target's limits and features: empty if it fits.
/// lavapipe enforces none of them, so no test that runs a kernel would tell.
std::vector<std::string> findExcesses(const Spirv &spirv, const Target &target);

} // namespace vkmlc::codegen
