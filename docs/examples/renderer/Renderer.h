// Draws the scene, runs a network on it and shows both side by side, in one submission a frame.
#pragma once

#include "Scene.h"

#include <ostream>

namespace example {

class Renderer {
public:
  static constexpr int kFramesInFlight = 2;

  /// The pack turns one image into another.
  explicit Renderer(const vkpack::Pack &pack,
                    PFN_vkGetInstanceProcAddr lookUp = vkGetInstanceProcAddr);
  ~Renderer() { vkDeviceWaitIdle(gpu.device); }

  void draw(int frameNumber);
  /// Waits for one of the frames in flight, and writes its screen as a PPM picture.
  void save(int frameNumber, std::ostream &file) const;

private:
  struct Slot {
    Image drawn, result;
    vkpack::Frame network;
    Buffer screen; ///< In place of a swapchain's image.
    VkCommandBuffer drawing, commands;
    VkFence finished;
  };

  void show(const Slot &slot, const Image &image, uint32_t left) const;

  Gpu gpu;
  vkpack::Model model;
  VkExtent2D drawnSize, resultSize, screenSize;
  Scene scene;
  std::vector<Slot> slots;
};

} // namespace example
