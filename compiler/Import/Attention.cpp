// Attention and its rotary positions, spelt out as the exporters that lack these operators do.

#include "compiler/Import/Node.h"

#include <cmath>

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using nn::rankOf;
using nn::shapeOf;

/// The axes of queries, keys and values. In scores, the last is the position of the key.
constexpr int64_t kBatch = 0, kHead = 1, kPosition = 2, kChannel = 3;

/// From [batch, position, all channels] to [batch, position, head, channel].
Value splitHeads(Node &node, Value x, StringRef countAttribute) {
  const int64_t heads = node.integer(countAttribute);
  const Shape &shape = shapeOf(x);
  if (heads < 1 || heads > kMaxExtent || !mayBeEqual(mod(shape[2], heads), 0))
    refuse("the channels of shape {0} do not make {1} heads", toString(shape), heads);
  return node.reshape(x, {shape[0], shape[1], heads, floorDiv(shape[2], heads)});
}

Value headsFirst(Node &node, size_t position, StringRef countAttribute) {
  const Value x = node.input(position);
  if (rankOf(x) != rankOf(node.input(0)) || (rankOf(x) != 3 && rankOf(x) != 4))
    refuse("its queries, keys and values must all have rank 3, or all rank 4");
  return rankOf(x) == 4 ? x : node.transpose(splitHeads(node, x, countAttribute), {0, 2, 1, 3});
}

/// Each head of keys or values serves a run of query heads.
Value repeatHeads(Node &node, Value x, const Expr &queryHeads) {
  Shape shape = shapeOf(x);
  if (shape[kHead] == queryHeads)
    return x;
  const Expr group = floorDiv(queryHeads, maximum(shape[kHead], 1));
  if (!mayBeEqual(group * shape[kHead], queryHeads))
    refuse("its {0} query heads do not share {1} heads evenly", queryHeads.plain(),
           shape[kHead].plain());
  node.requireEqual(group * shape[kHead], queryHeads);
  Index map = coordinates(4);
  shape[kHead] = queryHeads;
  map[kHead] = floorDiv(map[kHead], maximum(group, 1));
  return node.view(x, shape, map);
}

Value keepWhere(Node &node, Value isKept, Value scores) {
  return node.elementwise(Select, {isKept, scores, node.scalar(scores, -HUGE_VAL)});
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

Value applyAllMasks(Node &node, Value scores, const Expr &pastLength) {
  const Shape &shape = shapeOf(scores);
  const Expr first = Expr::coordinate(0);
  if (const Value mask = node.optionalInput(3))
    scores = applyMask(node, scores, mask);
  if (node.flag("is_causal")) {
    const Value query = node.iota(first + pastLength, {shape[kPosition], 1}, ElementType::I32);
    const Value key = node.iota(first, {shape.back()}, ElementType::I32);
    scores = keepWhere(node, node.apply(LessEqual, key, query), scores);
  }
  if (Value lengths = node.optionalInput(6)) {
    lengths = alignAt(node, node.requireShape("nonpad_kv_seqlen", lengths, {shape[kBatch]}), 0, 4);
    scores = keepWhere(node, node.apply(Less, node.iota(first, {shape.back()}), lengths), scores);
  }
  return scores;
}

Results importAttention(Node &node) {
  const Value queries = headsFirst(node, 0, "q_num_heads");
  Value keys = headsFirst(node, 1, "kv_num_heads"), values = headsFirst(node, 2, "kv_num_heads");
  const Shape &shape = shapeOf(queries);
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
  const Value products =
      node.contract({"bhqc", "bhkc", "bhqk"}, queries, repeatHeads(node, keys, shape[kHead]));
  const Value scale =
      node.has("scale")
          ? node.scalar(queries, node.real("scale"))
          : node.apply(InverseSqrt, node.sizeAsScalar(shape[kChannel], nn::elementTypeOf(queries)));
  steps[0] = steps[1] = node.apply(Mul, products, scale);
  if (const double cap = node.real("softcap"); cap > 0)
    steps[1] = node.apply(Mul, node.apply(Tanh, node.apply(Div, steps[0], cap)), cap);
  steps[2] = applyAllMasks(node, steps[1], pastLength);
  // ONNX does not say what a query with no key to see gets. PyTorch, which exports these, gives 0.
  steps[3] = node.softmax(steps[2], {3}, node.optionalInput(3) || node.optionalInput(6));
  const int64_t shownStep = node.integer("qk_matmul_output_mode");
  if (shownStep < 0 || shownStep >= std::ssize(steps))
    refuse("its qk_matmul_output_mode must be from 0 to 3");

  const Value shared =
      node.cast(repeatHeads(node, values, shape[kHead]), nn::elementTypeOf(queries));
  Value y = node.contract({"bhqk", "bhkc", "bhqc"}, steps[3], shared);
  if (const Shape &own = shapeOf(y); rankOf(node.input(0)) == 3)
    y = node.reshape(node.transpose(y, {0, 2, 1, 3}),
                     {own[kBatch], own[kPosition], own[kHead] * own[kChannel]});
  return {y, keys, values, steps[shownStep]};
}

/// The cosine or sine for each batch, position and pair of channels.
Value readAngles(Node &node, size_t position, const Shape &shape) {
  Value table = node.input(position);
  const Value ids = node.optionalInput(3);
  if (rankOf(table) != (ids ? 2 : 3) || shapeOf(table).back() != shape.back() ||
      (ids && rankOf(ids) != 2))
    refuse("its cache of shape {0} does not fit {1} pairs of channels {2} position_ids of rank 2",
           toString(shapeOf(table)), shape.back().plain(), ids ? "and" : "without");
  return node.requireBroadcast("cache", ids ? node.gather(table, ids, 0) : table, shape);
}

/// The two halves of a pair get an axis of their own, along which a reversed view finds the
/// partner.
Results importRotaryEmbedding(Node &node) {
  const Value input = node.input(0);
  if (rankOf(input) != 3 && rankOf(input) != 4)
    refuse("its input must have rank 3 or 4");
  const int64_t headAxis = rankOf(input) == 3 ? 2 : 1;
  const Value x = rankOf(input) == 3 ? splitHeads(node, input, "num_heads") : input;
  Shape shape = shapeOf(x);
  const int64_t channels = Node::fixedSize(shape[kChannel]);
  const int64_t given = node.integer("rotary_embedding_dim"), turned = given ? given : channels;
  if (turned < 0 || turned > channels || turned % 2 != 0)
    refuse("it cannot rotate {0} of {1} channels in pairs", turned, channels);

  const int64_t halfAxis = node.flag("interleaved") ? 4 : 3;
  Shape paired = shape;
  paired[kChannel] = turned / 2;
  const Shape angleShape = {shape[kBatch], shape[3 - headAxis], paired[kChannel]};
  paired.insert(paired.begin() + halfAxis, 2);
  auto angles = [&](size_t position) {
    const Value table = readAngles(node, position, angleShape);
    Shape spread = shapeOf(table);
    spread.insert(spread.begin() + headAxis, 1);
    spread.insert(spread.begin() + halfAxis, 1);
    return node.reshape(table, spread);
  };
  const Value own = node.reshape(node.slice(x, kChannel, 0, turned), paired);
  const Value signs = node.cast(node.sizes({-1, 1}, {2}), nn::elementTypeOf(x));
  const Value sine = node.apply(Mul, angles(2), alignAt(node, signs, halfAxis, 5));
  const Value fromOwn = node.apply(Mul, own, angles(1));
  const Value fromPartner = node.apply(Mul, node.slice(own, halfAxis, 1, 2, -1), sine);
  shape[kChannel] = turned;
  Value y = node.reshape(node.apply(Add, fromOwn, fromPartner), shape);
  if (turned < channels)
    y = node.concat({y, node.slice(x, kChannel, turned, channels - turned)}, kChannel);
  return node.reshape(y, shapeOf(input));
}

constexpr Importer kImporters[] = {{"Attention", importAttention},
                                   {"RotaryEmbedding", importRotaryEmbedding}};

} // namespace

ArrayRef<Importer> attentionImporters() { return kImporters; }

} // namespace vkmlc
