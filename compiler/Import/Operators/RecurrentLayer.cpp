#include "compiler/Import/Operators/RecurrentLayer.h"

#include "compiler/Import/Onnx/Tensor.h"
#include "dialects/NN/Cells.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using nn::shapeOf;
using Kind = RecurrentLayer::Kind;

/// One workgroup reads all of a direction's weights in each step, and one for each of the batch.
/// Beyond these, dispatches that spread a step over the device are quicker.
constexpr int64_t kMaxWeights = 1 << 18, kMaxWeightsOfBatch = 1 << 23;

/// Null if the layer's steps are not those of any cell.
const Cell *findCellOf(Node &node, const RecurrentLayer &layer, ArrayRef<Activation> activations) {
  std::string names;
  for (const Activation &activation : activations)
    names += activation.name + " ";
  if (node.has("clip") || layer.peepholes)
    return nullptr;
  if (layer.kind == Kind::Plain)
    return llvm::is_contained({"tanh ", "relu "}, names) ? findCell(activations[0].name) : nullptr;
  if (layer.kind == Kind::Gru && names == "sigmoid tanh ")
    return findCell(node.flag("linear_before_reset") ? "linear_gru" : "gru");
  const bool isLstm =
      layer.kind == Kind::Lstm && names == "sigmoid tanh tanh " && !node.flag("input_forget");
  return isLstm ? findCell("lstm") : nullptr;
}

/// Of [step, direction, batch, ...], the rows at `steps`, which is [any, direction, batch].
Tensor takeSteps(const Tensor &x, const Tensor &steps) {
  const Shape &shape = x.shape();
  const Tensor lines = Tensor::iota(x.node(), Expr::coordinate(0) * shape[2] + Expr::coordinate(1),
                                    {shape[1], shape[2]});
  return x.reshape({shape[0] * shape[1] * shape[2], shape[3]})
      .gather(steps * steps.size(shape[1] * shape[2]) + lines);
}

} // namespace

RecurrentLayer::RecurrentLayer(Node &node, Kind kind) : kind(kind) {
  const int64_t gateCount = kind == Kind::Lstm ? 4 : kind == Kind::Gru ? 3 : 1;
  const StringRef direction = node.choice("direction", {"forward", "reverse", "bidirectional"});
  directionCount = direction == "bidirectional" ? 2 : 1;
  endsBackward = direction != "forward";
  if (nn::rankOf(node.input(0)) != 3 || nn::rankOf(node.input(2)) != 3)
    refuse("its X and R must have rank 3");
  x = swapLayout(node, node.input(0));
  steps = shapeOf(x)[0];
  batch = shapeOf(x)[1];
  width = node.has("hidden_size") ? node.integer("hidden_size")
                                  : Node::fixedSize(shapeOf(node.input(2))[2]);
  if (steps == 0 || width < 1 || width > kMaxExtent / 8)
    refuse("it needs at least one step, and a hidden_size from 1 to {0}", kMaxExtent / 8);
  if (node.has("clip") && !(node.real("clip") > 0))
    refuse("its clip must be positive");

  auto optional = [&](const char *name, size_t position, const Shape &shape) {
    const Value given = node.optionalInput(position);
    return given ? node.requireShape(name, given, shape) : Value();
  };
  const int64_t rows = gateCount * width;
  w = node.requireShape("W", node.input(1), {directionCount, rows, shapeOf(x)[2]});
  r = node.requireShape("R", node.input(2), {directionCount, rows, width});
  bias = optional("B", 3, {directionCount, 2 * rows});
  lengths = optional("sequence_lens", 4, {batch});
  if (lengths)
    lengths = Tensor(node, lengths).requireWithin(0, shapeOf(x)[0], "a length in sequence_lens");
  peepholes = optional("P", 7, {directionCount, 3 * width});
  Shape state = {directionCount, batch, width};
  if (node.flag("layout"))
    std::swap(state[0], state[1]);
  for (const size_t position : llvm::seq<size_t>(5, kind == Kind::Lstm ? 7 : 6)) {
    const Value given = optional(position == 5 ? "initial_h" : "initial_c", position, state);
    initial.push_back(
        swapLayout(node, given ? given : node.splat(nn::elementTypeOf(x), state, {})));
  }
}

Value RecurrentLayer::swapLayout(Node &node, Value value) {
  return node.flag("layout") ? node.transpose(value, {1, 0, 2}) : value;
}

Results recurInOneDispatch(Node &node, const RecurrentLayer &layer,
                           ArrayRef<Activation> activations) {
  const Cell *cell = findCellOf(node, layer, activations);
  const int64_t sumCount = shapeOf(layer.r)[1].constantPart(), directions = layer.directionCount;
  if (!cell || nn::elementTypeOf(layer.x) != ElementType::F32 || layer.steps == 1 ||
      sumCount > kMaxWeights / layer.width ||
      layer.batch.range().low > kMaxWeightsOfBatch / (sumCount * layer.width))
    return {};

  Tensor terms = Tensor(node, layer.x).contract({"tbk", "dgk", "tdbg"}, layer.w);
  Value weights = layer.r;
  if (layer.bias) {
    const Tensor both(node, layer.bias), second = both.slice(1, sumCount, sumCount);
    const bool isApart = cell->kind == Cell::Kind::LinearGru;
    const Tensor first = both.slice(1, 0, sumCount);
    terms = terms + (isApart ? first : first + second).unsqueeze(1);
    if (isApart)
      weights = node.concat({weights, second.unsqueeze(2)}, 2);
  }
  // A backward direction starts at the end of its own sequence. Reversing twice gives the order
  // back.
  const Index at = coordinates(4);
  const Expr isBackward = directions == 2 ? at[1] : Expr(layer.endsBackward);
  const Tensor steps = Tensor::iota(node, at[0], {layer.steps, 1, 1});
  const Tensor lengths =
      layer.lengths ? Tensor(node, layer.lengths).cast(ElementType::I32) : steps.size(layer.steps);
  auto reverse = [&](const Tensor &x) -> Tensor {
    if (!layer.endsBackward)
      return x;
    if (!layer.lengths)
      return {node,
              node.view(x, x.shape(),
                        {isBackward * (layer.steps - 1 - at[0] * 2) + at[0], at[1], at[2], at[3]})};
    const Tensor direction = Tensor::iota(node, isBackward, {1, directions, 1});
    return takeSteps(x, where(0 < direction, binary(Max, lengths - 1 - steps, 0), steps));
  };
  const SmallVector<Value> initial = llvm::map_to_vector(
      layer.initial, [&](Value state) -> Value { return Tensor(node, state).unsqueeze(0); });
  const Value states = node.recur(cell->name, reverse(terms), weights, node.concat(initial, 0));

  // ONNX does not say what an empty sequence gives. ONNX Runtime gives zeros.
  const Shape shape = {layer.steps, directions, layer.batch, layer.width};
  Results results;
  for (const int64_t state : llvm::seq(cell->stateCount)) {
    const Tensor all(node, node.view(states, shape, {at[0], state, at[1], at[2], at[3]}));
    if (state == 0)
      results.push_back(layer.lengths ? where((steps < lengths).unsqueeze(3), reverse(all), 0)
                                      : reverse(all));
    if (layer.lengths)
      results.push_back(
          where((0 < lengths).unsqueeze(1), takeSteps(all, binary(Max, lengths - 1, 0)), 0));
    else
      results.push_back(node.view(all, Shape(llvm::drop_begin(shape)),
                                  {layer.steps - 1, at[0], at[1], at[2]}, all.scalar(0)));
  }
  return results;
}

} // namespace vkmlc
