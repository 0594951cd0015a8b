#include "compiler/Target.h"

#include "compiler/Errors.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace vkmlc {

std::vector<Target> findTargets(llvm::ArrayRef<std::string> names) {
  std::vector<Target> targets = {
      {.name = "cpu",
       .family = ScheduleFamily::Cpu,
       .vulkanMinorVersion = 3,
       .features = {"bufferDeviceAddress", "computeFullSubgroups", "shaderInt64", "subgroupBasic",
                    "subgroupShuffle", "subgroupSizeControl"},
       .subgroupSize = 8},
      {.name = "portable"},
  };
  const auto known = llvm::map_to_vector(targets, [](const Target &target) { return target.name; });
  for (const std::string &name : names)
    if (!llvm::is_contained(known, name))
      throw Refusal("unknown target " + quote(name), "the targets are " + llvm::join(known, ", "));
  if (!names.empty())
    llvm::erase_if(targets, [&](auto &target) { return !llvm::is_contained(names, target.name); });
  return targets;
}

} // namespace vkmlc
