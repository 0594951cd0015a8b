// The norms and activations that ONNX Runtime's optimiser fuses. They are spelt out again here.

#include "compiler/Import/Operators/Contrib.h"
#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/Layers.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using nn::shapeOf;

constexpr ContribForm kSkipNorm{"input skip gamma beta? bias?",
                                "output mean? inv_std_var? input_skip_bias_sum?", "epsilon=1e-12"};
constexpr ContribForm kSkipSimplifiedNorm{
    "input skip gamma bias?", "output mean? inv_std_var? input_skip_bias_sum?", "epsilon=1e-12"};
constexpr ContribForm kSimplifiedNorm{"X scale", "Y inv_std_var?",
                                      "axis=-1 epsilon=1e-5 stash_type=1"};
constexpr ContribForm kGelu{"X", "Y", ""}, kBiasGelu{"X bias", "Y", ""},
    kFastGelu{"X bias?", "Y", ""};
constexpr ContribForm kQuickGelu{"X", "Y", "alpha=1.702"};

template <bool Centres>
Results importSkipNorm(Node &node) {
  const Value x = node.input(0);
  if (nn::rankOf(x) == 0)
    refuse("its input has no axis to normalise");
  const Value sum =
      addBias(node, node.apply(Add, x, node.requireBroadcast("skip", node.input(1), shapeOf(x))),
              Centres ? 4 : 3);
  auto [y, centre, inverseSpread] = standardize(node, sum, nn::rankOf(x) - 1, Centres);
  y = node.apply(Mul, y, node.requireShape("gamma", node.input(2), {shapeOf(x).back()}));
  if (!Centres)
    centre = node.splat(nn::elementTypeOf(inverseSpread), shapeOf(inverseSpread), {});
  return {Centres ? addBias(node, y, 3) : y, centre, inverseSpread, sum};
}

Results importSimplifiedNorm(Node &node) {
  const Value x = node.input(0), scale = node.requireBroadcast("scale", node.input(1), shapeOf(x));
  const int64_t rank = nn::rankOf(x);
  const auto axes = llvm::to_vector(llvm::seq(Node::resolveAxis(node.integer("axis"), rank), rank));
  const Standardized scaled = standardize(node, x, axes, /*centres=*/false);
  return {node.apply(Mul, node.cast(scaled.values, nn::elementTypeOf(scale)), scale),
          scaled.inverseSpread};
}

template <bool ByTanh>
Results importGelu(Node &node) {
  return gelu(node, addBias(node, node.input(0), 1), ByTanh);
}

Results importQuickGelu(Node &node) {
  const Value x = node.input(0);
  return node.apply(Mul, x, node.apply(Sigmoid, node.apply(Mul, x, node.real("alpha"))));
}

/// The second half of the channels gates the first.
Results importBiasSplitGelu(Node &node) {
  const Value x = addBias(node, node.input(0), 1);
  const int64_t axis = nn::rankOf(x) - 1;
  const Expr half = floorDiv(shapeOf(x).back(), 2);
  node.requireEqual(half * 2, shapeOf(x).back());
  return node.apply(Mul, node.slice(x, axis, 0, half),
                    gelu(node, node.slice(x, axis, half, half), false));
}

constexpr Importer kImporters[] = {
    // ONNX Runtime puts this one in ONNX's own domain.
    {"SimplifiedLayerNormalization", importSimplifiedNorm, "", schemaFor<kSimplifiedNorm>},
    {"com.microsoft.BiasGelu", importGelu<false>, "", schemaFor<kBiasGelu>},
    {"com.microsoft.BiasSplitGelu", importBiasSplitGelu, "", schemaFor<kBiasGelu>},
    {"com.microsoft.FastGelu", importGelu<true>, "", schemaFor<kFastGelu>},
    {"com.microsoft.Gelu", importGelu<false>, "", schemaFor<kGelu>},
    {"com.microsoft.QuickGelu", importQuickGelu, "", schemaFor<kQuickGelu>},
    {"com.microsoft.SkipLayerNormalization", importSkipNorm<true>, "", schemaFor<kSkipNorm>},
    {"com.microsoft.SkipSimplifiedLayerNormalization", importSkipNorm<false>, "",
     schemaFor<kSkipSimplifiedNorm>},
};

} // namespace

ArrayRef<Importer> contribLayerImporters() { return kImporters; }

} // namespace vkmlc
