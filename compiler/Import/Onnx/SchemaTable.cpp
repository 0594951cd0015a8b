#include "compiler/Import/Onnx/SchemaTable.h"

#include "onnx/defs/operator_sets.h"
#include "onnx/defs/operator_sets_ml.h"
#include "onnx/defs/operator_sets_preview.h"
#include "onnx/defs/operator_sets_training.h"

#include <map>

using namespace onnx;

namespace vkmlc {
namespace {

/// By domain and operator, and then by opset, the latest first.
using Table =
    std::map<std::pair<std::string, std::string>, std::map<int, OpSchema, std::greater<>>>;

template <typename... Opsets>
Table tabulate() {
  Table table;
  auto add = [&](OpSchema &&schema) {
    schema.Finalize();
    auto &versions = table[{schema.domain(), schema.Name()}];
    const int version = schema.SinceVersion();
    versions.emplace(version, std::move(schema));
  };
  (Opsets::ForEachSchema(add), ...);
  return table;
}

} // namespace

const OpSchema *findSchema(const std::string &domain, const std::string &opType, int opset) {
  // Never freed, which would only slow the exit down.
  static const Table &kTable =
      *new Table(tabulate<OpSet_Onnx_ver1, OpSet_Onnx_ver2, OpSet_Onnx_ver3, OpSet_Onnx_ver4,
                          OpSet_Onnx_ver5, OpSet_Onnx_ver6, OpSet_Onnx_ver7, OpSet_Onnx_ver8,
                          OpSet_Onnx_ver9, OpSet_Onnx_ver10, OpSet_Onnx_ver11, OpSet_Onnx_ver12,
                          OpSet_Onnx_ver13, OpSet_Onnx_ver14, OpSet_Onnx_ver15, OpSet_Onnx_ver16,
                          OpSet_Onnx_ver17, OpSet_Onnx_ver18, OpSet_Onnx_ver19, OpSet_Onnx_ver20,
                          OpSet_Onnx_ver21, OpSet_Onnx_ver22, OpSet_Onnx_ver23, OpSet_Onnx_ver24,
                          OpSet_Onnx_ver25, OpSet_Onnx_ver26, OpSet_Onnx_ver27, OpSet_OnnxML_ver1,
                          OpSet_OnnxML_ver2, OpSet_OnnxML_ver3, OpSet_OnnxML_ver4,
                          OpSet_OnnxML_ver5, OpSet_OnnxPreview_ver1, OpSet_OnnxTraining_ver1>());
  const auto versions = kTable.find({domain, opType});
  if (versions == kTable.end())
    return nullptr;
  const auto found = versions->second.lower_bound(opset);
  return found != versions->second.end() ? &found->second : nullptr;
}

} // namespace vkmlc
