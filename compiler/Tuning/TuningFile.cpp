#include "compiler/Tuning/TuningFile.h"

#include "compiler/Support/Errors.h"
#include "compiler/Tuning/Fingerprint.h"

#include "llvm/ADT/StringExtras.h"

#include <nlohmann/json.hpp>

namespace vkmlc {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormat = 2;

/// Only a candidate is taken, so no file can ask for a kernel that is wrong or does not fit.
std::optional<size_t> findCandidate(const ScheduleChoice &choice, const std::string &schedule) {
  for (auto [number, candidate] : llvm::enumerate(choice.candidates))
    if (codegen::describe(candidate) == schedule)
      return number;
  return std::nullopt;
}

} // namespace

TuningFile::TuningFile(const std::optional<std::string> &contents) {
  if (!contents)
    return;
  try {
    const Json file = Json::parse(*contents);
    const int format = file.at("vkmlc_tuning_format");
    if (format < 1 || format > kFormat)
      throw Refusal(
          text("the tuning file has format {0}; this vkmlc reads 1 to {1}", format, kFormat),
          "use the vkmlc that wrote it, or tune again into a new file");
    if (file.contains("native"))
      nativeProfile = file["native"].dump();
    for (const Json &kernel : file.at("kernels").get_ref<const Json::array_t &>()) {
      Entry &entry =
          entries[{kernel.at("variant"), kernel.at(format == 1 ? "fingerprint" : "laid_out")}];
      entry = {kernel.at("schedule"), kernel.value("device", ""),
               kernel.value("nodes", std::vector<std::string>())};
      entry.fingerprint = format == 1 ? "" : kernel.at("fingerprint").get<std::string>();
      const Json tried = kernel.value("milliseconds", Json::object());
      for (const auto &[schedule, time] : tried.items())
        entry.tried[schedule] = time.is_null() ? std::nullopt : std::optional(time.get<double>());
      entry.unfinished = kernel.value("unfinished", entry.unfinished);
    }
  } catch (const Json::exception &error) {
    throw Refusal(
        text("cannot read the tuning file: {0}", llvm::StringRef(error.what()).split("] ").second),
        "--tuning takes the JSON that --tune writes");
  }
}

std::string TuningFile::write() const {
  Json kernels = Json::array();
  for (const auto &[key, entry] : entries) {
    Json tried = Json::object();
    for (const auto &[schedule, time] : entry.tried)
      tried[schedule] = time ? Json(std::round(*time * 1e4) / 1e4) : Json();
    kernels.push_back({{"variant", key.first},
                       {"fingerprint", entry.fingerprint},
                       {"laid_out", key.second},
                       {"schedule", entry.schedule},
                       {"device", entry.device},
                       {"nodes", entry.nodes},
                       {"milliseconds", tried}});
    if (!entry.unfinished.empty())
      kernels.back()["unfinished"] = entry.unfinished;
  }
  Json file = {{"vkmlc_tuning_format", kFormat}, {"kernels", kernels}};
  if (!nativeProfile.empty())
    file["native"] = Json::parse(nativeProfile);
  return file.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::optional<size_t> TuningFile::find(const std::string &variant,
                                       const ScheduleChoice &choice) const {
  if (entries.empty())
    return std::nullopt;
  if (const auto exact = entries.find({variant, laidOutFingerprintOf(choice)});
      exact != entries.end())
    return findCandidate(choice, exact->second.schedule);
  const std::string fingerprint = fingerprintOf(choice);
  for (const auto &[key, entry] : entries)
    if (key.first == variant && entry.fingerprint == fingerprint)
      if (const std::optional<size_t> number = findCandidate(choice, entry.schedule))
        return number;
  return std::nullopt;
}

void TuningFile::addFingerprints(llvm::ArrayRef<Variant> variants) {
  for (const Variant &variant : variants)
    for (const ScheduleChoice &choice : variant.choices)
      if (const auto entry = entries.find({variant.target.name, laidOutFingerprintOf(choice)});
          entry != entries.end())
        entry->second.fingerprint = fingerprintOf(choice);
}

std::string TuningFile::describeUse(llvm::ArrayRef<Variant> variants) const {
  std::vector<std::string> uses;
  for (const Variant &variant : variants)
    if (const auto count = llvm::count_if(variant.choices, [&](const ScheduleChoice &choice) {
          return find(variant.target.name, choice).has_value();
        }))
      uses.push_back(text("{0} of {1} schedules of variant {2}", count, variant.choices.size(),
                          quote(variant.target.name)));
  return uses.empty() ? "the tuning file has nothing for this model, precision and target"
                      : "the tuning file gives " + llvm::join(uses, ", ");
}

} // namespace vkmlc
