#pragma once

#include <span>
#include <string>
#include <vector>

namespace vkpack::tool {

struct OutputFile {
  std::string path;
  std::string header;
  std::span<const char> data;
};

/// Writes every file, or throws and leaves all of them as they were. FileUses must have found them
/// to be different files.
void writeAllOrNothing(const std::vector<OutputFile> &files);

} // namespace vkpack::tool
