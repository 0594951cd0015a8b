#pragma once

#include "runtime/Instance.h"
#include "runtime/PhysicalDevice.h"

#include <memory>
#include <mutex>

namespace vkpack {

/// A VkDevice with every known feature that it offers enabled, and one compute queue.
class Device {
public:
  Device(std::unique_ptr<Instance> owner, PhysicalDevice chosen, bool forceStaging);
  Device(const Device &) = delete;
  Device &operator=(const Device &) = delete;
  ~Device();

  [[nodiscard]] VkDevice handle() const { return device; }
  [[nodiscard]] const DeviceFunctions &vk() const { return functions; }
  [[nodiscard]] const PhysicalDevice &physical() const { return facts; }
  [[nodiscard]] const vkpack_device_desc &desc() const { return deviceDesc; }
  [[nodiscard]] bool forcesStaging() const { return staging; }

  /// Makes an object with a vkCreate function and pairs it with its vkDestroy function.
  template <typename Handle, typename Info>
  Owned<Handle> create(VkResult(VKAPI_PTR *make)(VkDevice, const Info *,
                                                 const VkAllocationCallbacks *, Handle *),
                       typename Owned<Handle>::Destroy destroy,
                       const std::type_identity_t<Info> &info, const char *action) const {
    Handle made = VK_NULL_HANDLE;
    check(make(device, &info, nullptr, &made), action);
    return {device, made, destroy};
  }

  /// May be called from any thread.
  void submit(VkCommandBuffer commands, VkFence fence) const;

private:
  /// Delegated to, so that the destructor runs if the rest of the construction fails.
  Device() = default;

  std::unique_ptr<Instance> instance;
  PhysicalDevice facts;
  vkpack_device_desc deviceDesc{};
  bool staging = false;
  DeviceFunctions functions;
  VkDevice device = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;
  mutable std::mutex queueMutex;
};

} // namespace vkpack
