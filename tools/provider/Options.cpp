#include "tools/provider/Options.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <format>
#include <ranges>

namespace vkmlc::provider {
namespace {

/// ONNX Runtime puts the provider's name in lower case before each of its keys.
constexpr std::string_view kPrefix = "ep.vkmlcexecutionprovider.";

std::filesystem::path defaultCacheFolder() {
#ifdef _WIN32
  const wchar_t *caches = _wgetenv(L"LOCALAPPDATA"), *home = nullptr;
#else
  const char *caches = std::getenv("XDG_CACHE_HOME"), *home = std::getenv("HOME");
#endif
  if (caches != nullptr && *caches != 0)
    return std::filesystem::path(caches) / "vkmlc" / "provider";
  return home != nullptr ? std::filesystem::path(home) / ".cache" / "vkmlc" / "provider" : "";
}

std::vector<std::string> splitAtCommas(std::string_view list, std::string_view flag = {}) {
  std::vector<std::string> items;
  for (const auto part : std::views::split(list, ',')) {
    std::string item(part.begin(), part.end());
    item.erase(item.find_last_not_of(' ') + 1);
    item.erase(0, item.find_first_not_of(' '));
    if (!item.empty())
      items.push_back(std::string(flag) + item);
  }
  return items;
}

uint32_t toNumber(std::string_view key, std::string_view text) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size())
    throw std::invalid_argument(
        std::format("{}: {} must be a whole number, not \"{}\"", kName, key, text));
  return number;
}

void setOption(Options &options, std::string_view key, const std::string &value) {
  auto addFlags = [&](std::string_view flag) {
    std::ranges::move(splitAtCommas(value, flag), std::back_inserter(options.flags));
  };
  if (key == "precision") {
    addFlags("--precision=");
  } else if (key == "target") {
    addFlags("--target=");
  } else if (key == "dims") {
    options.dims = splitAtCommas(value);
  } else if (key == "tuning") {
    options.flags.push_back("--tuning=" + (options.tuningFile = value));
  } else if (key == "tune_budget") {
    options.flags.insert(options.flags.end(),
                         {"--tune", std::format("--tune-budget={}", toNumber(key, value))});
  } else if (key == "variant") {
    options.variant = value;
  } else if (key == "cache_dir") {
    options.cacheFolder = toPath(value);
  } else if (key == "cache_megabytes") {
    options.cacheBytes = uint64_t{toNumber(key, value)} << 20;
  } else {
    throw std::invalid_argument(
        std::format("{} has no option \"{}\"; it has precision, target, dims, tuning, "
                    "tune_budget, variant, cache_dir and cache_megabytes",
                    kName, key));
  }
}

} // namespace

Options::Options(const OrtSessionOptions &session) : cacheFolder(defaultCacheFolder()) {
  OrtKeyValuePairs *given = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(&session, &given));
  auto entries = Ort::KeyValuePairs(given).GetKeyValuePairs();
  for (const auto &[key, value] : entries)
    if (key.starts_with(kPrefix))
      setOption(*this, std::string_view(key).substr(kPrefix.size()), value);
  if (tuningFile.empty() && std::ranges::count(flags, "--tune") != 0)
    throw std::invalid_argument(std::format("{}: tune_budget needs a file in tuning", kName));
  // The flags name a cache's entries, so their order must not be the table's.
  std::ranges::stable_sort(flags, {},
                           [](const std::string &flag) { return flag.substr(0, flag.find('=')); });
  if (cacheBytes == 0)
    cacheFolder.clear();
  writesContext = entries["ep.context_enable"] == "1";
  embedsContext = entries["ep.context_embed_mode"] == "1";
  contextPath = toPath(entries["ep.context_file_path"]);
  contextPrefix = entries["ep.context_node_name_prefix"];
}

} // namespace vkmlc::provider
