// Fourier transforms, and the windows and filter banks that go with them.

#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/Maths.h"
#include "compiler/Import/Operators/Positions.h"

#include <bit>
#include <numbers>

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using std::numbers::pi;

/// Up to here one large matmul is worth more than the arithmetic that two small ones save.
constexpr int64_t kLongestUnsplit = 512;
/// A transform by one matmul has a matrix of 4 length² elements.
constexpr int64_t kLongestFactor = 4096;
constexpr int64_t kMaxSamples = 1 << 24, kLongestChirp = 1 << 21;

Expr knownScalar(Node &node, StringRef name, size_t position) {
  const Shape sizes = node.knownSizes(name, position);
  if (sizes.size() != 1)
    refuse("its {0} must be one number", name);
  return sizes.front();
}

/// [n, part, k, part]: the rotations by `direction` * n * k / length turns, as real matrices.
/// Angles are reduced in integers to within a right angle of a sine's zero, so that zeros are
/// exact.
Tensor rotations(const Tensor &like, const Shape &shape, const Expr &length, int64_t direction) {
  const Index at = coordinates(4);
  const Expr turn = maximum(length, 1);
  const Expr quarters = mod(at[0] * at[2], turn) * 4 + turn * ((at[1] - at[3]) * direction + 2);
  const Expr fromZero = turn - magnitude(mod(quarters, turn * 4) - turn * 2);
  const Tensor steps = Tensor::iota(like.node(), fromZero, shape, like.type());
  return (steps * (pi / 2 / like.size(turn))).apply(Sin);
}

Tensor transform(const Tensor &x, const Expr &count, int64_t direction);

/// The first `count` bins of the transform of [signal, sample, part], with two parts, by one
/// matmul.
Tensor transformWhole(const Tensor &x, const Expr &count, int64_t direction) {
  const Expr length = x.shape()[1];
  return x.contract({"sna", "nakb", "skb"},
                    rotations(x, {length, x.shape()[2], count, 2}, length, direction));
}

/// The same by transforms of the columns and the rows of a matrix, as Cooley and Tukey did.
Tensor transformSplit(const Tensor &x, const Expr &rows, const Expr &columns, const Expr &count,
                      int64_t direction) {
  const Expr signals = x.shape()[0], length = x.shape()[1], parts = x.shape()[2];
  const auto transformPart = length.isConstant() ? transform : transformWhole;
  const Tensor byColumn = x.reshape({signals, rows, columns, parts}).transpose({0, 2, 1, 3});
  const Tensor inner =
      transformPart(byColumn.reshape({signals * columns, rows, parts}), rows, direction);
  const Tensor byRow = inner.reshape({signals, columns, rows, 2})
                           .contract({"snka", "nakb", "sknb"},
                                     rotations(x, {columns, 2, rows, 2}, length, direction));
  const Expr needed = count == length ? columns : ceilDiv(count, rows);
  const Tensor outer =
      transformPart(byRow.reshape({signals * rows, columns, 2}), needed, direction);
  return outer.reshape({signals, rows, needed, 2})
      .transpose({0, 2, 1, 3})
      .reshape({signals, needed * rows, 2})
      .slice(1, 0, count);
}

/// Complex numbers, of which `a` may have only its real part.
Tensor multiplyComplex(const Tensor &a, const Tensor &b) {
  const Tensor real = a.slice(2, 0, 1) * b;
  if (a.shape()[2] == 1)
    return real;
  const Tensor turned(a.node(), a.node().slice(b, 2, 1, 2, -1));
  return real + a.slice(2, 1, 1) * turned * Tensor::list(a.node(), std::array{-1.0, 1.0}, a.type());
}

/// [1, position, part]: the rotations by `direction` * n² / (2 length) turns.
Tensor chirp(const Tensor &like, const Expr &n, const Expr &count, const Expr &length,
             int64_t direction) {
  const Tensor positions = Tensor::iota(like.node(), n, {count, 1}).cast(ElementType::I64);
  const Tensor steps = binary(Mod, positions * positions, positions.size(length * 2));
  const Tensor angles = steps.cast(like.type()) * (pi * double(direction) / like.size(length));
  return (angles + Tensor::list(like.node(), std::array{pi / 2, 0.0}, like.type()))
      .apply(Sin)
      .unsqueeze(0);
}

/// A length that has no known factors is a convolution with a chirp, as Bluestein showed, and that
/// can be padded to a length that has two near its root.
Tensor transformByChirp(const Tensor &x, const Expr &count, int64_t direction) {
  const Expr length = x.shape()[1], n = Expr::coordinate(0);
  x.node().requireNonNegative(
      kLongestChirp - length,
      "a symbolic length, or a prime factor of a fixed one, must be at most 2^21, but it has " +
          length.plain());
  const Expr rows = minimum(floorDiv(length, 128) + 32, floorDiv(length, 2048) + 400);
  const Expr columns = ceilDiv(length * 2, rows), padded = rows * columns;
  auto wide = [&](const Tensor &signals, int64_t way) {
    return transformSplit(signals, rows, columns, padded, way);
  };
  const Tensor signals =
      multiplyComplex(x, chirp(x, n, length, length, direction)).withLength(1, padded);
  const Tensor filter = chirp(x, minimum(n, padded - n), padded, length, -direction);
  const Tensor sums = wide(multiplyComplex(wide(signals, -1), wide(filter, -1)), 1);
  return multiplyComplex(sums.withLength(1, count), chirp(x, n, count, length, direction)) /
         x.size(padded);
}

Tensor transform(const Tensor &x, const Expr &count, int64_t direction) {
  const Expr length = x.shape()[1];
  int64_t rows = 1;
  if (length.isConstant() && length.constantPart() > kLongestUnsplit)
    for (int64_t factor = 2; factor * factor <= length.constantPart(); ++factor)
      if (length.constantPart() % factor == 0)
        rows = factor;
  if (rows > 1)
    return transformSplit(x, rows, floorDiv(length, rows), count, direction);
  return (length.range().high <= kLongestFactor ? transformWhole : transformByChirp)(x, count,
                                                                                     direction);
}

/// Where a length is no power of two, ONNX Runtime leaves rounding noise in every bin, and models
/// that divide by a bin rely on it. Ours can cancel exactly, so each real part gets a trace of the
/// signal, far below the rounding of any other result.
Tensor liftZeros(const Tensor &bins, const Tensor &signals) {
  const Tensor sample = signals.slice(1, floorDiv(signals.shape()[1], 2), 1).slice(2, 0, 1);
  const Tensor isReal = Tensor::iota(bins.node(), 1 - Expr::coordinate(0), {2}, bins.type());
  return bins + sample * (isReal * (bins.type() == ElementType::F64 ? 0x1p-70 : 0x1p-36));
}

/// Transforms the last axis but one.
Tensor transformSignals(const Tensor &x, bool isOneSided, int64_t direction) {
  Shape shape(ArrayRef(x.shape()).drop_back(2));
  const Expr length = x.shape()[shape.size()];
  x.node().requireNonNegative(length - 1, "its transform must not be empty");
  x.node().requireNonNegative(kMaxSamples - length, "its transform must have at most 2^24 samples");
  const Expr count = isOneSided ? floorDiv(length, 2) + 1 : length;
  const Tensor signals = x.reshape({product(shape), length, x.shape().back()});
  Tensor bins = transform(signals, count, direction);
  if (direction < 0 && length.isConstant() && !std::has_single_bit(uint64_t(length.constantPart())))
    bins = liftZeros(bins, signals);
  shape.append({count, 2});
  return bins.reshape(shape);
}

Tensor readSignal(Node &node) {
  const Tensor x = Tensor::input(node, 0);
  if (x.rank() < 2 || !llvm::is_contained({1, 2}, Node::fixedSize(x.shape().back())))
    refuse("its input needs samples, and a last axis of 1 or 2 parts");
  return x.widen();
}

/// Each bin but the first and the middle one also stands for its conjugate, which adds the same
/// real part to the signal.
Tensor doubleMirroredBins(const Tensor &x, const Expr &length) {
  const int64_t axis = x.rank() - 2;
  const Tensor half = x.withLength(axis, floorDiv(length, 2) + 1),
               bins = positionsAlong(half, axis);
  return where(isEqual(bins, 0) | isEqual(bins * 2, bins.size(length)), half, half * 2);
}

Results importDFT(Node &node) {
  Tensor x = readSignal(node);
  const int64_t last = x.rank() - 2;
  const int64_t axis =
      Node::resolveAxis(node.optionalInput(2) ? Node::fixedSize(knownScalar(node, "axis", 2))
                                              : node.integer("axis", -2),
                        x.rank());
  if (axis > last)
    refuse("its axis must not be the last, which holds the parts of complex numbers");
  Extents order = otherAxes(x.rank(), {});
  std::swap(order[axis], order[last]);
  x = x.transpose(order);

  const bool isInverse = node.flag("inverse"), isOneSided = node.flag("onesided");
  const bool givesReals = isInverse && isOneSided;
  const Expr natural = givesReals ? x.shape()[last] * 2 - 2 : x.shape()[last];
  const Expr length = node.optionalInput(1) ? knownScalar(node, "dft_length", 1) : natural;
  if (givesReals)
    x = doubleMirroredBins(x, length);
  x = transformSignals(x.withLength(last, length), isOneSided && !isInverse, isInverse ? 1 : -1);
  if (givesReals)
    x = x.slice(last + 1, 0, 1);
  if (isInverse)
    x = x / x.size(length);
  return {x.cast(nn::elementTypeOf(node.input(0))).transpose(order)};
}

Results importSTFT(Node &node) {
  // PyTorch exports a real signal without its last axis, and ONNX Runtime accepts that.
  const Tensor x = nn::rankOf(node.input(0)) == 2 ? Tensor::input(node, 0).widen().unsqueeze(2)
                                                  : readSignal(node);
  const Value window = node.optionalInput(2);
  const int64_t step = Node::fixedSize(knownScalar(node, "frame_step", 1));
  if (x.rank() != 3 || step < 1 || (window && nn::rankOf(window) != 1))
    refuse("it needs a signal of rank 3, a window of rank 1 and a step of at least 1");
  const Shape &shape = x.shape();
  const Expr length = node.optionalInput(3) ? knownScalar(node, "frame_length", 3)
                      : window              ? nn::shapeOf(window)[0]
                                            : shape[1];
  node.requireNonNegative(shape[1] - length, "its frame of " + length.plain() +
                                                 " must fit length " + shape[1].plain());
  const Index at = coordinates(4);
  Tensor frames(node,
                node.view(x, {shape[0], floorDiv(shape[1] - length, step) + 1, length, shape[2]},
                          {at[0], at[1] * step + at[2], at[3]}));
  if (window)
    frames =
        frames * Tensor(node, node.requireShape("window", window, {length})).widen().unsqueeze(1);
  return {
      transformSignals(frames, node.flag("onesided"), -1).cast(nn::elementTypeOf(node.input(0)))};
}

/// Each window is a polynomial in the Hann window, whose square of a sine cancels nowhere.
Results importWindow(Node &node, double constant, double linear, double quadratic) {
  const Expr size = knownScalar(node, "size", 0);
  const ElementType type = node.elementType("output_datatype");
  const Tensor places = Tensor::iota(node, Expr::coordinate(0), {size},
                                     type == ElementType::F64 ? type : ElementType::F32);
  const Tensor period = places.size(node.flag("periodic") ? size : size - 1);
  const Tensor sine = (places * pi / period).apply(Sin), hann = sine * sine;
  return {((hann * quadratic + linear) * hann + constant).cast(type)};
}

Results importHannWindow(Node &node) { return importWindow(node, 0, 1, 0); }
Results importHammingWindow(Node &node) { return importWindow(node, 2.0 / 23, 21.0 / 23, 0); }
Results importBlackmanWindow(Node &node) { return importWindow(node, 0, 0.36, 0.64); }

/// Triangles whose corners are evenly spaced in mels, and rounded down to whole bins.
Results importMelWeightMatrix(Node &node) {
  const Expr count = knownScalar(node, "num_mel_bins", 0),
             length = knownScalar(node, "dft_length", 1);
  node.requireNonNegative(minimum(count, length) - 1, "its sizes must be positive");
  // Corners that fold can have float64, which makes their rounding sure, at no cost to the device.
  const bool folds =
      count.isConstant() && length.isConstant() && llvm::all_of(node.allInputs(), [](Value input) {
        return nn::HostTensor::of(input).has_value();
      });
  const ElementType exact = folds ? ElementType::F64 : ElementType::F32;
  auto operand = [&](size_t position) {
    return Tensor::input(node, position).reshape({}).cast(exact);
  };
  // Mels are proportional to this logarithm.
  const Tensor low = (operand(3) / 700).apply(Log1p), high = (operand(4) / 700).apply(Log1p);
  const Tensor places = Tensor::iota(node, Expr::coordinate(0), {count + 2}, exact);
  const Tensor hertz = expMinusOne(low + (high - low) / low.size(count + 2) * places) * 700;
  const ElementType type = node.elementType("output_datatype");
  const Tensor corners = (hertz * low.size(length + 1) / operand(2))
                             .apply(Floor)
                             .cast(type == ElementType::F64 ? type : ElementType::F32);

  const Tensor bins =
      Tensor::iota(node, Expr::coordinate(0), {floorDiv(length, 2) + 1, 1}, corners.type());
  const Tensor peak = corners.slice(0, 1, count);
  const Tensor foot = where(bins < peak, corners.slice(0, 0, count), corners.slice(0, 2, count));
  const Tensor width = binary(Max, (foot - peak).apply(Abs), 1);
  return {(binary(Max, width - (bins - peak).apply(Abs), 0) / width).cast(type)};
}

constexpr StringLiteral kTransformLimits =
    "Known axis, lengths and step. A fixed length is at most 2^24, with no prime factor above "
    "2^21. A symbolic one is at most 2^21";

constexpr Importer kImporters[] = {
    {"BlackmanWindow", importBlackmanWindow, "Known size"},
    {"DFT", importDFT, kTransformLimits},
    {"HammingWindow", importHammingWindow, "Known size"},
    {"HannWindow", importHannWindow, "Known size"},
    {"MelWeightMatrix", importMelWeightMatrix, "Known sizes"},
    {"STFT", importSTFT, kTransformLimits},
};

} // namespace

ArrayRef<Importer> signalImporters() { return kImporters; }

} // namespace vkmlc
