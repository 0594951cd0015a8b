#include "compiler/Target/Target.h"

#include "compiler/Support/Errors.h"
#include "compiler/Target/NamedTargets.h"
#include "compiler/Target/NativeDevice.h"
#include "compiler/Target/ProfileTargets.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

#include <map>

namespace vkmlc {
namespace {

using llvm::ArrayRef;
using llvm::StringRef;

constexpr StringRef kSuffix = ".json";

/// The targets of the variants that one name gives.
using Group = std::vector<Target>;

/// Takes the first name. That of a file may have been split at its commas, as vulkaninfo's are.
std::string takeName(ArrayRef<std::string> &names) {
  for (size_t count = names.size();; --count) {
    std::string name = llvm::join(names.take_front(count), ",");
    if (count == 1 ||
        (StringRef(name).ends_with_insensitive(kSuffix) && llvm::sys::fs::exists(name))) {
      names = names.drop_front(count);
      return name;
    }
  }
}

/// The named target that `name` gives, with any option after a colon.
std::optional<Target> findNamed(StringRef name) {
  auto [stem, option] = name.split(':');
  const auto named = std::ranges::find(namedTargets(), stem.str(), &Target::name);
  if (named == namedTargets().end())
    return std::nullopt;
  Target target = *named;
  if (stem != name &&
      (!option.consume_front("weight-block=") || option.getAsInteger(10, target.weightBlock) ||
       !llvm::is_contained({1, 2, 4, 8, 16, 32, 64}, target.weightBlock)))
    throw Refusal("cannot read the option of target " + quote(name),
                  "the only option is weight-block=N, with a power of two up to 64");
  return target;
}

Profile findProfile(StringRef name, StringRef nativeProfile,
                    llvm::function_ref<void(StringRef)> onRead) {
  if (name == "native") {
    Profile profile =
        parseProfile(nativeProfile.empty() ? describeNativeDevice() : nativeProfile.str(),
                     "the local device's profile");
    profile.name = name;
    return profile;
  }
  if (name.ends_with_insensitive(kSuffix))
    return readProfile(name, "", onRead);
  if (const size_t suffix = name.rfind_insensitive(".json#"); suffix != StringRef::npos)
    return readProfile(name.take_front(suffix + kSuffix.size()),
                       name.drop_front(suffix + kSuffix.size() + 1), onRead);
  throw Refusal(
      "unknown target " + quote(name),
      "the targets are " +
          llvm::join(llvm::map_range(namedTargets(), [](auto &each) { return each.name; }), ", ") +
          ", native, and Vulkan Profiles files, whose names end in .json");
}

/// Orders profiles by what they demand, so that a device that meets two gets the better one.
bool isMoreSpecialised(const Group &a, const Group &b) {
  const auto demands = [](const Group &group) {
    const Target &target = group.back();
    return std::tuple(target.name.starts_with("native"), target.vulkanMinorVersion, group.size(),
                      target.features.size(), target.maxInvocations, target.maxSharedBytes,
                      target.name);
  };
  return demands(a) > demands(b);
}

} // namespace

std::vector<Target> findTargets(ArrayRef<std::string> names, StringRef nativeProfile,
                                llvm::function_ref<void(StringRef)> onRead) {
  if (names.empty())
    return findTargets({"cpu", "desktop", "portable"});
  std::map<std::string, Target> wanted;
  std::vector<Profile> profiles;
  while (!names.empty()) {
    const std::string name = takeName(names);
    if (const std::optional<Target> named = findNamed(name))
      wanted[named->name] = *named;
    else if (Profile profile = findProfile(name, nativeProfile, onRead);
             !llvm::is_contained(profiles, profile))
      profiles.push_back(std::move(profile));
  }

  // A device's own profile goes ahead of all named targets, and a general one only of portable.
  std::vector<Group> groups, general;
  for (const Profile &profile : profiles)
    (profile.vendorId != 0 ? groups : general).push_back(variantsOf(profile));
  llvm::sort(groups, isMoreSpecialised);
  llvm::sort(general, isMoreSpecialised);
  for (const Target &target : namedTargets()) {
    if (target.name == "portable")
      llvm::append_range(groups, general);
    if (wanted.contains(target.name))
      groups.push_back(variantsOf(wanted[target.name]));
  }

  std::vector<Target> targets;
  std::set<std::string> taken;
  for (const Group &group : groups)
    for (const Target &target : group) {
      if (target.name.empty())
        throw Refusal("a profile has no name");
      if (!taken.insert(target.name).second)
        throw Refusal("two different targets are named " + quote(target.name),
                      "rename a profile in its file");
      targets.push_back(target);
    }
  return targets;
}

} // namespace vkmlc
