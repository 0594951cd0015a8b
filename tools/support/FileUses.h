#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace vkpack::tool {

/// Where a write to `path` lands: links are followed, even to a file that does not exist yet.
std::filesystem::path resolve(const std::string &path, std::error_code &code);

bool isSameFile(const std::string &a, const std::string &b);

/// The files of one command. In whichever order they are added, it throws as soon as one that is
/// written is also read, or is written twice. An empty path, a pipe and a device are passed over.
/// A role is a name for messages, such as "the pack".
class FileUses {
public:
  void reads(const std::string &path, std::string role);
  /// `updatedRole` is that of the one input, if any, whose next version this output is.
  void writes(const std::string &path, std::string role, std::string updatedRole = {});
  /// The shell may have opened it on a file.
  void writesStandardOutput(std::string role) { writes("/dev/stdout", std::move(role)); }

private:
  struct Use {
    std::string path, role, updatedRole;
  };

  static void checkApart(const Use &output, const Use &input);

  std::vector<Use> inputs, outputs;
};

} // namespace vkpack::tool
