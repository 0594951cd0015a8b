#pragma once

#include "test/runtime/support/SessionFixture.h"

namespace vkpack::test {

/// A session on lavapipe under the unkind layer, which CTest's environment loads.
class UnkindFixture : public SessionFixture {
protected:
  UnkindFixture() { deviceInfo.name = "llvmpipe"; }

  /// Holds for the devices that are made after it.
  static void useModes(const std::string &modes) { setenv("VKMLC_UNKIND", modes.c_str(), 1); }
};

} // namespace vkpack::test
