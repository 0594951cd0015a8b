#pragma once

#include "runtime/vulkan/Vulkan.h"

#include <array>
#include <functional>
#include <list>
#include <set>
#include <span>
#include <string>

namespace vkpack {

/// Features by the names that packs use for them.
using FeatureSet = std::set<std::string, std::less<>>;

/// Conversions to fp16 and its arithmetic round to nearest even.
inline constexpr std::string_view kNearestFp16 = "shaderRoundingModeRTEFloat16";

/// A VkBool32 in a feature structure, or else a property, such as a subgroup operation.
struct Feature {
  struct Member {
    VkStructureType structure;
    size_t byteOffset;
  };

  std::string_view name;
  /// In the structure of a whole Vulkan version, and in one of its own. A chain may not have both.
  Member ofVersion{}, own{};
  std::string_view ownStructure;
  /// Before this version it takes the extension.
  uint32_t coreSince = 0;
  const char *extension = nullptr;
  VkSubgroupFeatureFlags subgroupOperation = 0;
  std::string_view subgroupBit;

  /// If so, it needs no enabling.
  [[nodiscard]] bool isProperty() const { return ownStructure.empty(); }
  /// Null if the chain has no structure for it.
  [[nodiscard]] VkBool32 *findIn(const void *chain) const;
};

std::span<const Feature> knownFeatures();
/// Null if it is unknown.
const Feature *findFeature(std::string_view name);

/// Room for any of the structures that hold known features.
struct FeatureStructure {
  VkBaseOutStructure head;
  std::array<VkBool32, sizeof(VkPhysicalDeviceVulkan12Features) / sizeof(VkBool32)> members;
};

/// The structures of some features, linked for a query or for creating a device.
class FeatureChain {
public:
  FeatureChain(uint32_t apiVersion, const FeatureSet &features, VkBool32 value);
  FeatureChain(const FeatureChain &) = delete;
  FeatureChain &operator=(const FeatureChain &) = delete;

  VkPhysicalDeviceFeatures2 head{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};

private:
  std::list<FeatureStructure> structures;
};

/// The features that a device of this version and with these extensions can be asked about.
FeatureSet queriableFeatures(uint32_t apiVersion,
                             const std::vector<VkExtensionProperties> &extensions);
/// The extensions that must be enabled with these features, each once.
std::vector<const char *> extensionsOfFeatures(uint32_t apiVersion, const FeatureSet &features);

/// The features that the runtime knows and that a queried chain and subgroup operations offer.
FeatureSet offeredFeatures(const FeatureChain &chain, VkSubgroupFeatureFlags subgroupOperations);

} // namespace vkpack
