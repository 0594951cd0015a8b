// Operators that ONNX Runtime keeps although ONNX has withdrawn them, or has since taken them over.

#include "compiler/Import/Onnx/Tensor.h"
#include "compiler/Import/Operators/Contrib.h"
#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/Layers.h"

using namespace mlir;

namespace vkmlc {
namespace {

constexpr ContribForm kAffine{"X", "Y", "alpha=1.0 beta=0.0"};
constexpr ContribForm kCurve{"X", "Y", "alpha:float beta:float"};
constexpr ContribForm kScale{"input", "output", "scale=1.0"};
constexpr ContribForm kImageScaler{"input", "output", "scale=1.0 bias:floats"};
constexpr ContribForm kCrop{"input", "output", "border:ints scale:ints"};
constexpr ContribForm kSlice{"data starts ends axes?", "output", ""};
constexpr ContribForm kQuantize{"x scale zero_point?", "y", "axis=1"};
constexpr ContribForm kGridSample{"X Grid", "Y", "align_corners=0 mode:string padding_mode:string"};
constexpr ContribForm kTrilu{"X k?", "Y", "upper=1"};
constexpr ContribForm kGatherND{"data indices", "output", "batch_dims=0"};
constexpr ContribForm kExpandDims{"X axis", "Y", ""};
constexpr ContribForm kRange{"start limit delta?", "Y", ""};

Results importCurve(Node &node, const char *name) {
  return activate(node, {name, node.real("alpha"), node.real("beta")}, node.input(0));
}

Results importScale(Node &node) { return {Tensor::input(node, 0) * node.real("scale")}; }

Results importImageScaler(Node &node) {
  const Tensor x = Tensor::input(node, 0), scaled = x * node.real("scale");
  if (x.rank() != 4)
    refuse("its input must have rank 4");
  if (node.reals("bias").empty())
    return {scaled};
  const Tensor bias(
      node,
      node.requireShape("bias", Tensor::list(node, node.reals("bias"), x.type()), {x.shape()[1]}));
  return {scaled + bias.unsqueeze(1, 2)};
}

/// The border is left, top, right and bottom. A `scale` is the result's height and width.
Results importCrop(Node &node) {
  Tensor x = Tensor::input(node, 0);
  const Extents border = node.integers("border"), size = node.integers("scale");
  if (x.rank() != 4 || border.size() != 4 || (!size.empty() && size.size() != 2) ||
      llvm::any_of(llvm::concat<const int64_t>(border, size),
                   [](int64_t one) { return one < 0 || one > kMaxExtent; }))
    refuse("it needs an input of rank 4, a border of 4 sizes, and a scale of 2 or none");
  for (const int64_t side : {0, 1}) {
    const Expr room = x.shape()[side + 2] - border[1 - side];
    const Expr length = size.empty() ? room - border[3 - side] : size[side];
    node.requireNonNegative(minimum(length, room - length), "its result must lie within its input");
    x = x.slice(side + 2, border[1 - side], length);
  }
  return {x};
}

Results importRange(Node &node) {
  auto scalar = [&](size_t position) {
    const Value given = node.optionalInput(position);
    return given ? node.reshape(given, {}) : node.scalar(node.input(0), 1);
  };
  return expandAs(node, "Range", {scalar(0), scalar(1), scalar(2)});
}

Results importAs(Node &node, StringRef opType) { return findImporter(opType)->expand(node); }

// clang-format off
constexpr Importer kImporters[] = {
    {"Affine", [](Node &node) { return importCurve(node, "affine"); }, "", schemaFor<kAffine>},
    {"Crop", importCrop, "", schemaFor<kCrop>},
    {"DynamicSlice", [](Node &node) { return importAs(node, "Slice"); }, "", schemaFor<kSlice>},
    {"ImageScaler", importImageScaler, "", schemaFor<kImageScaler>},
    {"ParametricSoftplus", [](Node &node) { return importCurve(node, "parametricsoftplus"); }, "",
     schemaFor<kCurve>},
    {"Scale", importScale, "", schemaFor<kScale>},
    {"ScaledTanh", [](Node &node) { return importCurve(node, "scaledtanh"); }, "",
     schemaFor<kCurve>},
    {"com.microsoft.DequantizeLinear", [](Node &node) { return importAs(node, "DequantizeLinear"); },
     "", schemaFor<kQuantize>},
    {"com.microsoft.ExpandDims", [](Node &node) { return importAs(node, "Unsqueeze"); },
     "Known axis", schemaFor<kExpandDims>},
    {"com.microsoft.GatherND", [](Node &node) { return importAs(node, "GatherND"); }, "",
     schemaFor<kGatherND>},
    {"com.microsoft.GridSample", [](Node &node) { return importAs(node, "GridSample"); }, "",
     schemaFor<kGridSample>},
    {"com.microsoft.QuantizeLinear", [](Node &node) { return importAs(node, "QuantizeLinear"); },
     "", schemaFor<kQuantize>},
    {"com.microsoft.Range", importRange, "", schemaFor<kRange>},
    {"com.microsoft.Trilu", [](Node &node) { return importAs(node, "Trilu"); }, "",
     schemaFor<kTrilu>},
};
// clang-format on

} // namespace

ArrayRef<Importer> forerunnerImporters() { return kImporters; }

} // namespace vkmlc
