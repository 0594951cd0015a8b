// renderer PACK: draws some frames, and saves the last two as frame-N.ppm.

#include "Renderer.h"

#include <fstream>
#include <iostream>

int main(int argc, char **argv) try {
  constexpr int kFrameCount = 8;
  if (argc != 2)
    throw std::runtime_error("usage: renderer PACK");
  example::Renderer renderer{vkpack::Pack(argv[1])};
  for (int frame = 0; frame < kFrameCount; ++frame)
    renderer.draw(frame);
  for (int frame = kFrameCount - example::Renderer::kFramesInFlight; frame < kFrameCount; ++frame) {
    std::ofstream file("frame-" + std::to_string(frame) + ".ppm", std::ios::binary);
    file.exceptions(std::ios::failbit | std::ios::badbit);
    renderer.save(frame, file);
  }
} catch (const std::exception &error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
