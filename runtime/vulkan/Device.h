#pragma once

#include "runtime/vulkan/Instance.h"
#include "runtime/vulkan/PhysicalDevice.h"

#include <vkpack_vulkan.h>

#include <atomic>
#include <memory>
#include <mutex>

namespace vkpack {

/// A VkDevice and one compute queue.
class Device {
public:
  /// Makes one, with every known feature that it offers enabled.
  Device(std::unique_ptr<Instance> owner, PhysicalDevice chosen, bool forceStaging);
  /// Borrows the app's. `enabled` has only the features that the app turned on.
  Device(std::unique_ptr<Instance> owner, PhysicalDevice enabled, const vkpack_wrap_info &app);
  Device(const Device &) = delete;
  Device &operator=(const Device &) = delete;
  ~Device();

  [[nodiscard]] VkDevice handle() const { return device; }
  [[nodiscard]] const DeviceFunctions &vk() const { return functions; }
  [[nodiscard]] const InstanceFunctions &instanceVk() const { return instance->vk(); }
  [[nodiscard]] const PhysicalDevice &physical() const { return facts; }
  [[nodiscard]] const vkpack_device_desc &desc() const { return deviceDesc; }
  [[nodiscard]] bool forcesStaging() const { return staging; }
  /// What the library has allocated in a heap.
  [[nodiscard]] std::atomic<uint64_t> &heldBytes(uint32_t heap) const { return held[heap]; }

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

  /// Both may be called from any thread.
  void submit(VkCommandBuffer commands, VkFence fence) const;
  /// After a failed wait, so that nothing is destroyed under a device that is still running.
  void drain() const noexcept;

private:
  /// Delegated to, so that the destructor runs if the rest of the construction fails.
  Device() = default;

  template <typename Use>
  VkResult withQueue(Use use) const;

  std::unique_ptr<Instance> instance;
  PhysicalDevice facts;
  vkpack_device_desc deviceDesc{};
  bool staging = false;
  DeviceFunctions functions;
  VkDevice device = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;
  mutable std::mutex queueMutex;
  mutable std::array<std::atomic<uint64_t>, VK_MAX_MEMORY_HEAPS> held{};
  vkpack_wrap_info app{}; ///< Zeros if the device is the library's own.
};

} // namespace vkpack
