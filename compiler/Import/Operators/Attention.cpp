// Attention and its rotary positions, spelt out as the exporters that lack these operators do.

#include "compiler/Import/Onnx/Tensor.h"
#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/Heads.h"

#include <cmath>

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using nn::rankOf;
using nn::shapeOf;

Value readHeads(Node &node, size_t position, StringRef countAttribute) {
  const Value x = node.input(position);
  if (rankOf(x) != rankOf(node.input(0)) || (rankOf(x) != 3 && rankOf(x) != 4))
    refuse("its queries, keys and values must all have rank 3, or all rank 4");
  return rankOf(x) == 4 ? x : headsFirst(node, x, node.integer(countAttribute));
}

/// From opset 24, a mask that is too short hides the keys that it does not reach.
Value applyMask(Node &node, Value scores, Value mask) {
  const bool isBool = nn::elementTypeOf(mask) == ElementType::Bool;
  if (!isBool)
    mask = node.cast(mask, nn::elementTypeOf(scores));
  if (Shape shape = shapeOf(mask); node.opset() >= 24 && !shape.empty()) {
    const Expr &keyCount = shapeOf(scores).back();
    node.requireNonNegative(keyCount - shape.back(), "its mask of length " + shape.back().plain() +
                                                         " must not be longer than its " +
                                                         keyCount.plain() + " keys");
    shape.back() = keyCount;
    mask = node.view(mask, shape, coordinates(std::ssize(shape)),
                     node.scalar(mask, isBool ? 0 : -HUGE_VAL));
  }
  mask = node.requireBroadcast("mask", mask, shapeOf(scores));
  return isBool ? keepWhere(node, mask, scores) : node.apply(Add, scores, mask);
}

Value hideFuture(Node &node, Value scores, const Expr &pastLength) {
  const Shape &shape = shapeOf(scores);
  const Expr first = Expr::coordinate(0);
  const Value query = node.iota(first + pastLength, {shape[kPosition], 1}, ElementType::I32);
  const Value key = node.iota(first, {shape.back()}, ElementType::I32);
  return keepWhere(node, node.apply(LessEqual, key, query), scores);
}

Value applyAllMasks(Node &node, Value scores, const Expr &pastLength) {
  const Shape &shape = shapeOf(scores);
  const Expr first = Expr::coordinate(0);
  if (const Value mask = node.optionalInput(3))
    scores = applyMask(node, scores, mask);
  if (node.flag("is_causal"))
    scores = hideFuture(node, scores, pastLength);
  if (Value lengths = node.optionalInput(6)) {
    lengths = Tensor(node, node.requireShape("nonpad_kv_seqlen", lengths, {shape[kBatch]}))
                  .requireWithin(0, shape.back(), "a length in nonpad_kv_seqlen");
    lengths = alignAt(node, lengths, 0, 4);
    scores = keepWhere(node, node.apply(Less, node.iota(first, {shape.back()}), lengths), scores);
  }
  return scores;
}

Results importAttention(Node &node) {
  const Value queries = readHeads(node, 0, "q_num_heads");
  Value keys = readHeads(node, 1, "kv_num_heads"), values = readHeads(node, 2, "kv_num_heads");
  if (!node.optionalInput(4) != !node.optionalInput(5))
    refuse("it needs both past keys and past values, or neither");
  Expr pastLength = 0;
  if (const Value pastKeys = node.optionalInput(4)) {
    keys = node.concat({pastKeys, keys}, kPosition);
    values = node.concat({node.input(5), values}, kPosition);
    pastLength = shapeOf(pastKeys)[kPosition];
  }

  // The steps that qk_matmul_output_mode numbers.
  std::array<Value, 4> steps;
  steps[0] = scoreKeys(node, queries, keys,
                       node.has("scale") ? std::optional(node.real("scale")) : std::nullopt);
  steps[1] = capScores(node, steps[0], node.real("softcap"));
  steps[2] = applyAllMasks(node, steps[1], pastLength);
  // ONNX does not say what a query with no key to see gets. PyTorch, which exports these, gives 0.
  steps[3] = node.softmax(steps[2], {3}, node.optionalInput(3) || node.optionalInput(6));
  const int64_t shownStep = node.integer("qk_matmul_output_mode");
  if (shownStep < 0 || shownStep >= std::ssize(steps))
    refuse("its qk_matmul_output_mode must be from 0 to 3");

  const Value y = mixValues(node, steps[3], values);
  return {rankOf(node.input(0)) == 3 ? mergeHeads(node, y) : y, keys, values, steps[shownStep]};
}

Results importRotaryEmbedding(Node &node) {
  const Value input = node.input(0);
  if (rankOf(input) != 3 && rankOf(input) != 4)
    refuse("its input must have rank 3 or 4");
  const bool isFlat = rankOf(input) == 3;
  const Value x = isFlat ? splitHeads(node, input, node.integer("num_heads")) : input;
  const Rotation rotation{node.input(1), node.input(2), node.optionalInput(3),
                          node.integer("rotary_embedding_dim"), node.flag("interleaved")};
  return node.reshape(rotate(node, x, isFlat ? 2 : 1, rotation), shapeOf(input));
}

constexpr Importer kImporters[] = {
    {"Attention", importAttention,
     "The softmax is in the type of the queries, whatever softmax_precision says"},
    {"RotaryEmbedding", importRotaryEmbedding, "A fixed head size"}};

} // namespace

ArrayRef<Importer> attentionImporters() { return kImporters; }

} // namespace vkmlc
