#include "test/runtime/unkind/Gpu.h"

#include <array>

namespace vkpack::unkind {
namespace {

using Shapes = std::vector<std::array<uint32_t, 3>>;

std::vector<Matmul> listMatmuls(const Shapes &ofHalves, const Shapes &ofBytes) {
  std::vector<Matmul> all;
  for (const auto &[m, n, k] : ofHalves) {
    all.push_back({m, n, k, VK_COMPONENT_TYPE_FLOAT16_KHR, VK_COMPONENT_TYPE_FLOAT16_KHR});
    all.push_back({m, n, k, VK_COMPONENT_TYPE_FLOAT16_KHR, VK_COMPONENT_TYPE_FLOAT32_KHR});
  }
  for (const auto &[m, n, k] : ofBytes) {
    all.push_back({m, n, k, VK_COMPONENT_TYPE_UINT8_KHR, VK_COMPONENT_TYPE_UINT32_KHR});
    all.push_back({m, n, k, VK_COMPONENT_TYPE_SINT8_KHR, VK_COMPONENT_TYPE_SINT32_KHR});
  }
  return all;
}

} // namespace

std::optional<Gpu> findGpu(std::string_view name) {
  if (name == "nvidia")
    return Gpu{32, 32, 49152, true,
               listMatmuls({{16, 16, 16}, {16, 8, 16}, {16, 8, 8}}, {{16, 16, 32}, {16, 8, 32}})};
  if (name == "amd")
    return Gpu{32, 64, 65536, true, listMatmuls({{16, 16, 16}}, {{16, 16, 16}})};
  if (name == "xe-hpg")
    return Gpu{8, 32, 32768, true, listMatmuls({{8, 8, 16}}, {{8, 8, 32}})};
  if (name == "xe2")
    return Gpu{16, 32, 32768, true, listMatmuls({{8, 16, 16}}, {{8, 16, 32}})};
  if (name == "lavapipe")
    return Gpu{8, 8, 32768, false, listMatmuls({{8, 8, 8}}, {{8, 8, 8}})};
  return std::nullopt;
}

} // namespace vkpack::unkind
