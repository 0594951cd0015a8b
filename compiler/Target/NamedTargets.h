#pragma once

#include "compiler/Target/Target.h"

namespace vkmlc {

/// Fusion has no use for more, whatever a device allows.
inline constexpr int64_t kUsefulStorageBuffers = 16;

/// The targets that have names, the most specialised first, each with any matrix shapes.
const std::vector<Target> &namedTargets();

/// `name` must be among them.
const Target &namedTarget(llvm::StringRef name);

/// The targets of a pack's variants, the best first: any with matrices, any with mixed dot
/// products, one with neither, and any for devices that cannot compute in fp16.
std::vector<Target> variantsOf(const Target &target, bool mayLackFp16 = true);

} // namespace vkmlc
