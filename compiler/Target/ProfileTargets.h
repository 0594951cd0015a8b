#pragma once

#include "compiler/Target/Profile.h"
#include "compiler/Target/Target.h"

namespace vkmlc {

/// The targets of the variants for a profile's devices, the preferred first.
std::vector<Target> variantsOf(const Profile &profile);

} // namespace vkmlc
