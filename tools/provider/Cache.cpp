#include "tools/provider/Cache.h"

#include "runtime/support/Files.h"

#include <xxhash.h>

#include <algorithm>
#include <format>
#include <set>

namespace vkmlc::provider {
namespace {

namespace fs = std::filesystem;

constexpr size_t kDigestLength = 32;

/// The folder may hold files of the user's too, which are never removed. A draft has one more
/// suffix.
bool isEntry(const std::string &name) {
  if (name.find_first_not_of("0123456789abcdef") != kDigestLength)
    return false;
  const std::string_view suffix = std::string_view(name).substr(kDigestLength);
  return suffix.starts_with(".vkpack") || suffix.starts_with(".refused") ||
         suffix.starts_with(".pipelines");
}

} // namespace

std::string digest(std::span<const std::string_view> parts) {
  XXH3_state_t state;
  XXH3_128bits_reset(&state);
  for (const std::string_view part : parts) {
    const uint64_t size = part.size();
    XXH3_128bits_update(&state, &size, sizeof size);
    XXH3_128bits_update(&state, part.data(), part.size());
  }
  const XXH128_hash_t hash = XXH3_128bits_digest(&state);
  return std::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string readFile(const fs::path &path) try {
  const vkpack::MappedFile file(toUtf8(path).c_str());
  return {reinterpret_cast<const char *>(file.bytes().data()), file.bytes().size()};
} catch (const std::runtime_error &error) {
  throw std::runtime_error(toUtf8(path) + ": " + error.what());
}

std::string Cache::prepare(const std::string &name) const {
  if (folder.empty())
    return "";
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  fs::last_write_time(folder / name, fs::file_time_type::clock::now(), ignored);
  return toUtf8(folder / name);
}

std::optional<std::string> Cache::read(const std::string &name) const try {
  return folder.empty() ? std::nullopt : std::optional(readFile(toPath(prepare(name))));
} catch (const std::runtime_error &) {
  return std::nullopt;
}

void Cache::write(const std::string &name, std::string_view bytes) const {
  if (folder.empty() || bytes.size() > maxBytes)
    return;
  vkpack::replaceFileIfPossible(prepare(name).c_str(), std::as_bytes(std::span(bytes)));
  trim();
}

void Cache::trim() const {
  std::set<std::pair<fs::file_time_type, fs::path>, std::greater<>> latestFirst;
  std::error_code code, ignored;
  for (fs::directory_iterator file(folder, code); !code && file != fs::directory_iterator();
       file.increment(code))
    if (isEntry(toUtf8(file->path().filename())))
      latestFirst.emplace(file->last_write_time(ignored), file->path());
  uint64_t kept = 0;
  for (const auto &[time, path] : latestFirst) {
    // Another process may have removed it.
    const uintmax_t size = fs::file_size(path, code);
    if (!code && kept + size > maxBytes)
      fs::remove(path, ignored);
    else if (!code)
      kept += size;
  }
}

} // namespace vkmlc::provider
