#include "compiler/Tuning/TuningFile.h"

#include "compiler/Support/Errors.h"
#include "dialects/Expr/Print.h"

#include "llvm/ADT/StringExtras.h"

#include <nlohmann/json.hpp>
#include <xxhash.h>

namespace vkmlc {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormat = 1;

} // namespace

TuningFile::TuningFile(const std::optional<std::string> &contents) {
  if (!contents)
    return;
  try {
    const Json file = Json::parse(*contents);
    if (const int format = file.at("vkmlc_tuning_format"); format != kFormat)
      throw Refusal(text("the tuning file has format {0}, and this is {1}", format, kFormat),
                    "use the vkmlc that wrote it, or tune again into a new file");
    if (file.contains("native"))
      nativeProfile = file["native"].dump();
    for (const Json &kernel : file.at("kernels").get_ref<const Json::array_t &>()) {
      Entry &entry = entries[{kernel.at("variant"), kernel.at("fingerprint")}];
      entry = {kernel.at("schedule"), kernel.value("device", ""),
               kernel.value("nodes", std::vector<std::string>())};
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
                       {"fingerprint", key.second},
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
  const auto entry =
      entries.empty() ? entries.end() : entries.find({variant, fingerprintOf(choice)});
  if (entry == entries.end())
    return std::nullopt;
  // Only a candidate is taken, so no file can ask for a kernel that is wrong or does not fit.
  for (auto [number, candidate] : llvm::enumerate(choice.candidates))
    if (codegen::describe(candidate) == entry->second.schedule)
      return number;
  return std::nullopt;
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

std::string fingerprintOf(const ScheduleChoice &choice) {
  const codegen::Formula &formula = choice.dispatch->formula;
  auto describe = [](const codegen::Storage &storage) {
    return text("{0} bytes at {1};", storage.bytesPerElement, stableText(storage.layout));
  };
  std::string all = formula.name;
  for (const codegen::FormulaNode &node : formula.nodes) {
    all += text(" {0} {1}{2}{3};", info(node.function).name, info(node.type).name,
                stableText(toShape(choice.sizes(node.extents))),
                stableText(toShape(choice.sizes(node.inner))));
    for (const codegen::Read &read : node.reads)
      all += text("{0}{1}", read.node, stableText(read.map));
    if (node.kind == codegen::FormulaNode::Kind::Load)
      all += describe(node.storage);
  }
  for (const codegen::Formula::Output &output : formula.outputs)
    all += describe(output.storage);
  return text("{0}-{1:x-16}", formula.name, XXH3_64bits(all.data(), all.size()));
}

} // namespace vkmlc
