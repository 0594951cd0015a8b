#include "dialects/NN/Access.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

#include <numbers>

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_USEWINOGRAD
#include "passes/Passes.h.inc"

namespace {

// A 3x3 convolution of a tile is a product of polynomials, which takes one multiplication for each
// point at which they are evaluated: 36 in place of 144 for a tile of 4x4, and 16 in place of 36
// for one of 2x2. The transforms cost a pass over the input, the weights and the result.

constexpr int64_t kTaps = 3, kBlock = 8;
/// With fewer channels or tiles, the transforms cost more than they save.
constexpr int64_t kMinChannels = 32, kMinTiles = 36;
/// Beyond this the transformed tensors, which are up to four times the size, may not fit a binding.
constexpr int64_t kMaxElements = int64_t{6} << 20;

using Matrix = SmallVector<float>;

/// The coefficients, from the lowest, of the product of x - point over all points but `skipped`.
SmallVector<double> polynomialWithRoots(ArrayRef<double> points, size_t skipped) {
  SmallVector<double> coefficients(points.size() + 1);
  coefficients[0] = 1;
  for (auto [number, point] : llvm::enumerate(points))
    for (size_t power = coefficients.size(); number != skipped && power-- > 0;)
      coefficients[power] = (power > 0 ? coefficients[power - 1] : 0) - point * coefficients[power];
  return coefficients;
}

/// Toom and Cook's matrices, for the points and infinity.
struct Transforms {
  explicit Transforms(ArrayRef<double> points) : side(std::ssize(points) + 1) {
    for (size_t row = 0; row <= points.size(); ++row) {
      for (const double coefficient : polynomialWithRoots(points, row))
        input.push_back(std::abs(coefficient) < 1e-12 ? 0 : float(coefficient));
      double scale = 1;
      for (size_t other = 0; row < points.size() && other < points.size(); ++other)
        scale *= other == row ? 1 : points[row] - points[other];
      for (int64_t tap = 0; tap < kTaps; ++tap)
        weights.push_back(row < points.size() ? float(std::pow(points[row], tap) / scale)
                                              : float(tap == kTaps - 1));
    }
    for (int64_t power = 0; power < tile(); ++power) {
      for (const double point : points)
        result.push_back(float(std::pow(point, power)));
      result.push_back(float(power == tile() - 1));
    }
  }

  int64_t tile() const { return side - kTaps + 1; }

  int64_t side;
  Matrix input, weights, result;
};

std::optional<Transforms> chooseTransforms(nn::ConvOp conv) {
  auto isOne = [](int64_t value) { return value == 1; };
  const nn::TensorType type = conv.getType();
  const Shape &filter = nn::shapeOf(conv.getFilter());
  if (type.getElementType() != ElementType::F32 || type.getRank() != 4 || !type.isStatic() ||
      !nn::typeOf(conv.getInput()).isStatic() ||
      !conv.getFilter().getDefiningOp<nn::ConstantOp>() || filter[2] != kTaps ||
      filter[3] != kTaps || conv.getGroups() != 1 || !llvm::all_of(conv.getStrides(), isOne) ||
      !llvm::all_of(conv.getDilations(), isOne) || conv->hasAttr(nn::kDirectAttr))
    return std::nullopt;
  const Extents size = type.getExtents();
  const int64_t depth = filter[1].constantPart(), pixelCount = size[0] * size[2] * size[3];
  if (std::min(size[1], depth) < kMinChannels || std::gcd(size[1], depth) % kBlock != 0 ||
      std::max(pixelCount * std::max(size[1], depth), size[1] * depth * 9) > kMaxElements)
    return std::nullopt;
  // These points lose about a third as much to rounding as 1 and 2 do.
  constexpr double kRoot = std::numbers::sqrt2;
  for (const Transforms &transforms :
       {Transforms({0, kRoot / 2, -kRoot / 2, kRoot, -kRoot}), Transforms({0, 1, -1})})
    if (const int64_t tile = transforms.tile();
        std::gcd(size[2], size[3]) % tile == 0 && pixelCount / (tile * tile) >= kMinTiles)
      return transforms;
  return std::nullopt;
}

void layOut(Value value, const Index &index, const Shape &extents) {
  value.getDefiningOp()->setAttr(
      nn::kLayoutAttr, nn::ExprsAttr::get(value.getContext(), {linearize(index, extents)}));
}

Value rewrite(nn::Builder &builder, Operation *op) {
  auto conv = dyn_cast<nn::ConvOp>(op);
  const std::optional<Transforms> transforms = conv ? chooseTransforms(conv) : std::nullopt;
  if (!transforms)
    return {};
  const int64_t side = transforms->side, tile = transforms->tile();
  const Shape &size = conv.getType().getShape();
  const Expr batch = size[0], width = size[1], depth = nn::shapeOf(conv.getInput())[1];
  const Expr down = floorDiv(size[2], tile), across = floorDiv(size[3], tile);
  const Index d = coordinates(6);

  const Value padded = builder.view(
      conv.getInput(), {batch, depth, size[2] + kTaps - 1, size[3] + kTaps - 1},
      {d[0], d[1], d[2] - conv.getPads()[0], d[3] - conv.getPads()[1]}, builder.scalar(conv, 0));
  const Value input = builder.transform(padded, {2, 3}, transforms->input, side, tile);
  layOut(input,
         {mod(d[2], side), mod(d[3], side), d[0], floorDiv(d[2], side), floorDiv(d[3], side), d[1]},
         {side, side, batch, down, across, depth});
  const Value weights =
      builder.transform(conv.getFilter(), {2, 3}, transforms->weights, side, kTaps);
  layOut(weights, {d[2], d[3], floorDiv(d[0], kBlock), d[1], mod(d[0], kBlock)},
         {side, side, floorDiv(width, kBlock), depth, kBlock});

  const Expr tileCount = batch * down * across;
  const Index place = delinearize(d[2], {batch, down, across});
  const Value tiles =
      builder.view(input, {side, side, tileCount, depth},
                   {place[0], d[3], place[1] * side + d[0], place[2] * side + d[1]});
  const Value products = builder.contract({"ijtc", "kcij", "ijtk"}, tiles, weights);
  const Value image = builder.view(
      products, {batch, width, down * side, across * side},
      {mod(d[2], side), mod(d[3], side),
       linearize({d[0], floorDiv(d[2], side), floorDiv(d[3], side)}, {batch, down, across}), d[1]});
  const Value result = builder.transform(image, {2, 3}, transforms->result, tile, side);
  for (const StringRef name : {nn::kLayoutAttr, nn::kFp16Attr})
    if (const Attribute attribute = op->getAttr(name))
      result.getDefiningOp()->setAttr(name, attribute);
  return result;
}

struct UseWinogradPass : impl::UseWinogradBase<UseWinogradPass> {
  void runOnOperation() override { rewriteInOrder(getOperation(), rewrite); }
};

} // namespace
} // namespace vkmlc
