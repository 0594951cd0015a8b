#pragma once

#include "tools/vkpack/Library.h"

#include <string>
#include <vector>

namespace vkpack::tool {

/// The command line. Each command reads the part that it has flags for.
struct Options {
  std::string pack;
  DeviceOptions device;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> dims;
  std::optional<Size> size;
  std::string trace;
  unsigned steps = 1;
  uint64_t seed = 0;
  unsigned runs = 20;
  unsigned warmUpRuns = 2;
  bool profile = false;
  bool json = false;
};

void run(const Options &options);
void bench(const Options &options);
void inspect(const Options &options);
void kernels(const Options &options);
void devices(const Options &options);

} // namespace vkpack::tool
