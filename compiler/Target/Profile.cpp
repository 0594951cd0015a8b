#include "compiler/Target/Profile.h"

#include "compiler/Support/Errors.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/VersionTuple.h"

#include <nlohmann/json.hpp>

#include <deque>

namespace vkmlc {
namespace {

using llvm::StringRef;
using Json = nlohmann::json;

/// Adds what a device that meets `profile` also meets.
void require(Profile &profile, const Profile &more) {
  profile.vulkanMinorVersion = std::max(profile.vulkanMinorVersion, more.vulkanMinorVersion);
  profile.facts.insert(more.facts.begin(), more.facts.end());
  for (const auto &[name, limit] : more.limits)
    profile.limits[name] = std::max(profile.limits[name], limit);
  if (profile.vendorId != 0 && more.vendorId != 0 && profile.vendorId != more.vendorId)
    throw Refusal("it has more than one vendorID");
  profile.vendorId |= more.vendorId;
}

/// Keeps what a device is sure to meet if it may meet `other` instead.
void allow(Profile &profile, const Profile &other) {
  std::erase_if(profile.facts, [&](const std::string &fact) { return !other.has(fact); });
  std::erase_if(profile.limits, [&](const auto &each) { return !other.limits.count(each.first); });
  for (auto &[name, limit] : profile.limits)
    limit = std::min(limit, other.limits.at(name));
  if (profile.vendorId != other.vendorId)
    profile.vendorId = 0;
}

void expect(const Json &value, Json::value_t type, StringRef key) {
  if (value.type() != type)
    throw Refusal(quote(key) + " must be a JSON " + Json(type).type_name());
}

/// An empty one if it is absent.
const Json &member(const Json &object, const std::string &key,
                   Json::value_t type = Json::value_t::object) {
  static const Json kObject = Json::object(), kArray = Json::array();
  const auto found = object.find(key);
  if (found == object.end())
    return type == Json::value_t::object ? kObject : kArray;
  expect(*found, type, key);
  return *found;
}

std::string textOf(const Json &value, StringRef key) {
  if (!value.is_string())
    throw Refusal(quote(key) + " must hold names");
  return value.get<std::string>();
}

uint32_t numberOf(const Json &value, StringRef key) {
  if (!value.is_number_unsigned() || value.get<uint64_t>() > UINT32_MAX)
    throw Refusal(quote(key) + " must be a whole number from 0 to 4294967295");
  return value.get<uint32_t>();
}

std::array<int64_t, 3> tripleOf(const Json &value, StringRef key) {
  if (!value.is_array() || value.size() != 3)
    throw Refusal(quote(key) + " must have three numbers");
  return {numberOf(value[0], key), numberOf(value[1], key), numberOf(value[2], key)};
}

void readLimits(const Json &limits, Profile &profile) {
  for (const char *name :
       {"maxComputeSharedMemorySize", "maxComputeWorkGroupInvocations",
        "maxPerStageDescriptorStorageBuffers", "maxPushConstantsSize", "maxStorageBufferRange"})
    if (limits.contains(name))
      profile.limits[name] = numberOf(limits[name], name);
  for (const std::string name : {"maxComputeWorkGroupCount", "maxComputeWorkGroupSize"})
    if (limits.contains(name))
      for (const auto [axis, limit] : llvm::enumerate(tripleOf(limits[name], name)))
        profile.limits[name + '[' + std::to_string(axis) + ']'] = limit;
}

Profile readProperties(const Json &structure) {
  Profile profile;
  for (const auto &[key, value] : structure.items()) {
    // The one member here that was renamed when it was promoted.
    const std::string name = key == "supportedOperations" ? "subgroupSupportedOperations" : key;
    if (value == true)
      profile.facts.insert(name);
    else if (value.is_string())
      profile.facts.insert(name + '=' + value.get<std::string>());
    else if (name == "subgroupSize" && value.is_number_unsigned())
      profile.facts.insert(name + '=' + std::to_string(value.get<uint32_t>()));
    else if (value.is_array())
      for (const Json &flag : value)
        if (flag.is_string())
          profile.facts.insert(name + '=' + flag.get<std::string>());
  }
  readLimits(member(structure, "limits"), profile);
  if (structure.contains("vendorID"))
    profile.vendorId = numberOf(structure["vendorID"], "vendorID");
  if (structure.contains("minSubgroupSize") && structure.contains("maxSubgroupSize")) {
    profile.facts.insert("subgroupRange");
    if (structure["minSubgroupSize"] == structure["maxSubgroupSize"])
      profile.facts.insert("oneSubgroupSize");
    for (uint32_t size = 1; size <= 128; size *= 2)
      if (numberOf(structure["minSubgroupSize"], "minSubgroupSize") <= size &&
          numberOf(structure["maxSubgroupSize"], "maxSubgroupSize") >= size)
        profile.facts.insert("subgroupsOf" + std::to_string(size));
  }
  return profile;
}

/// A member keeps its name in the core, KHR and EXT forms of its structure, so those are not told
/// apart. NVIDIA's own cooperative matrices have the same names, but are another feature.
Profile readCapability(const Json &file, const Json &reference) {
  const std::string name = textOf(reference, "capabilities");
  if (!member(file, "capabilities").contains(name))
    throw Refusal("it names the capability " + quote(name) + ", which is not there");
  const Json &block = member(file["capabilities"], name);
  Profile profile;
  for (const auto &extension : member(block, "extensions").items())
    profile.facts.insert(extension.key());
  for (const auto &[structure, features] : member(block, "features").items()) {
    expect(features, Json::value_t::object, structure);
    for (const auto &[feature, value] : features.items()) {
      expect(value, Json::value_t::boolean, feature);
      if (value == true && !structure.ends_with("NV"))
        profile.facts.insert(feature);
    }
  }
  for (const auto &[structure, properties] : member(block, "properties").items()) {
    expect(properties, Json::value_t::object, structure);
    require(profile, readProperties(properties));
  }
  return profile;
}

/// A name, or a list of names of which a device meets at least one.
Profile readAlternatives(const Json &file, const Json &references) {
  if (!references.is_array() || references.empty())
    return readCapability(file, references);
  Profile common = readCapability(file, references.front());
  for (const Json &reference : references)
    allow(common, readCapability(file, reference));
  return common;
}

uint32_t minorVersionOf(const Json &entry) {
  const auto given = entry.find("api-version");
  llvm::VersionTuple version;
  if (given == entry.end() || !given->is_string() || version.tryParse(given->get<std::string>()) ||
      version.getMajor() != 1 || !version.getMinor())
    throw Refusal(R"("api-version" must be a version such as "1.3.204")");
  return *version.getMinor();
}

Json parse(StringRef text) {
  std::string converted; // Windows PowerShell redirects output as UTF-16.
  if (const llvm::ArrayRef bytes(text.data(), text.size());
      llvm::hasUTF16ByteOrderMark(bytes) && llvm::convertUTF16ToUTF8String(bytes, converted))
    text = converted;
  try {
    Json file = Json::parse(text.begin(), text.end());
    if (member(file, "profiles").empty())
      throw Refusal(R"(it has no "profiles", so it is not a Vulkan Profiles file)",
                    "`vkpack devices --json` and `vulkaninfo --json` write such files");
    return file;
  } catch (const Json::exception &error) {
    throw Refusal("it is not JSON: " + StringRef(error.what()).split("] ").second.str());
  }
}

using OnRead = llvm::function_ref<void(StringRef)>;

Json load(StringRef path, OnRead onRead) {
  if (onRead)
    onRead(path);
  const auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    throw Refusal(file.getError().message());
  return parse((*file)->getBuffer());
}

/// Says in the errors of `read` what it was reading.
template <typename Read>
auto reading(const std::string &origin, Read read) {
  try {
    return read();
  } catch (const Refusal &refusal) {
    throw Refusal("cannot read " + origin + ": " + refusal.what(), refusal.problems[0].wayOut);
  }
}

std::string chooseProfile(const Json &file, StringRef path, StringRef wanted) {
  const Json &profiles = file["profiles"];
  if (wanted.empty() && profiles.size() == 1)
    return profiles.begin().key();
  if (!wanted.empty() && profiles.contains(wanted.str()))
    return wanted.str();
  std::vector<std::string> names;
  for (const auto &each : profiles.items())
    names.push_back(quote(each.key()));
  throw Refusal((wanted.empty() ? "it has several profiles: "
                                : "it has no profile " + quote(wanted) + ", only ") +
                    llvm::join(names, ", "),
                "choose one with --target " + path.str() + "#NAME");
}

/// The file beside `path` that has a required profile.
Json loadRequired(StringRef path, const std::string &name, OnRead onRead) {
  llvm::SmallString<128> beside = llvm::sys::path::parent_path(path);
  llvm::sys::path::append(beside, name + ".json");
  if (!path.empty() && llvm::sys::path::filename(name) == name && llvm::sys::fs::exists(beside)) {
    Json file = reading(quote(beside), [&] { return load(beside, onRead); });
    if (file["profiles"].contains(name))
      return file;
  }
  throw Refusal("it requires the profile " + quote(name) + ", which is not there",
                "put that profile beside it, in a file named " + quote(name + ".json"));
}

Profile resolve(const Json &file, StringRef path, StringRef wanted, OnRead onRead) {
  Profile profile{.name = chooseProfile(file, path, wanted)};
  std::deque<Json> others;
  std::set<std::string> seen = {profile.name};
  std::vector<std::pair<const Json *, std::string>> pending = {{&file, profile.name}};
  while (!pending.empty()) {
    const auto [home, name] = pending.back();
    pending.pop_back();
    const Json &entry = member((*home)["profiles"], name);
    require(profile, {.vulkanMinorVersion = minorVersionOf(entry)});
    for (const Json &references : member(entry, "capabilities", Json::value_t::array))
      require(profile, readAlternatives(*home, references));
    for (const Json &reference : member(entry, "profiles", Json::value_t::array))
      if (const std::string required = textOf(reference, "profiles"); seen.insert(required).second)
        pending.emplace_back((*home)["profiles"].contains(required)
                                 ? home
                                 : &others.emplace_back(loadRequired(path, required, onRead)),
                             required);
  }
  for (auto [key, matrices] :
       {std::pair("float16Matrices", &profile.matrices), {"int8Matrices", &profile.int8Matrices}}) {
    if (!file.contains(key))
      continue;
    auto &listed = matrices->emplace();
    for (const Json &sides : member(file, key, Json::value_t::array))
      listed.push_back(tripleOf(sides, key));
  }
  return profile;
}

} // namespace

Profile readProfile(StringRef path, StringRef name, OnRead onRead) {
  return reading(quote(path), [&] { return resolve(load(path, onRead), path, name, onRead); });
}

Profile parseProfile(StringRef text, const std::string &origin) {
  return reading(origin, [&] { return resolve(parse(text), "", "", {}); });
}

} // namespace vkmlc
