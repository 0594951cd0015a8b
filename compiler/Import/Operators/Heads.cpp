#include "compiler/Import/Operators/Heads.h"

#include "compiler/Import/Operators/Gathers.h"

#include <cmath>

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using nn::rankOf;
using nn::shapeOf;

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

/// The cosine or sine for each batch, position and pair of channels.
Value readAngles(Node &node, Value table, Value ids, const Shape &shape) {
  if (rankOf(table) != (ids ? 2 : 3) || shapeOf(table).back() != shape.back() ||
      (ids && rankOf(ids) != 2))
    refuse("its cache of shape {0} does not fit {1} pairs of channels {2} position_ids of rank 2",
           toString(shapeOf(table)), shape.back().plain(), ids ? "and" : "without");
  if (ids)
    table = gatherChecked(node, table, ids, 0, /*allowsNegative=*/false);
  return node.requireBroadcast("cache", table, shape);
}

} // namespace

Value splitHeads(Node &node, Value x, int64_t heads) {
  const Shape &shape = shapeOf(x);
  if (shape.size() != 3 || heads < 1 || heads > kMaxExtent || !mayBeEqual(mod(shape[2], heads), 0))
    refuse("the channels of shape {0} do not make {1} heads", toString(shape), heads);
  return node.reshape(x, {shape[0], shape[1], heads, floorDiv(shape[2], heads)});
}

Value headsFirst(Node &node, Value x, int64_t heads) {
  return node.transpose(splitHeads(node, x, heads), {0, 2, 1, 3});
}

Value mergeHeads(Node &node, Value x) {
  const Shape &shape = shapeOf(x);
  return node.reshape(node.transpose(x, {0, 2, 1, 3}),
                      {shape[kBatch], shape[kPosition], shape[kHead] * shape[kChannel]});
}

Value scoreKeys(Node &node, Value queries, Value keys, std::optional<double> scale) {
  const Shape &shape = shapeOf(queries);
  const Value products =
      node.contract({"bhqc", "bhkc", "bhqk"}, queries, repeatHeads(node, keys, shape[kHead]));
  if (scale)
    return node.apply(Mul, products, *scale);
  return node.apply(
      Mul, products,
      node.apply(InverseSqrt, node.sizeAsScalar(shape[kChannel], nn::elementTypeOf(queries))));
}

Value mixValues(Node &node, Value weights, Value values) {
  const Value shared =
      node.cast(repeatHeads(node, values, shapeOf(weights)[kHead]), nn::elementTypeOf(weights));
  return node.contract({"bhqk", "bhkc", "bhqc"}, weights, shared);
}

Value capScores(Node &node, Value scores, double cap) {
  return cap > 0 ? node.apply(Mul, node.apply(Tanh, node.apply(Div, scores, cap)), cap) : scores;
}

Value keepWhere(Node &node, Value isKept, Value scores) {
  return node.elementwise(Select, {isKept, scores, node.scalar(scores, -HUGE_VAL)});
}

/// The two halves of a pair get an axis of their own, along which a reversed view finds the
/// partner.
Value rotate(Node &node, Value x, int64_t headAxis, const Rotation &rotation) {
  Shape shape = shapeOf(x);
  const int64_t channels = Node::fixedSize(shape[kChannel]);
  const int64_t turned = rotation.channels != 0 ? rotation.channels : channels;
  if (turned < 0 || turned > channels || turned % 2 != 0)
    refuse("it cannot rotate {0} of {1} channels in pairs", turned, channels);

  const int64_t halfAxis = rotation.isInterleaved ? 4 : 3;
  Shape paired = shape;
  paired[kChannel] = turned / 2;
  const Shape angleShape = {shape[kBatch], shape[3 - headAxis], paired[kChannel]};
  paired.insert(paired.begin() + halfAxis, 2);
  auto angles = [&](Value all) {
    const Value table = readAngles(node, all, rotation.positions, angleShape);
    Shape spread = shapeOf(table);
    spread.insert(spread.begin() + headAxis, 1);
    spread.insert(spread.begin() + halfAxis, 1);
    return node.reshape(table, spread);
  };
  const Value own = node.reshape(node.slice(x, kChannel, 0, turned), paired);
  const Value signs = node.cast(node.sizes({-1, 1}, {2}), nn::elementTypeOf(x));
  const Value sine = node.apply(Mul, angles(rotation.sines), alignAt(node, signs, halfAxis, 5));
  const Value fromOwn = node.apply(Mul, own, angles(rotation.cosines));
  const Value fromPartner = node.apply(Mul, node.slice(own, halfAxis, 1, 2, -1), sine);
  shape[kChannel] = turned;
  Value y = node.reshape(node.apply(Add, fromOwn, fromPartner), shape);
  if (turned < channels)
    y = node.concat({y, node.slice(x, kChannel, turned, channels - turned)}, kChannel);
  return y;
}

} // namespace vkmlc
