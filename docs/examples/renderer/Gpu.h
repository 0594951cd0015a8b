// The app's own Vulkan. Only its constructor has anything to do with libvkpack.
#pragma once

#include <vkpack_vulkan.h>

#include <vkpack.hpp>

#include <functional>
#include <optional>
#include <span>

namespace example {

inline constexpr VkFormat kFormat = VK_FORMAT_R8G8B8A8_UNORM;

void check(VkResult result);

struct Image {
  VkImage image;
  VkImageView view;
  VkExtent2D size;
};

struct Buffer {
  VkBuffer buffer;
  VkDeviceSize byteCount;
  char *mapped; ///< If it is for the host.
};

/// Owns all that it creates.
class Gpu {
public:
  /// Makes a device that has what the pack wants. libvkpack gets its functions from `lookUp`.
  explicit Gpu(const vkpack::Pack &pack, PFN_vkGetInstanceProcAddr lookUp = vkGetInstanceProcAddr);

  Image createImage(VkExtent2D size, VkImageUsageFlags usage);
  Buffer createBuffer(VkDeviceSize byteCount, VkBufferUsageFlags usage, bool isForHost);
  VkCommandBuffer createCommands();
  /// Signalled.
  VkFence createFence();
  void submit(std::span<const VkCommandBuffer> commands, VkFence fence) const;
  void submit(VkCommandBuffer commands, VkFence fence) const { submit({&commands, 1}, fence); }
  void wait(VkFence fence) const;

  template <typename Info, typename Handle>
  Handle create(VkResult(VKAPI_PTR *make)(VkDevice, const Info *, const VkAllocationCallbacks *,
                                          Handle *),
                void(VKAPI_PTR *destroy)(VkDevice, Handle, const VkAllocationCallbacks *),
                const std::type_identity_t<Info> &info) {
    Handle handle{};
    check(make(device, &info, nullptr, &handle));
    atExit([=, this] { destroy(device, handle, nullptr); });
    return handle;
  }
  void atExit(std::function<void()> step) { cleanup.steps.push_back(std::move(step)); }

  [[nodiscard]] const vkpack::Device &guest() const { return *wrapped; }

  VkDevice device = VK_NULL_HANDLE;

private:
  VkDeviceMemory allocate(const VkMemoryRequirements &needs, bool isForHost, bool hasAddress);

  struct Cleanup {
    ~Cleanup() {
      for (; !steps.empty(); steps.pop_back())
        steps.back()();
    }
    std::vector<std::function<void()>> steps;
  } cleanup;
  VkPhysicalDevice physical = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;
  VkCommandPool pool = VK_NULL_HANDLE;
  std::optional<vkpack::Device> wrapped;
};

/// A stage, and what it does with an image in which layout.
struct Use {
  VkPipelineStageFlags stages;
  VkAccessFlags access;
  VkImageLayout layout;
};

void barrier(VkCommandBuffer commands, const Image &image, const Use &before, const Use &after);
void begin(VkCommandBuffer commands);
/// Ends the commands, with a barrier that lets the host read what they wrote.
void end(VkCommandBuffer commands);

} // namespace example
