#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace vkmlc {

/// What a Vulkan profile says of every device that conforms to it, in Vulkan's own names.
struct Profile {
  using Matrices = std::optional<std::vector<std::array<int64_t, 3>>>;

  std::string name;
  uint32_t vulkanMinorVersion = 0;
  /// Extensions, boolean members that are true, enumerators that are the value of a member or among
  /// its flags (as "deviceType=VK_PHYSICAL_DEVICE_TYPE_CPU"), and "subgroupsOf32" and so on for the
  /// sizes in the device's range.
  std::set<std::string> facts;
  /// Limits that are maxima, as "maxPushConstantsSize" and "maxComputeWorkGroupSize[0]".
  std::map<std::string, int64_t> limits;
  uint32_t vendorId = 0;
  /// Rows, columns and depth, for fp16 and for int8. Only `vkpack devices --json` lists them.
  Matrices matrices, int8Matrices;

  bool has(const std::string &fact) const { return facts.contains(fact); }
  bool operator==(const Profile &) const = default;
};

/// Reads a Vulkan Profiles JSON file. `name` may be empty if it holds one profile. A required
/// profile that it lacks is taken from the file of that name beside it. `onRead` is told of each
/// file.
Profile readProfile(llvm::StringRef path, llvm::StringRef name,
                    llvm::function_ref<void(llvm::StringRef)> onRead);

/// The same, for the text of a file with one profile. `origin` stands for it in errors.
Profile parseProfile(llvm::StringRef text, const std::string &origin);

} // namespace vkmlc
