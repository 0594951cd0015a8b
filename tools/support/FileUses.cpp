#include "tools/support/FileUses.h"

#include "tools/support/Text.h"

namespace vkpack::tool {
namespace {

namespace fs = std::filesystem;

/// What is written to a pipe or a device replaces nothing.
bool canBeReplaced(const std::string &path) {
  std::error_code ignored;
  return !path.empty() && !fs::is_other(toPath(path), ignored);
}

std::string otherSpelling(const std::string &path, const std::string &shown) {
  return path == shown ? "" : std::format(" ({})", path);
}

} // namespace

fs::path resolve(const std::string &path, std::error_code &code) {
  constexpr int kMaxLinks = 40;
  fs::path target = fs::absolute(toPath(path));
  for (int count = 0; count < kMaxLinks; ++count) {
    target = fs::weakly_canonical(target, code);
    if (std::error_code ignored; code || !fs::is_symlink(target, ignored))
      return target;
    target = target.parent_path() / fs::read_symlink(target, code);
  }
  code = std::make_error_code(std::errc::too_many_symbolic_link_levels);
  return {};
}

bool isSameFile(const std::string &a, const std::string &b) {
  if (a.empty() || b.empty())
    return false;
  std::error_code ignored;
  const fs::path first = resolve(a, ignored), second = resolve(b, ignored);
  // A file that does not exist yet is known by its folder and its name.
  return fs::equivalent(first, second, ignored) ||
         (first.filename() == second.filename() &&
          fs::equivalent(first.parent_path(), second.parent_path(), ignored));
}

void FileUses::checkApart(const Use &output, const Use &input) {
  if (input.role != output.updatedRole && isSameFile(output.path, input.path))
    refuse("{}: {} would overwrite {}{}", output.path, output.role, input.role,
           otherSpelling(input.path, output.path));
}

void FileUses::reads(const std::string &path, std::string role) {
  if (!canBeReplaced(path))
    return;
  const Use &input = inputs.emplace_back(Use{path, std::move(role), {}});
  for (const Use &output : outputs)
    checkApart(output, input);
}

void FileUses::writes(const std::string &path, std::string role, std::string updatedRole) {
  if (!canBeReplaced(path))
    return;
  Use output{path, std::move(role), std::move(updatedRole)};
  for (const Use &input : inputs)
    checkApart(output, input);
  for (const Use &earlier : outputs)
    if (isSameFile(path, earlier.path))
      refuse("{}: two outputs would be written to it: {} and {}{}", path, output.role, earlier.role,
             otherSpelling(earlier.path, path));
  outputs.push_back(std::move(output));
}

} // namespace vkpack::tool
