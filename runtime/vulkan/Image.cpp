#include "runtime/vulkan/Image.h"

#include "runtime/support/Error.h"

namespace vkpack {
namespace {

constexpr VkImageSubresourceRange kOnlyLevel{VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};

/// Every device can sample, store and copy these.
VkFormat formatOf(vkpack_image_format format) {
  return format == VKPACK_IMAGE_RGBA8     ? VK_FORMAT_R8G8B8A8_UNORM
         : format == VKPACK_IMAGE_RGBA16F ? VK_FORMAT_R16G16B16A16_SFLOAT
                                          : VK_FORMAT_R32_SFLOAT;
}

} // namespace

Image::Image(const Device &device, const vkpack_tensor_desc &tensor, bool isOutput) {
  const int64_t height = tensor.shape[0], width = tensor.shape[1];
  const uint32_t limit = device.physical().limits.maxImageDimension2D;
  if (std::min(height, width) < 1 || std::max(height, width) > limit)
    fail(VKPACK_UNSUPPORTED_DEVICE,
         "image \"{}\" is {}x{}, but a side must be from 1 to {} (maxImageDimension2D)",
         tensor.name, width, height, limit);
  extent = {static_cast<uint32_t>(width), static_cast<uint32_t>(height), 1};
  const VkImageUsageFlags usage =
      isOutput ? VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT
               : VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT;
  const DeviceFunctions &vk = device.vk();
  image = device.create(vk.vkCreateImage, vk.vkDestroyImage,
                        {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                         .imageType = VK_IMAGE_TYPE_2D,
                         .format = formatOf(tensor.image),
                         .extent = extent,
                         .mipLevels = 1,
                         .arrayLayers = 1,
                         .samples = VK_SAMPLE_COUNT_1_BIT,
                         .usage = usage},
                        "create an image");
  VkMemoryRequirements needs{};
  vk.vkGetImageMemoryRequirements(device.handle(), *image, &needs);
  allocation = allocate(device, needs, MemoryUse::Device);
  if (!allocation.memory)
    fail(VKPACK_OUT_OF_MEMORY, "cannot allocate {} bytes for image \"{}\"", needs.size,
         tensor.name);
  check(vk.vkBindImageMemory(device.handle(), *image, *allocation.memory, 0), "bind memory");
  view = device.create(vk.vkCreateImageView, vk.vkDestroyImageView,
                       {.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                        .image = *image,
                        .viewType = VK_IMAGE_VIEW_TYPE_2D,
                        .format = formatOf(tensor.image),
                        .subresourceRange = kOnlyLevel},
                       "create an image view");
}

VkBufferImageCopy Image::whole() const {
  return {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1}, .imageExtent = extent};
}

void Image::recordLayout(const Recorder &commands) const {
  constexpr Stage kBoth = kKernels | kCopies;
  const VkImageMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                     .srcAccessMask = kBoth.writes,
                                     .dstAccessMask = kBoth.reads | kBoth.writes,
                                     .newLayout = VK_IMAGE_LAYOUT_GENERAL,
                                     .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                     .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                     .image = *image,
                                     .subresourceRange = kOnlyLevel};
  commands.vk().vkCmdPipelineBarrier(commands.handle(), kBoth.bits, kBoth.bits, 0, 0, nullptr, 0,
                                     nullptr, 1, &barrier);
}

void Image::recordUpload(const Recorder &commands, const Buffer &pixels) const {
  const VkBufferImageCopy copy = whole();
  commands.vk().vkCmdCopyBufferToImage(commands.handle(), pixels.handle(), *image,
                                       VK_IMAGE_LAYOUT_GENERAL, 1, &copy);
}

void Image::recordDownload(const Recorder &commands, const Buffer &pixels) const {
  const VkBufferImageCopy copy = whole();
  commands.vk().vkCmdCopyImageToBuffer(commands.handle(), *image, VK_IMAGE_LAYOUT_GENERAL,
                                       pixels.handle(), 1, &copy);
}

} // namespace vkpack
