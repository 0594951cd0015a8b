#include "dialects/Expr/Bounds.h"
#include "dialects/NN/Access.h"
#include "dialects/NN/Decoding.h"
#include "passes/Fusion/WidenedWeights.h"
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
/// The transformed tensors are up to four times the size. Up to this they fit a binding, and a
/// layer that is known to be larger is better off with its memory.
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

/// A way to compute a convolution, and what it holds in fp16. The products are always fp32, since
/// they can be far larger than the results that they cancel to.
struct Form {
  Transforms transforms;
  bool roundsOperands = false, hasFp16Tiles = false, hasFp16Weights = false;
};

bool mayRoundOperands(nn::ConvOp conv) { return conv->hasAttr(nn::kOperandTypeAttr); }

/// Whether a value beyond fp16's range has failed the run before any reader sees it.
bool liesInFp16(Value value) {
  auto keepsType = [](auto &self, Value part) -> bool {
    return llvm::all_of(part.getUsers(), [&](Operation *user) {
      if (isa<nn::ConcatOp>(user))
        return liesInFp16(user->getResult(0));
      return !isa<func::ReturnOp>(user) &&
             (!nn::isRearrangement(user) || self(self, user->getResult(0)));
    });
  };
  Operation *op = value.getDefiningOp();
  return op && op->hasAttr(nn::kFp16Attr) && !nn::isDecodedInLoads(op) &&
         keepsType(keepsType, value);
}

/// The constant that the filter is, is widened from, or in fp16 is cast from. Null if there is
/// none.
nn::ConstantOp findFilter(nn::ConvOp conv) {
  Value filter = conv.getFilter();
  if (const Value decoded = findWidenedWeights(filter))
    return nn::findStoredWeights(decoded);
  if (auto cast = filter.getDefiningOp<nn::ElementwiseOp>();
      cast && cast.getFunction() == Function::Cast && mayRoundOperands(conv) &&
      nn::elementTypeOf(cast.getInputs()[0]) == ElementType::F16)
    filter = cast.getInputs()[0];
  return filter.getDefiningOp<nn::ConstantOp>();
}

bool isCandidate(nn::ConvOp conv) {
  auto isOne = [](int64_t value) { return value == 1; };
  const nn::TensorType type = conv.getType();
  const Shape &filter = nn::shapeOf(conv.getFilter()), &size = type.getShape();
  if (type.getElementType() != ElementType::F32 || type.getRank() != 4 || !findFilter(conv) ||
      filter[2] != kTaps || filter[3] != kTaps || conv.getGroups() != 1 ||
      !llvm::all_of(conv.getStrides(), isOne) || !llvm::all_of(conv.getDilations(), isOne) ||
      conv->hasAttr(nn::kDirectAttr))
    return false;
  const int64_t width = filter[0].constantPart(), depth = filter[1].constantPart();
  // A bound that no kernel could index is not the user's, and says nothing of the real sizes.
  const Range count = (size[0] * size[2] * size[3] * std::max(width, depth)).range();
  const int64_t largest = count.high <= kMaxExtent ? count.high : count.low;
  // What follows a count must fit one binding, which was proved for the tensors as they are.
  return std::min(width, depth) >= kMinChannels && std::gcd(width, depth) % kBlock == 0 &&
         std::max(largest, width * depth * 9) <= kMaxElements &&
         !dependsOnAny(product(size) + product(nn::shapeOf(conv.getInput())), nn::countsOf(conv));
}

/// Larger tiles first. Rounded to fp16, they would lose ten times as much as the direct form.
SmallVector<Form> listForms(nn::ConvOp conv, bool roundsOperands) {
  Transforms small({0, 1, -1});
  if (!roundsOperands) {
    // These points lose about a third as much to rounding as 1 and 2 do.
    constexpr double kRoot = std::numbers::sqrt2;
    return {{Transforms({0, kRoot / 2, -kRoot / 2, kRoot, -kRoot})}, {small}};
  }
  // Each row adds two inputs. Halved, a tile is never larger than the largest of them.
  for (float &coefficient : small.input)
    coefficient /= 2;
  for (float &coefficient : small.result)
    coefficient *= 2;
  return {{small, /*roundsOperands=*/true, liesInFp16(nn::traceViews(conv.getInput()).source),
           findFilter(conv)->hasAttr(nn::kFp16Attr)}};
}

/// The form that saves the most, if any saves more arithmetic than its traffic costs.
std::optional<Form> chooseForm(nn::ConvOp conv, const UseWinogradOptions &costs) {
  const Shape &shape = conv.getType().getShape();
  SampleSizes usual;
  usual.set(shape[0], 1);
  const Extents size = usual(shape);
  const auto width = double(size[1]), depth = double(usual(nn::shapeOf(conv.getFilter())[1]));
  const bool roundsOperands = mayRoundOperands(conv) && costs.fp16Speedup > 1;
  std::optional<Form> best;
  double bestGain = 0;
  for (const Form &form : listForms(conv, roundsOperands)) {
    const int64_t tile = form.transforms.tile(),
                  points = form.transforms.side * form.transforms.side;
    const int64_t tileCount =
        size[0] * llvm::divideCeilSigned(size[2], tile) * llvm::divideCeilSigned(size[3], tile);
    auto isRagged = [&](const Expr &length) {
      return length.isConstant() && mod(length, tile) != 0;
    };
    if (tileCount < kMinTiles || isRagged(shape[2]) || isRagged(shape[3]))
      continue;
    const auto pixelCount = double(size[0] * size[2] * size[3]),
               termCount = double(points * tileCount);
    const double saved = (kTaps * kTaps * pixelCount - termCount) * width * depth /
                         (roundsOperands ? costs.fp16Speedup : 1);
    // The weights are read, and the rest is written and read.
    const double bytes =
        double(points - kTaps * kTaps) * width * depth * (form.hasFp16Weights ? 2 : 4) +
        2 * termCount * (depth * (form.hasFp16Tiles ? 2 : 4) + width * 4) +
        (isStatic({shape[2], shape[3]}) ? 0 : 2 * pixelCount * width * 4);
    if (const double gain = saved - bytes * costs.byteCost; gain > bestGain) {
      best = form;
      bestGain = gain;
    }
  }
  return best;
}

void layOut(Value value, const Index &index, const Shape &extents) {
  value.getDefiningOp()->setAttr(
      nn::kLayoutAttr, nn::ExprsAttr::get(value.getContext(), {linearize(index, extents)}));
}

template <typename... Lists>
Shape join(const Lists &...lists) {
  Shape all;
  (llvm::append_range(all, lists), ...);
  return all;
}

/// The tiles lie on a grid of images, rows and columns, and are the rows of the matmuls. There the
/// grid's axes after the last symbolic one are one axis.
class Rewriter {
public:
  Rewriter(nn::Builder &builder, nn::ConvOp conv, const Form &form)
      : builder(builder), conv(conv), form(form), side(form.transforms.side),
        tile(form.transforms.tile()), size(conv.getType().getShape()), width(size[1]),
        depth(nn::shapeOf(conv.getFilter())[1]), down(ceilDiv(size[2], tile)),
        across(ceilDiv(size[3], tile)), outer{size[0], down, across} {
    while (!outer.empty() && outer.back().isConstant())
      inner.insert(inner.begin(), outer.pop_back_val());
  }

  Value rewrite() {
    const Value input = transformInput(), weights = transformWeights();
    const Value result = transformProducts(multiply(input, weights));
    for (const StringRef name : {nn::kLayoutAttr, nn::kFp16Attr})
      copyAttribute(name, result);
    return result;
  }

private:
  void copyAttribute(StringRef name, Value to) const {
    if (const Attribute attribute = conv->getAttr(name))
      to.getDefiningOp()->setAttr(name, attribute);
  }

  static void storeAsFp16If(bool is, Value value) {
    if (is)
      value.getDefiningOp()->setAttr(nn::kFp16Attr, UnitAttr::get(value.getContext()));
  }

  /// A place on the grid as the matmul's rows have it: one coordinate for all the inner axes.
  Index toRow(ArrayRef<Expr> place) const {
    Index row(place.take_front(outer.size()));
    if (!inner.empty())
      row.push_back(linearize(place.take_back(inner.size()), inner));
    return row;
  }

  Shape rowShape() const { return inner.empty() ? outer : join(outer, Shape{product(inner)}); }

  /// At symbolic sizes a tile lies in one place, so that a dispatch of any size can be cut into
  /// pieces that fit a binding. Otherwise each matmul's matrix does.
  void layOutPoints(Value value, const Index &point, const Index &row, const Expr &channel,
                    const Expr &channelCount) const {
    const Shape points(2, side);
    if (outer.empty())
      layOut(value, join(point, row, Index{channel}),
             join(points, rowShape(), Shape{channelCount}));
    else
      layOut(value, join(row, point, Index{channel}),
             join(rowShape(), points, Shape{channelCount}));
  }

  Value transformInput() {
    const Value padded = builder.view(
        conv.getInput(), {size[0], depth, down * tile + kTaps - 1, across * tile + kTaps - 1},
        {d[0], d[1], d[2] - conv.getPads()[0], d[3] - conv.getPads()[1]}, builder.scalar(conv, 0));
    const Value input = builder.transform(padded, {2, 3}, form.transforms.input, side, tile);
    layOutPoints(input, {mod(d[2], side), mod(d[3], side)},
                 toRow({d[0], floorDiv(d[2], side), floorDiv(d[3], side)}), d[1], depth);
    storeAsFp16If(form.hasFp16Tiles, input);
    return input;
  }

  Value transformWeights() {
    const Value decoded = findWidenedWeights(conv.getFilter());
    const Value weights = builder.transform(decoded ? decoded : conv.getFilter(), {2, 3},
                                            form.transforms.weights, side, kTaps);
    layOut(weights, {d[2], d[3], floorDiv(d[0], kBlock), d[1], mod(d[0], kBlock)},
           {side, side, floorDiv(width, kBlock), depth, kBlock});
    storeAsFp16If(form.hasFp16Weights, weights);
    return weights;
  }

  /// One matmul for each point.
  Value multiply(Value input, Value weights) {
    const Shape rows = rowShape();
    const Index row = coordinates(std::ssize(rows), 2);
    const Expr channel = d[2 + rows.size()];
    const Index place =
        inner.empty() ? row : join(llvm::drop_end(row), delinearize(row.back(), inner));
    const Value tiles =
        builder.view(input, join(Shape{side, side}, rows, Shape{depth}),
                     {place[0], channel, place[1] * side + d[0], place[2] * side + d[1]});
    const std::string labels = "ij" + StringRef("nyt").take_back(rows.size()).str();
    const Value products = builder.contract({labels + "c", "kcij", labels + "k"}, tiles, weights);
    layOutPoints(products, {d[0], d[1]}, row, channel, width);
    if (form.roundsOperands)
      copyAttribute(nn::kOperandTypeAttr, products);
    return products;
  }

  Value transformProducts(Value products) {
    auto transform = [&](const Shape &shape, const Index &point, const Index &place) {
      const Value image = builder.view(products, shape, join(point, toRow(place), Index{d[1]}));
      return builder.transform(image, {2, 3}, form.transforms.result, tile, side);
    };
    if (isStatic({size[2], size[3]}))
      return transform({size[0], width, down * side, across * side},
                       {mod(d[2], side), mod(d[3], side)},
                       {d[0], floorDiv(d[2], side), floorDiv(d[3], side)});
    // A transform stores whole tiles, so a map takes the picture from them, and has the epilogue.
    const Value tiles =
        transform({size[0], width, side, side, down, across}, {d[2], d[3]}, {d[0], d[4], d[5]});
    layOut(tiles, {d[0], d[4], d[5], d[2], d[3], d[1]}, {size[0], down, across, tile, tile, width});
    return builder.apply(Function::Copy,
                         builder.view(tiles, size,
                                      {d[0], d[1], mod(d[2], tile), mod(d[3], tile),
                                       floorDiv(d[2], tile), floorDiv(d[3], tile)}));
  }

  nn::Builder &builder;
  nn::ConvOp conv;
  const Form &form;
  const Index d = coordinates(6);
  int64_t side, tile;
  Shape size;
  Expr width, depth, down, across;
  Shape outer, inner;
};

struct UseWinogradPass : impl::UseWinogradBase<UseWinogradPass> {
  using UseWinogradBase::UseWinogradBase;

  void runOnOperation() override {
    // A model in tiles has a budget of memory, and three times the arena would shrink its tiles.
    if (getOperation()->hasAttr(nn::kRepeatsAttr))
      return;
    rewriteInOrder(getOperation(), [&](nn::Builder &builder, Operation *op) {
      auto conv = dyn_cast<nn::ConvOp>(op);
      const std::optional<Form> form =
          conv && isCandidate(conv) ? chooseForm(conv, {byteCost, fp16Speedup}) : std::nullopt;
      return form ? Rewriter(builder, conv, *form).rewrite() : Value();
    });
  }
};

} // namespace
} // namespace vkmlc
