#include "tools/support/OutputFiles.h"

#include "tools/support/FileUses.h"
#include "tools/support/HeldSignals.h"
#include "tools/support/Text.h"

#include <algorithm>
#include <cerrno>
#include <deque>
#include <fstream>
#include <optional>
#include <random>

namespace vkpack::tool {
namespace {

namespace fs = std::filesystem;

using Checkpoint = std::function<void(const OutputFile &)>;

/// A pipe or a device such as /dev/null must be written to, not replaced.
bool isStream(const OutputFile &file) {
  std::error_code ignored;
  return fs::is_other(toPath(file.path), ignored);
}

void write(const fs::path &path, const OutputFile &file, const Checkpoint &checkpoint) {
  errno = 0;
  std::ofstream stream(path, std::ios::binary);
  stream << file.header;
  constexpr size_t kChunkBytes = size_t{16} << 20;
  for (size_t at = 0; at < file.data.size(); at += kChunkBytes) {
    checkpoint(file);
    stream.write(&file.data[at],
                 static_cast<std::streamsize>(std::min(kChunkBytes, file.data.size() - at)));
  }
  stream.close();
  if (!stream)
    refuse("{}: cannot write it: {}", file.path, systemErrorText());
}

/// A file that is written beside its target and then renamed to it, which can be undone.
class Replacement {
public:
  Replacement(const OutputFile &file, fs::path resolved) : file(file), target(std::move(resolved)) {
    std::random_device random;
    const std::string stem = std::format(".vkpack-{:08x}{:08x}", random(), random());
    fresh = target.parent_path() / (stem + ".new");
    backup = target.parent_path() / (stem + ".old");
  }
  Replacement(const Replacement &) = delete;
  Replacement &operator=(const Replacement &) = delete;
  ~Replacement() {
    std::error_code ignored;
    fs::remove(fresh, ignored);
    fs::remove(backup, ignored);
  }

  void prepare(const Checkpoint &checkpoint) const { write(fresh, file, checkpoint); }

  void apply() {
    // Some file systems have neither links nor permissions; the output matters more than those.
    std::error_code code;
    const fs::file_status old = fs::status(target, code);
    existed = fs::exists(old);
    if (existed) {
      fs::create_hard_link(target, backup, code);
      fs::permissions(fresh, old.permissions(), code);
    }
    fs::rename(fresh, target, code);
    if (code)
      refuse("{}: cannot write it: {}", file.path, code.message());
    applied = true;
  }

  void undo() const {
    std::error_code ignored;
    if (applied && existed)
      fs::rename(backup, target, ignored);
    else if (applied)
      fs::remove(target, ignored);
  }

private:
  const OutputFile &file;
  fs::path target;
  fs::path fresh;
  fs::path backup;
  bool existed = false;
  bool applied = false;
};

} // namespace

void writeAllOrNothing(const std::vector<OutputFile> &files) {
  // So that an interrupt leaves no draft behind. A pipe may block, and then Ctrl-C must work.
  std::optional<HeldSignals> held;
  if (std::ranges::none_of(files, isStream))
    held.emplace();
  writeAllOrNothing(files, [](const OutputFile &file) {
    if (HeldSignals::isOneWaiting())
      refuse("{}: cannot write it: interrupted", file.path);
  });
}

void writeAllOrNothing(const std::vector<OutputFile> &files, const Checkpoint &checkpoint) {
  std::vector<const OutputFile *> streams, others;
  for (const OutputFile &file : files) {
    std::error_code ignored;
    if (fs::is_directory(toPath(file.path), ignored))
      refuse("{}: cannot write it: it is a folder", file.path);
    (isStream(file) ? streams : others).push_back(&file);
  }

  std::deque<Replacement> replacements;
  for (const OutputFile *file : others) {
    std::error_code code;
    const fs::path target = resolve(file->path, code); // A link keeps pointing at its file.
    if (code)
      refuse("{}: cannot write it: {}", file->path, code.message());
    replacements.emplace_back(*file, target).prepare(checkpoint);
  }
  for (const OutputFile *file : streams)
    write(toPath(file->path), *file, checkpoint);
  try {
    for (Replacement &replacement : replacements)
      replacement.apply();
  } catch (...) {
    for (const Replacement &replacement : replacements)
      replacement.undo();
    throw;
  }
}

} // namespace vkpack::tool
