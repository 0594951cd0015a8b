#include "test/runtime/unkind/Modes.h"

#include <bit>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <sstream>
#include <string>

namespace vkpack::unkind {
namespace {

constexpr const char *kDefault =
    "reciprocal,ulps,denormals,rounding,nan,undefined,lanes,garbage,discrete,noncoherent,faults,"
    "heap=268435456,allocations=4096";

bool apply(const std::string &list, Modes &modes) {
  const std::map<std::string, bool *> switches = {{"reciprocal", &modes.reciprocal},
                                                  {"ulps", &modes.ulps},
                                                  {"denormals", &modes.denormals},
                                                  {"rounding", &modes.rounding},
                                                  {"nan", &modes.nan},
                                                  {"undefined", &modes.undefined},
                                                  {"garbage", &modes.garbage},
                                                  {"discrete", &modes.discrete},
                                                  {"noncoherent", &modes.noncoherent},
                                                  {"lanes", &modes.lanes},
                                                  {"faults", &modes.faults},
                                                  {"finite", &modes.finite},
                                                  {"bounds", &modes.bounds},
                                                  {"broken-sqrt", &modes.brokenSqrt},
                                                  {"mixed-dot", &modes.mixedDot}};
  const std::map<std::string, std::optional<uint64_t> *> numbers = {
      {"heap", &modes.localHeapBytes},
      {"allocations", &modes.maxAllocationCount},
      {"failing", &modes.failingCapability},
      {"subgroup", &modes.subgroupSize}};

  std::istringstream words(list);
  for (std::string word; std::getline(words, word, ',');) {
    const bool isOn = !word.starts_with("no-");
    const std::string name = isOn ? word.substr(0, word.find('=')) : word.substr(3);
    const char *end = word.data() + word.size();
    uint64_t number = 0;
    if (word == "default") {
      apply(kDefault, modes);
    } else if (switches.contains(name) && word.ends_with(name)) {
      *switches.at(name) = isOn;
    } else if (numbers.contains(name) && !isOn) {
      numbers.at(name)->reset();
    } else if (numbers.contains(name) && word.size() > name.size() + 1 &&
               std::from_chars(&word[name.size() + 1], end, number).ptr == end) {
      *numbers.at(name) = number;
    } else if (word == "no-matrices") {
      modes.gpu.reset();
    } else if (const auto gpu = findGpu(word.substr(word.find('=') + 1));
               gpu && word.starts_with("matrices=")) {
      modes.gpu = gpu;
    } else {
      std::fprintf(stderr, "unkind: error: VKMLC_UNKIND has the unknown mode \"%s\"\n",
                   word.c_str());
      return false;
    }
  }
  return true;
}

} // namespace

std::optional<Modes> readModes() {
  const char *list = std::getenv("VKMLC_UNKIND");
  Modes modes;
  if (!apply(list != nullptr ? list : kDefault, modes))
    return std::nullopt;
  if (const std::optional<uint64_t> size = modes.subgroupSize) {
    if (!std::has_single_bit(*size) || *size < 16 || *size > 128) {
      std::fputs("unkind: error: VKMLC_UNKIND's subgroup must be 16, 32, 64 or 128\n", stderr);
      return std::nullopt;
    }
    modes.gpu = modes.gpu ? modes.gpu : findGpu("lavapipe");
    modes.gpu->minSubgroupSize = modes.gpu->maxSubgroupSize = *size;
  }
  return modes;
}

} // namespace vkpack::unkind
