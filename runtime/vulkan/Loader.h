#pragma once

#include "runtime/vulkan/Vulkan.h"

namespace vkpack {

/// The system's Vulkan loader, opened at run time so that a program starts without one.
class Loader {
public:
  Loader();
  Loader(const Loader &) = delete;
  Loader &operator=(const Loader &) = delete;
  ~Loader();

  [[nodiscard]] PFN_vkGetInstanceProcAddr entryPoint() const;

private:
  void *library;
};

} // namespace vkpack
