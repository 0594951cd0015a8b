#pragma once

#include <vulkan/vk_layer.h>

namespace vkpack {

/// Takes the link to the next layer out of the loader's chain.
template <typename LayerInfo>
auto *takeLink(const void *chain, VkStructureType type) {
  auto *info = static_cast<LayerInfo *>(const_cast<void *>(chain));
  while (info->sType != type || info->function != VK_LAYER_LINK_INFO) {
    chain = info->pNext;
    info = static_cast<LayerInfo *>(const_cast<void *>(chain));
  }
  auto *link = info->u.pLayerInfo;
  info->u.pLayerInfo = link->pNext;
  return link;
}

} // namespace vkpack
