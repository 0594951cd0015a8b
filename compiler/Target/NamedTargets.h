#pragma once

#include "compiler/Target/Target.h"

namespace vkmlc {

/// Fusion has no use for more, whatever a device allows.
inline constexpr int64_t kUsefulStorageBuffers = 16;

/// The targets that have names, the most specialised first, each with any matrix shapes.
const std::vector<Target> &namedTargets();

/// `name` must be among them.
const Target &namedTarget(llvm::StringRef name);

/// The targets of a pack's variants: any that uses the matrix shapes, then one that does not.
std::vector<Target> variantsOf(Target target);

} // namespace vkmlc
