#include "tools/provider/Context.h"

#include "runtime/support/Files.h"
#include "tools/provider/Cache.h"

#include <vkpack.h>

#include <algorithm>
#include <array>
#include <format>

namespace vkmlc::provider {
namespace {

namespace fs = std::filesystem;

template <typename Value>
Value attributeOf(Ort::ConstNode node, const std::string &name, Value absent) {
  Ort::ConstOpAttr attribute;
  if (node.GetAttributeByName(name, attribute).IsOK() && attribute != nullptr)
    Ort::ThrowOnError(attribute.GetValue(absent));
  return absent;
}

std::vector<std::string> namesOf(const std::vector<Ort::ConstValueInfo> &values) {
  std::vector<std::string> names;
  std::ranges::transform(values, std::back_inserter(names),
                         [](Ort::ConstValueInfo value) { return value.GetName(); });
  return names;
}

} // namespace

bool isOurContext(Ort::ConstNode node) {
  return node.GetOperatorType() == "EPContext" && node.GetDomain() == "com.microsoft" &&
         attributeOf<std::string>(node, "source", "") == kName;
}

std::string readContext(Ort::ConstGraph graph, Ort::ConstNode node, const Options &options) {
  std::string held = attributeOf<std::string>(node, "ep_cache_context", "");
  if (attributeOf<int64_t>(node, "embed_mode", 1) != 0)
    return held;
  const fs::path file = toPath(held), model = graph.GetModelPath();
  if (file.has_root_path() || std::ranges::count(file, fs::path("..")) != 0)
    throw std::invalid_argument(
        std::format("the pack \"{}\" must lie in the model's folder", held));
  if (model.empty() && options.contextPath.empty())
    throw std::invalid_argument(
        std::format("a model in memory needs ep.context_file_path to find its pack \"{}\"", held));
  return readFile((model.empty() ? options.contextPath : model).parent_path() / file);
}

OrtNode *writeContext(Ort::ConstGraph graph, Ort::ConstNode fused, const std::string &pack,
                      const Options &options) {
  const fs::path model =
      options.contextPath.empty() ? fs::path(graph.GetModelPath()) : options.contextPath;
  const int64_t embeds = options.embedsContext || model.empty() ? 1 : 0, isMain = 1;
  std::string file;
  if (embeds == 0) {
    // Named by its bytes, it never takes the place of another model's.
    file = std::format("{}_{}.vkpack", toUtf8(model.stem()),
                       digest(std::array{std::string_view(pack)}).substr(0, 16));
    const fs::path path = model.parent_path() / toPath(file);
    vkpack::replaceFileIfPossible(toUtf8(path).c_str(), std::as_bytes(std::span(pack)));
    if (std::error_code ignored; fs::file_size(path, ignored) != pack.size())
      throw std::runtime_error(toUtf8(path) + ": cannot write it");
  } else if (pack.size() > INT32_MAX) {
    throw std::invalid_argument(
        "a pack of over 2 GiB cannot be embedded; set ep.context_embed_mode to 0");
  }

  const std::string name = options.contextPrefix + fused.GetName();
  std::vector<Ort::OpAttr> attributes;
  auto addText = [&](const char *key, std::string_view text) {
    attributes.emplace_back(key, text.data(), static_cast<int>(text.size()), ORT_OP_ATTR_STRING);
  };
  addText("ep_cache_context", embeds != 0 ? pack : file);
  addText("source", kName);
  addText("ep_sdk_version", vkpack_version());
  addText("partition_name", name);
  attributes.emplace_back("embed_mode", &embeds, 1, ORT_OP_ATTR_INT);
  attributes.emplace_back("main_context", &isMain, 1, ORT_OP_ATTR_INT);
  return Ort::Node("EPContext", "com.microsoft", name, namesOf(fused.GetInputs()),
                   namesOf(fused.GetOutputs()), attributes)
      .release();
}

} // namespace vkmlc::provider
