// Resize works one axis at a time, from tables of positions and weights that depend only on sizes.

#include "compiler/Import/Operators/Resize.h"

#include "compiler/Import/Flow/Readbacks.h"
#include "compiler/Import/Operators/Families.h"

#include <cmath>

using namespace mlir;

namespace vkmlc {
namespace {

/// These bound the compiler's time and memory: each tap is an op, with a table of the new length.
constexpr int64_t kMaxTaps = 256, kMaxTableElements = 1 << 24;
/// A smaller weight is the rounding error of a zero.
constexpr double kLeastWeight = 1e-9;

struct Axis {
  int64_t axis, length, newLength;
  double scale;
  /// The region of interest, as fractions of the length.
  double start = 0, end = 1;
};

/// Where element `index` of the result lies in the source. `Real` is float for the nearest element,
/// so that a position that is almost a tie falls as it does in ONNX Runtime and PyTorch.
template <typename Real>
Real sourcePosition(StringRef transform, const Axis &axis, int64_t index) {
  const auto x = static_cast<Real>(index), scale = static_cast<Real>(axis.scale);
  const auto length = static_cast<Real>(axis.length), half = static_cast<Real>(0.5);
  const auto newLength = static_cast<Real>(axis.newLength);
  const bool single = axis.newLength == 1;
  if (transform == "asymmetric")
    return x / scale;
  if (transform == "half_pixel")
    return (x + half) / scale - half;
  if (transform == "pytorch_half_pixel")
    return single ? 0 : (x + half) / scale - half;
  if (transform == "tf_half_pixel_for_nn")
    return (x + half) / scale;
  if (transform == "half_pixel_symmetric")
    return static_cast<Real>(static_cast<double>(length / 2 * (1 - newLength / (scale * length))) +
                             (x + 0.5) / scale - 0.5);
  if (transform == "align_corners")
    return single ? 0 : x * (length - 1) / (newLength - 1);
  const auto start = static_cast<Real>(axis.start), end = static_cast<Real>(axis.end);
  if (single)
    return half * (start + end) * (length - 1);
  return start * (length - 1) + x * (end - start) * (length - 1) / (newLength - 1);
}

/// Picks the elements at `positions`. Plain repetition needs no table.
Value pick(Node &node, Value x, const Axis &axis, ArrayRef<double> positions) {
  nn::HostTensor table(ElementType::I32, {axis.newLength});
  const int64_t repeats = std::max<int64_t>(axis.newLength / axis.length, 1);
  bool isRepetition = true;
  for (auto [index, position] : llvm::enumerate(positions)) {
    const int64_t clamped =
        std::clamp<int64_t>(Scalar::of(ElementType::I32, position).integer, 0, axis.length - 1);
    table.set(index, {.integer = clamped});
    isRepetition &= clamped == static_cast<int64_t>(index) / repeats;
  }
  if (!isRepetition)
    return node.gather(x, node.constant(table), axis.axis);
  Shape shape = nn::shapeOf(x);
  Index map = coordinates(std::ssize(shape));
  shape[axis.axis] = axis.newLength;
  map[axis.axis] = floorDiv(map[axis.axis], repeats);
  return node.view(x, shape, map);
}

/// A constant with `valueAt(i)` at position i of the resized axis.
Value alongAxis(Node &node, Value x, const Axis &axis, ElementType type,
                llvm::function_ref<double(int64_t)> valueAt) {
  nn::HostTensor table(type, {axis.newLength});
  for (int64_t index = 0; index < axis.newLength; ++index)
    table.set(index, Scalar::of(type, valueAt(index)));
  return alignAt(node, node.constant(table), axis.axis, nn::rankOf(x));
}

/// 0 where scales are so near 1 that no axis grows, and otherwise 1. ONNX Runtime then only copies.
Expr changesShape(const Shape &shape, ArrayRef<Axis> axes, ArrayRef<SymbolicResize> symbolic) {
  auto changes = [](const Axis &axis) {
    return axis.newLength != axis.length || axis.start != 0 || axis.end != 1;
  };
  Expr anyChanges = llvm::any_of(axes, changes);
  for (const SymbolicResize &resize : symbolic) {
    const auto scale = static_cast<float>(resize.scale.value_or(0));
    if (!(scale > 1 && scale < 2))
      return 1;
    auto shortest = std::max(std::floor(0.5F / (scale - 1)), 1.0F);
    while (shortest * scale < shortest + 1)
      ++shortest;
    const Expr excess = shape[resize.axis] - static_cast<int64_t>(shortest);
    anyChanges = maximum(anyChanges, clamp(excess + 1, 0, 1));
  }
  return anyChanges;
}

Value resizeNearest(Node &node, Value x, const Axis &axis, const Expr &changes) {
  if (changes == 0)
    return x;
  const StringRef transform = transformOf(node);
  const StringRef rounding = roundingOf(node, axis.scale < 1);
  auto round = [&](double position) {
    if (rounding == "floor" || rounding == "ceil")
      return rounding == "floor" ? std::floor(position) : std::ceil(position);
    return rounding == "round_prefer_floor" ? std::ceil(position - 0.5)
                                            : std::floor(position + 0.5);
  };
  const auto positions = llvm::map_to_vector(llvm::seq(axis.newLength), [&](int64_t index) {
    return round(sourcePosition<float>(transform, axis, index));
  });
  const Tensor picked(node, pick(node, x, axis, positions));
  if (changes == 1)
    return picked;
  return where(0 < Tensor(node, node.sizeAsScalar(changes, ElementType::I32)), picked,
               Tensor(node, x));
}

double cubicWeight(double a, double distance) {
  if (distance <= 1)
    return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? (((distance - 5) * distance + 8) * distance - 4) * a : 0;
}

/// A weighted sum of neighbours. Antialiasing widens the filter when the axis shrinks.
Value interpolate(Node &node, Value x, const Axis &axis, bool isCubic) {
  const StringRef transform = transformOf(node);
  const double sharpness = node.flag("antialias") ? std::min(axis.scale, 1.0) : 1;
  const auto radius = static_cast<int64_t>(std::ceil((isCubic ? 2 : 1) / sharpness));
  if (2 * radius > std::min(kMaxTaps, kMaxTableElements / axis.newLength))
    throw Refusal(llvm::formatv("its filter of {0} taps is too wide for {1} results", 2 * radius,
                                axis.newLength),
                  "resize in several steps, or use smaller inputs");
  const double a = isCubic ? node.real("cubic_coeff_a") : 0;
  const bool excludesOutside = node.flag("exclude_outside");

  std::vector<std::vector<double>> positions(2 * radius), weights(2 * radius);
  std::vector<double> totals(axis.newLength);
  for (int64_t index = 0; index < axis.newLength; ++index) {
    const auto centre = sourcePosition<double>(transform, axis, index);
    for (int64_t tap = 0; tap < 2 * radius; ++tap) {
      const double position = std::floor(centre) + static_cast<double>(tap - radius + 1);
      const double distance = std::abs(position - centre) * sharpness;
      const bool isOutside = position < 0 || position >= static_cast<double>(axis.length);
      const double weight = isCubic ? cubicWeight(a, distance) : std::max(1 - distance, 0.0);
      positions[tap].push_back(position);
      totals[index] += weights[tap].emplace_back(isOutside && excludesOutside ? 0 : weight);
    }
  }

  Value sum;
  for (int64_t tap = 0; tap < 2 * radius; ++tap) {
    Value picked = pick(node, x, axis, positions[tap]);
    // A weight of zero would make NaN of an infinity.
    auto isRead = [&](int64_t index) { return std::abs(weights[tap][index]) > kLeastWeight; };
    if (!llvm::all_of(llvm::seq(axis.newLength), isRead))
      picked = where({node, alongAxis(node, x, axis, ElementType::Bool, isRead)},
                     Tensor(node, picked), 0);
    const Value weight = alongAxis(node, x, axis, nn::elementTypeOf(x), [&](int64_t index) {
      return weights[tap][index] / totals[index];
    });
    const Value term = node.apply(Function::Mul, picked, weight);
    sum = sum ? node.apply(Function::Add, sum, term) : term;
  }
  return sum;
}

int64_t checkedLength(int64_t length, double newLength) {
  if (length == 0 || !(newLength >= 1 && newLength <= kMaxTableElements))
    refuse("it cannot resize an axis of length {0} to {1:f0}", length, newLength);
  return static_cast<int64_t>(newLength);
}

/// The oldest Upsample has a scale for each side of an image.
SmallVector<double> readScales(Node &node) {
  if (node.opset() < 7)
    return {1, 1, node.real("height_scale"), node.real("width_scale")};
  return node.knownReals("scales", scalesPositionOf(node));
}

/// Scales all axes alike, as keep_aspect_ratio_policy asks.
void applyAspectPolicy(StringRef policy, MutableArrayRef<Axis> axes) {
  if (policy == "stretch")
    return;
  const auto [least, greatest] = std::ranges::minmax(axes, {}, &Axis::scale);
  for (Axis &axis : axes) {
    axis.scale = policy == "not_larger" ? least.scale : greatest.scale;
    axis.newLength = checkedLength(
        axis.length, std::round(static_cast<float>(axis.scale) * static_cast<float>(axis.length)));
  }
}

/// Whether tables or formulas can be made for it.
bool isKnownAhead(Node &node, const Extents &listed) {
  auto isUnknown = [&](size_t position) {
    const Value given = node.optionalInput(position);
    return given && !nn::typeOf(given).isEmpty() && !nn::HostTensor::of(given);
  };
  const bool crops = transformOf(node) == "tf_crop_and_resize";
  if (isUnknown(scalesPositionOf(node)))
    return disputesCorners(node);
  if (crops && isUnknown(1))
    return false;
  return (!crops && aspectPolicyOf(node) == "stretch") ||
         (!isUnknown(3) && isStatic(select(nn::shapeOf(node.input(0)), listed)));
}

/// The axes that change.
std::pair<SmallVector<Axis>, SmallVector<SymbolicResize>> readAxes(Node &node,
                                                                   const Extents &listed) {
  const Shape &shape = nn::shapeOf(node.input(0));
  const SmallVector<double> scales = readScales(node);
  const bool crops = transformOf(node) == "tf_crop_and_resize";
  const Shape sizes = sizeOperand(node, "sizes", 3, {1, kMaxExtent});
  if (!scales.empty() && !sizes.empty())
    refuse("it has both scales and sizes");
  const SmallVector<double> roi = crops ? node.knownReals("roi", 1) : SmallVector<double>();
  if ((sizes.empty() ? scales.size() : sizes.size()) != listed.size() ||
      (crops && roi.size() != 2 * listed.size()))
    refuse("its scales, sizes or roi do not cover its {0} axes", listed.size());
  const StringRef policy = sizes.empty() ? "stretch" : aspectPolicyOf(node);

  SmallVector<Axis> axes;
  SmallVector<SymbolicResize> symbolic;
  for (auto [i, position] : llvm::enumerate(listed)) {
    const bool isCropped = crops && (roi[i] != 0 || roi[i + listed.size()] != 1);
    const bool keepsSize = sizes.empty() ? scales[i] == 1 : sizes[i] == shape[position];
    if (keepsSize && !isCropped && policy == "stretch")
      continue;
    const bool isFixed = shape[position].isConstant() && (sizes.empty() || sizes[i].isConstant());
    if (!isFixed && !crops && policy == "stretch") {
      symbolic.push_back(sizes.empty() ? SymbolicResize{position, scales[i]}
                                       : SymbolicResize{position, std::nullopt, sizes[i]});
      continue;
    }
    const int64_t length = Node::fixedSize(shape[position]);
    // The operator's text also multiplies by the roi, which ONNX's shape inference does not.
    const double newLength =
        sizes.empty() ? std::floor(static_cast<float>(scales[i]) * static_cast<float>(length))
                      : static_cast<double>(Node::fixedSize(sizes[i]));
    axes.push_back({position, length, checkedLength(length, newLength),
                    sizes.empty() ? scales[i] : newLength / static_cast<double>(length),
                    crops ? roi[i] : 0, crops ? roi[i + listed.size()] : 1});
  }
  applyAspectPolicy(policy, axes);
  for (const Axis &axis : axes)
    if (disputesCorners(node) && axis.newLength > 1 && axis.scale < 1 &&
        std::abs(axis.scale * double(axis.length) - double(axis.newLength)) > 1e-3)
      throw Refusal("from opset 19, engines disagree on align_corners where a scale shrinks an "
                    "axis to a fraction",
                    "export the model with sizes in place of scales, or with opset 18");
  return {axes, symbolic};
}

Value resizeAhead(Node &node, Value x, const Extents &listed, StringRef mode) {
  const StringRef transform = transformOf(node);
  const auto [axes, symbolic] = readAxes(node, listed);
  Shape shape = nn::shapeOf(x);
  for (const Axis &axis : axes)
    shape[axis.axis] = axis.newLength;
  if (!nn::hasValidSizes(shape) || product(shape).range().low > kMaxExtent)
    refuse("its result of shape {0} is too large", toString(shape));
  const Expr changes = changesShape(nn::shapeOf(x), axes, symbolic);
  for (const Axis &axis : axes)
    x = mode == "nearest" ? resizeNearest(node, x, axis, changes)
                          : interpolate(node, x, axis, mode == "cubic");
  for (const SymbolicResize &resize : symbolic)
    x = resizeByFormulas(node, x, resize, mode, changes);
  if (transform != "tf_crop_and_resize")
    return x;
  for (const Axis &axis : axes) {
    const Value isInside = alongAxis(node, x, axis, ElementType::Bool, [&](int64_t index) {
      const auto position = sourcePosition<float>(transform, axis, index);
      return position >= 0 && position <= static_cast<float>(axis.length - 1);
    });
    x = node.elementwise(Function::Select,
                         {isInside, x, node.scalar(x, node.real("extrapolation_value"))});
  }
  return x;
}

/// ONNX Runtime interpolates integers as floats, and rounds the result only with antialiasing.
Results importResize(Node &node) {
  const StringRef mode = node.choice("mode", {"nearest", "linear", "bilinear", "cubic"});
  const Tensor given = Tensor::input(node, 0);
  const bool widens = mode != "nearest" && !isFloat(given.type());
  const Tensor x = widens ? given.widen() : given;
  Extents listed = Node::resolveAxes(node.integers("axes"), x.rank());
  if (listed.empty())
    listed = otherAxes(x.rank(), {});
  Tensor y(node, isKnownAhead(node, listed) ? resizeAhead(node, x, listed, mode)
                                            : resizeAtRunTime(x, listed, mode));
  if (!widens || Value(y) == x)
    return {widens ? given : y};
  // The sum of a flat region must not fall short of its whole value.
  const Tensor nearest = y.apply(Function::Round);
  if (!node.flag("antialias"))
    y = where((y - nearest).apply(Function::Abs) <= y.apply(Function::Abs) * 0x1p-21, nearest, y);
  return {(node.flag("antialias") ? nearest : y).cast(given.type())};
}

constexpr StringLiteral kLimits =
    "Integers are interpolated in float32, and may differ from ONNX Runtime's by 1";

constexpr Importer kImporters[] = {{"Resize", importResize, kLimits},
                                   {"Upsample", importResize, kLimits}};

} // namespace

// Before opset 11 there is one transform, and no attribute for it.
StringRef transformOf(Node &node) {
  return node.choice("coordinate_transformation_mode",
                     {"asymmetric", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                      "tf_half_pixel_for_nn", "align_corners", "tf_crop_and_resize"});
}

StringRef aspectPolicyOf(Node &node) {
  return node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
}

StringRef roundingOf(Node &node, bool shrinks) {
  // Before opset 11 the specification is silent, and this is what ONNX Runtime does.
  if (node.opset() < 11)
    return shrinks ? "ceil" : "floor";
  return node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
}

ArrayRef<Importer> resizeImporters() { return kImporters; }

} // namespace vkmlc
