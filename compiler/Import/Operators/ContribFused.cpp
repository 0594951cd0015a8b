// The convolutions, matmuls and embeddings that ONNX Runtime's optimiser fuses. They are spelt out
// again here, and fusion finds them anew.

#include "compiler/Import/Onnx/Tensor.h"
#include "compiler/Import/Operators/Contrib.h"
#include "compiler/Import/Operators/ConvAndPool.h"
#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/Gathers.h"
#include "compiler/Import/Operators/Layers.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using nn::rankOf;
using nn::shapeOf;

constexpr ContribForm kConv{"X W B? Z?", "Y",
                            "activation:string activation_params:floats group=1 pads:ints "
                            "strides:ints dilations:ints kernel_shape:ints auto_pad:string"};
constexpr ContribForm kGemm{"A B C?", "Y",
                            "alpha=1.0 beta=1.0 transA=0 transB=0 activation:string "
                            "activation_alpha:float activation_beta:float activation_gamma:float"};
constexpr ContribForm kMatMul{"A B", "Y",
                              "alpha=1.0 transA=0 transB=0 transBatchA=0 transBatchB=0"};
constexpr ContribForm kMaxPool{"x", "y",
                               "ceil_mode=0 pads:ints strides:ints dilations:ints "
                               "kernel_shape:ints auto_pad:string"};
constexpr ContribForm kBiasAdd{"X bias skip", "Y", ""};
constexpr ContribForm kEmbedding{
    "input_ids segment_ids? word_embedding position_embedding segment_embedding? gamma beta mask? "
    "position_ids?",
    "output mask_index? embedding_sum?", "epsilon=1e-12 mask_index_type=1"};
constexpr ContribForm kQuantizedEmbedding{
    "input_ids segment_ids? words positions segments? gamma beta mask? words_scale positions_scale "
    "segments_scale? gamma_scale beta_scale words_zero_point positions_zero_point "
    "segments_zero_point? gamma_zero_point beta_zero_point",
    "output mask_index", "epsilon=1e-12"};

Value applyActivation(Node &node, Value x, ArrayRef<double> parameters) {
  if (!node.has("activation"))
    return x;
  Activation activation{node.text("activation").lower()};
  if (std::ssize(parameters) != countParameters(activation.name))
    refuse("its activation {0} does not take {1} parameters", quote(node.text("activation")),
           parameters.size());
  for (auto [own, given] : llvm::zip(std::array{&activation.alpha, &activation.beta}, parameters))
    *own = given;
  return activate(node, activation, x);
}

Results importConv(Node &node) {
  Value y = expandAs(node, "Conv", {node.input(0), node.input(1), node.optionalInput(2)});
  if (const Value addend = node.optionalInput(3))
    y = node.apply(Add, y, node.requireShape("Z", addend, shapeOf(y)));
  return applyActivation(node, y, node.reals("activation_params"));
}

Results importGemm(Node &node) {
  SmallVector<double> parameters;
  for (const char *name : {"activation_alpha", "activation_beta", "activation_gamma"})
    if (node.has(name))
      parameters.push_back(node.real(name));
  return applyActivation(node, findImporter("Gemm")->expand(node)[0], parameters);
}

/// With transBatch, an operand's rows are its first axis.
Results importMatMul(Node &node) {
  auto operand = [&](size_t position, const std::string &letter) {
    const Value x = node.input(position);
    Extents order = otherAxes(rankOf(x), {});
    if (order.size() > 2 && node.flag("transBatch" + letter))
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (order.size() > 1 && node.flag("trans" + letter))
      std::swap(order.back(), order[order.size() - 2]);
    return node.transpose(x, order);
  };
  const Value y = expandAs(node, "MatMul", {operand(0, "A"), operand(1, "B")});
  return node.real("alpha") == 1 ? y : node.apply(Mul, y, node.real("alpha"));
}

Results importMaxPool(Node &node) {
  return withChannelsFirst(node, node.input(0),
                           [&](Value x) { return expandAs(node, "MaxPool", {x}); });
}

Results importBiasAdd(Node &node) {
  const Value x = addBias(node, node.input(0), 1);
  return node.apply(Add, x, node.requireShape("skip", node.input(2), shapeOf(x)));
}

Results importEmbedding(Node &node) {
  const Shape &tokens = shapeOf(node.input(0));
  if (tokens.size() != 2 || rankOf(node.input(2)) != 2)
    refuse("its ids and its tables must have rank 2");
  const Expr width = shapeOf(node.input(2))[1];
  auto lookUp = [&](size_t table, Value ids) {
    const Value rows = node.input(table);
    if (rankOf(rows) != 2)
      refuse("its tables must have rank 2");
    return Tensor(node,
                  gatherChecked(node, node.requireShape("tables", rows, {shapeOf(rows)[0], width}),
                                node.requireBroadcast("ids", ids, tokens), 0,
                                /*allowsNegative=*/false));
  };
  const Value positions =
      node.optionalInput(8) ? node.input(8) : node.iota(Expr::coordinate(0), {tokens[1]});
  Tensor sum = lookUp(2, node.input(0)) + lookUp(3, positions);
  if (node.optionalInput(4))
    sum = sum + lookUp(4, node.input(1));
  const Value scaled = node.apply(Mul, standardize(node, sum, 2).values,
                                  node.requireShape("gamma", node.input(5), {width}));
  Value lengths = node.splat(ElementType::I32, {tokens[0]}, {});
  if (const Value mask = node.optionalInput(7))
    lengths = isEqual(Tensor(node, node.requireShape("mask", mask, tokens)), 1)
                  .cast(ElementType::I32)
                  .reduce(Add, 1);
  return {addBias(node, scaled, 6), lengths, sum};
}

Results importQuantizedEmbedding(Node &node) {
  SmallVector<Value> inputs(node.givenInputs().take_front(8));
  for (const size_t position : llvm::seq<size_t>(2, 7))
    if (inputs[position])
      inputs[position] =
          expandAs(node, "DequantizeLinear",
                   {inputs[position], node.input(position + 6), node.input(position + 11)});
  Node plain = node.withInputs(inputs);
  return importEmbedding(plain);
}

constexpr Importer kImporters[] = {
    {"com.microsoft.BiasAdd", importBiasAdd, "", schemaFor<kBiasAdd>},
    {"com.microsoft.EmbedLayerNormalization", importEmbedding, "", schemaFor<kEmbedding>},
    {"com.microsoft.FusedConv", importConv, "", schemaFor<kConv>},
    {"com.microsoft.FusedGemm", importGemm, "", schemaFor<kGemm>},
    {"com.microsoft.FusedMatMul", importMatMul, "", schemaFor<kMatMul>},
    {"com.microsoft.NhwcMaxPool", importMaxPool, "", schemaFor<kMaxPool>},
    {"com.microsoft.QEmbedLayerNormalization", importQuantizedEmbedding, "",
     schemaFor<kQuantizedEmbedding>},
    {"com.microsoft.TransposeMatMul", importMatMul, "", schemaFor<kMatMul>},
};

} // namespace

ArrayRef<Importer> contribFusedImporters() { return kImporters; }

} // namespace vkmlc
