// What the app draws: a turning triangle.
#pragma once

#include "Gpu.h"

namespace example {

class Scene {
public:
  Scene(Gpu &gpu, VkExtent2D size);
  void draw(VkCommandBuffer commands, const Image &target, float angle) const;

private:
  VkPipelineLayout layout = VK_NULL_HANDLE;
  VkPipeline pipeline = VK_NULL_HANDLE;
};

} // namespace example
