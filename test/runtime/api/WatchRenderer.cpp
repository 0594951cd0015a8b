// watch-renderer PACK: prints what libvkpack does during the frames of the renderer example.

#include "docs/examples/renderer/Renderer.h"
#include "test/runtime/support/Driver.h"

#include <nlohmann/json.hpp>

#include <iostream>

using vkpack::test::Driver;

int main(int /*argc*/, char **argv) {
  constexpr int kFrameCount = 10;
  Driver driver;
  example::Renderer renderer(vkpack::Pack(argv[1]),
                             reinterpret_cast<PFN_vkGetInstanceProcAddr>(Driver::entryPoint()));
  driver.takeCalls();
  const size_t before = Driver::heapAllocations();
  for (int frame = 0; frame < kFrameCount; ++frame)
    renderer.draw(frame);
  const size_t allocations = Driver::heapAllocations() - before;
  std::cout << nlohmann::json{
      {"frames", kFrameCount}, {"allocations", allocations}, {"calls", driver.takeCalls()}};
}
