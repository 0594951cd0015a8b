#pragma once

#include <functional>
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

/// The same for a library, which must leave signals alone. `checkpoint` is called between the
/// chunks of a file, and throws to stop.
void writeAllOrNothing(const std::vector<OutputFile> &files,
                       const std::function<void(const OutputFile &)> &checkpoint);

} // namespace vkpack::tool
