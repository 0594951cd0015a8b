#include "compiler/Import/Flow/Readbacks.h"

#include "compiler/Import/Flow/Flow.h"
#include "compiler/Import/Flow/SizeChains.h"
#include "dialects/NN/Fold.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using enum ElementType;

/// No operand that gives sizes has more elements, and each may take a symbol.
constexpr int64_t kMaxReadBack = 256;

Tensor listAt(Node &node, size_t position) {
  const Tensor given = Tensor::input(node, position);
  const int64_t count = Node::fixedSize(product(given.shape()));
  if (count > kMaxReadBack)
    refuse("its input {0} has {1} elements, too many for a list of sizes", position, count);
  return given.reshape({count}).cast(I64);
}

Tensor listOf(Node &node, const Shape &sizes) {
  return {node, node.sizes(sizes, {std::ssize(sizes)})};
}

std::optional<Expr> traceElement(const Tensor &list, int64_t position) {
  const std::optional<Shape> traced = traceSizes(list.node(), list.slice(0, position, 1));
  if (!traced)
    return std::nullopt;
  const Expr &size = traced->front();
  return size.isConstant() ? clamp(size, -kMaxExtent - 1, kMaxExtent + 1) : size;
}

/// Reads back `values` where `known` has no formula, in one readback.
Shape readBackOthers(const Tensor &values, ArrayRef<std::optional<Expr>> known, StringRef role,
                     ArrayRef<Range> ranges) {
  Node &node = values.node();
  Shape sizes, symbols, positions;
  for (auto [position, size, range] : llvm::enumerate(known, ranges)) {
    sizes.push_back(size ? *size : node.flow().newSymbol(node.getLocation(), role, range));
    if (!size) {
      symbols.push_back(sizes.back());
      positions.emplace_back(int64_t(position));
    }
  }
  if (!symbols.empty())
    node.flow().readBack(
        node.getLocation(),
        values.gather(listOf(node, positions)).clamp(-kMaxExtent, kMaxExtent).cast(I32), symbols);
  return sizes;
}

SmallVector<std::optional<Expr>> traceEach(const Tensor &list) {
  return llvm::map_to_vector(llvm::seq(list.shape()[0].constantPart()),
                             [&](int64_t position) { return traceElement(list, position); });
}

/// How many steps from 0 stay short of `span`, or -1 for a step of 0.
Tensor countSteps(const Tensor &span, const Tensor &step) {
  const Tensor ahead = where(step < 0, -span, span);
  return where(isEqual(step, 0), -1, where(0 < ahead, (ahead - 1) / step.apply(Abs) + 1, 0));
}

/// The same in float32. A rounded quotient may be whole where the true one is just above that, so
/// this divides the significands as integers.
Tensor countFloatSteps(const Tensor &span, const Tensor &step) {
  constexpr int64_t kUnit = 1 << 23, kMaxShift = 39;
  auto split = [](const Tensor &x) {
    const Tensor bits = Tensor(x.node(), x.node().cast(x.apply(Abs), I32, BitCast)).cast(I64);
    const Tensor exponent = binary(Max, bits / kUnit, 1);
    return std::pair(bits - (exponent - 1) * kUnit, exponent);
  };
  const auto [top, topExponent] = split(span);
  const auto [bottom, bottomExponent] = split(step);
  const Tensor shift = topExponent - bottomExponent;
  const Tensor scaled =
      binary(ShiftLeft, top.cast(U64), shift.clamp(0, kMaxShift).cast(U64)).cast(I64);
  const Tensor count = where(shift < 0, 1, countSteps(scaled, bottom));
  return where(isEqual(bottom, 0), -1, where(0 < where(step < 0, -span, span), count, 0));
}

} // namespace

bool isData(const Node &node, size_t position) {
  const Value given = node.optionalInput(position);
  return given && !nn::HostTensor::of(given) && !nn::knownIntegers(given);
}

Shape readBack(const Tensor &list, StringRef role, Range range) {
  const Tensor flat = list.reshape({product(list.shape())});
  const SmallVector<std::optional<Expr>> known = traceEach(flat);
  return readBackOthers(flat, known, role, SmallVector<Range>(known.size(), range));
}

Shape sizeOperand(Node &node, StringRef name, size_t position, Range range) {
  return isData(node, position) ? readBack(listAt(node, position), name, range)
                                : node.knownSizes(name, position);
}

Shape readBackReshape(Node &node) {
  Tensor sizes = listAt(node, 1);
  SmallVector<std::optional<Expr>> known = traceEach(sizes);
  Shape source = nn::shapeOf(node.input(0));
  const Expr total = product(source);
  // A 0 that has no size to copy becomes an error.
  source.resize(known.size(), -2);
  if (!node.flag("allowzero")) {
    sizes = where(isEqual(sizes, 0), listOf(node, source), sizes);
    for (auto [size, copied] : llvm::zip_equal(known, source))
      if (size && mayBeEqual(*size, 0) && size != copied)
        size = size == 0 ? std::optional(copied) : std::nullopt;
  }
  const Tensor isInferred = isEqual(sizes, -1);
  const Tensor others = where(isInferred, 1, sizes).reduce(Mul, 0);
  const Range range = total.range().low > 0 ? upTo(total) : Range();
  return readBackOthers(where(isInferred, sizes.size(total) / others, sizes), known, "shape",
                        SmallVector<Range>(known.size(), range));
}

Value readBackSlice(Node &node) {
  const Tensor x = Tensor::input(node, 0);
  // The lists have one length, which need be fixed for only one of them.
  SmallVector<Value> inputs(node.givenInputs());
  for (Value &list : llvm::drop_begin(inputs))
    for (const Value other : llvm::drop_begin(node.givenInputs()))
      if (list && other && nn::typeOf(other).isStatic() && nn::rankOf(list) == nn::rankOf(other))
        list = node.conform(list, nn::shapeOf(other));
  if (!llvm::equal(inputs, node.givenInputs())) {
    Node conformed = node.withInputs(inputs);
    return readBackSlice(conformed);
  }
  Tensor starts = listAt(node, 1), ends = listAt(node, 2);
  const Shape listed = starts.shape();
  Tensor steps =
      node.optionalInput(4) ? listAt(node, 4) : listOf(node, Shape(listed[0].constantPart(), 1));
  if (ends.shape() != listed || steps.shape() != listed ||
      (node.optionalInput(3) && product(nn::shapeOf(node.input(3))) != listed[0]))
    refuse("it needs a start, an end and a step for each axis");

  Extents axes = otherAxes(listed[0].constantPart(), {});
  if (isData(node, 3)) {
    axes = otherAxes(x.rank(), {});
    const Tensor given = listAt(node, 3).unsqueeze(1);
    const Tensor isNamed =
        isEqual(where(given < 0, given + double(x.rank()), given), Tensor::list(node, axes, I64));
    auto byAxis = [&](const Tensor &values, double otherwise) {
      return where(isNamed.reduce(Max, 0), where(isNamed, values.unsqueeze(1), 0).reduce(Add, 0),
                   otherwise);
    };
    starts = byAxis(starts, 0);
    ends = byAxis(ends, kMaxExtent);
    // Axes that are out of range or repeated get steps of 0, which fail.
    const Tensor namedCount = isNamed.reduce(Max, 0).cast(I64).reduce(Add, 0);
    steps = where(isEqual(namedCount, namedCount.size(listed[0])), byAxis(steps, 1), 0);
  } else if (node.optionalInput(3)) {
    axes = node.knownIntegers("axes", 3);
  }
  axes = Node::resolveAxes(axes, x.rank());

  Shape shape = x.shape();
  const Tensor lengths = listOf(node, select(shape, axes));
  SmallVector<std::optional<Expr>> known(2 * axes.size());
  known.append(traceEach(steps));
  steps = steps.clamp(-kMaxExtent, kMaxExtent);
  const Tensor last = where(steps < 0, lengths - 1, lengths);
  auto resolve = [&](const Tensor &at, const Tensor::Operand &least) {
    return where(at < 0, at + lengths, at).clamp(least, last);
  };
  const Tensor first = resolve(starts, 0);
  const Tensor counts = countSteps(resolve(ends, -(steps < 0).cast(I64)) - first, steps);
  SmallVector<Range> ranges;
  for (const int64_t axis : llvm::concat<const int64_t>(axes, axes))
    ranges.push_back(upTo(shape[axis]));
  ranges.resize(known.size(), kAnySize);
  const Shape sizes = readBackOthers({node, node.concat({binary(Max, first, 0), counts, steps}, 0)},
                                     known, "slice", ranges);

  Index map = coordinates(x.rank());
  for (auto [number, axis] : llvm::enumerate(axes)) {
    shape[axis] = shape[axis] == 0 ? 0 : sizes[axes.size() + number];
    map[axis] =
        sizes[number] + map[axis] * clamp(sizes[2 * axes.size() + number], -kMaxExtent, kMaxExtent);
  }
  return node.view(x, shape, map);
}

Value readBackRange(Node &node) {
  const ElementType type = nn::elementTypeOf(node.input(0));
  auto operand = [&](size_t position) {
    const Tensor scalar = Tensor::input(node, position).reshape({});
    return isFloat(type) ? scalar.widen() : scalar.cast(I64);
  };
  const Tensor start = operand(0), delta = operand(2), span = operand(1) - start;
  const Tensor count = !isFloat(type) ? countSteps(span, delta)
                       : type != F64  ? countFloatSteps(span, delta)
                                      : binary(Max, (span / delta).apply(Ceil), 0).cast(I64);
  const Tensor positions =
      Tensor::iota(node, Expr::coordinate(0), readBack(count, "length"), start.type());
  return (start + positions * delta).cast(type);
}

} // namespace vkmlc
