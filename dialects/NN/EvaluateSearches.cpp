// The reference for searches, which sorts and walks where kernels bisect.

#include "dialects/NN/Cells.h"
#include "dialects/NN/Evaluate.h"

#include <cmath>

using namespace mlir;

namespace vkmlc::nn {
namespace {

/// The elements of a tensor along one axis.
struct Line {
  /// `index` is 0 on `axis`. Axes of length 1 stretch.
  Line(const HostTensor &tensor, ArrayRef<int64_t> index, int64_t axis)
      : length(tensor.getExtents()[axis]),
        stride(product(ArrayRef(tensor.getExtents()).drop_front(axis + 1))) {
    for (auto [position, extent] : llvm::zip_equal(index, tensor.getExtents()))
      start = start * extent + (extent == 1 ? 0 : position);
  }

  int64_t operator[](int64_t position) const { return start + position * stride; }

  int64_t length, stride, start = 0;
};

void forEachLine(Extents extents, int64_t axis, function_ref<void(ArrayRef<int64_t>)> visit) {
  extents[axis] = 1;
  forEachIndex(extents, visit);
}

/// `a` and `b` are the offsets of two boxes' corners.
bool overlapBeyond(const HostTensor &corners, int64_t a, int64_t b, double limit) {
  auto at = [&](int64_t offset) { return static_cast<float>(corners.get(offset).real); };
  auto area = [&](int64_t box) { return (at(box + 2) - at(box)) * (at(box + 3) - at(box + 1)); };
  float shared = 1;
  for (const int64_t axis : {0, 1})
    shared *= std::max(
        std::min(at(a + axis + 2), at(b + axis + 2)) - std::max(at(a + axis), at(b + axis)), 0.0F);
  return shared > 0 && shared / (area(a) + area(b) - shared) > limit;
}

struct Tap {
  int64_t pixel;
  double weight;
};

/// Two for each sample of a bin along one axis. Those far outside the image are given only once.
std::vector<Tap> listTaps(ElementType type, double corner, double size, double count, int64_t bin,
                          int64_t length) {
  auto rounded = [&](double value) { return type == ElementType::F32 ? float(value) : value; };
  const double start = rounded(corner + rounded(double(bin) * size));
  const double skipped = std::max(std::floor((-2 - start) * count / size) - 2, 0.0);
  std::vector<Tap> taps;
  for (int64_t i = 0; double(i) + skipped < count && i < 2 * length + 16; ++i) {
    const double at = rounded(start + rounded(rounded((double(i) + skipped + 0.5) * size) / count));
    const double isNear = at >= -1 && at <= double(length) ? 1 : 0;
    const double clamped = isNear == 0 ? 0 : std::max(std::min(at, double(length - 1)), 0.0);
    const auto low = static_cast<int64_t>(clamped);
    taps.push_back({low, isNear * (double(low) + 1 - clamped)});
    taps.push_back({low + 1, isNear * (clamped - double(low))});
  }
  return taps;
}

} // namespace

void evaluateMerge(MergeOp op, ArrayRef<HostTensor> operands, HostTensor &result) {
  const HostTensor &order = operands[0], &keys = operands[1];
  const auto axis = static_cast<int64_t>(op.getAxis());
  const int64_t run = op.getRun().constantPart(), kept = op.getKept().constantPart();
  forEachLine(result.getExtents(), axis, [&](ArrayRef<int64_t> index) {
    const Line from(order, index, axis), keyed(keys, index, axis), to(result, index, axis);
    auto precedes = [&](int64_t first, int64_t second) {
      Scalar a = keys.get(keyed[std::clamp<int64_t>(first, 0, keyed.length - 1)]);
      Scalar b = keys.get(keyed[std::clamp<int64_t>(second, 0, keyed.length - 1)]);
      if (op.getDescending())
        std::swap(a, b);
      if (isFloat(keys.getType()) && std::isnan(b.real))
        return !std::isnan(a.real);
      return apply(Function::Less, keys.getType(), ElementType::Bool, {a, b}).integer != 0;
    };
    std::vector<int64_t> pair;
    for (int64_t start = 0, end = 0; start < from.length; start += 2 * run) {
      pair.clear();
      for (int64_t i = start; i < std::min(start + 2 * run, from.length); ++i)
        pair.push_back(order.get(from[i]).integer);
      std::ranges::stable_sort(pair, precedes);
      for (int64_t i = 0; i < std::min(std::ssize(pair), kept) && end < to.length; ++i)
        result.set(to[end++], {.integer = pair[i]});
    }
  });
}

void evaluateScatter(ScatterOp op, ArrayRef<HostTensor> operands, HostTensor &result) {
  const HostTensor &base = operands[0], &updates = operands[1], &targets = operands[2];
  const auto axis = static_cast<int64_t>(op.getAxis());
  const ElementType type = result.getType();
  for (int64_t offset = 0; offset < result.getElementCount(); ++offset)
    result.set(offset, base.get(offset));
  forEachLine(result.getExtents(), axis, [&](ArrayRef<int64_t> index) {
    const Line from(updates, index, axis), aimed(targets, index, axis), to(result, index, axis);
    for (int64_t i = 0; i < from.length; ++i) {
      const int64_t target = targets.get(aimed[i]).integer;
      if (target < 0 || target >= to.length)
        continue;
      const Scalar update = updates.get(from[i]);
      result.set(to[target],
                 op.getCombiner() == Function::Copy
                     ? update
                     : apply(op.getCombiner(), type, type, {result.get(to[target]), update}));
    }
  });
}

void evaluateInvert(InvertOp op, const HostTensor &targets, HostTensor &result) {
  const auto axis = static_cast<int64_t>(op.getAxis());
  forEachLine(result.getExtents(), axis, [&](ArrayRef<int64_t> index) {
    const Line from(targets, index, axis), to(result, index, axis);
    for (const int64_t position : llvm::seq(to.length))
      result.set(to[position], {.integer = -1});
    for (const int64_t writer : llvm::seq(from.length))
      if (const int64_t target = targets.get(from[writer]).integer;
          target >= 0 && target < to.length)
        result.set(to[target], {.integer = writer});
  });
}

void evaluateAlign(AlignOp op, ArrayRef<HostTensor> operands, HostTensor &result) {
  const HostTensor &source = operands[0];
  const ElementType type = result.getType();
  const Extents &extents = source.getExtents();
  int64_t offset = 0;
  forEachIndex(result.getExtents(), [&](ArrayRef<int64_t> index) {
    auto field = [&](int64_t number) { return operands[1].get(index[0] * 7 + number).real; };
    const int64_t plane = static_cast<int64_t>(field(0)) * extents[1] + index[1];
    const auto columns = listTaps(type, field(1), field(3), field(5), index[3], extents[3]);
    std::optional<Scalar> total;
    for (const Tap &row : listTaps(type, field(2), field(4), field(6), index[2], extents[2]))
      for (const Tap &column : columns) {
        Scalar term{.real = row.weight * column.weight};
        if (term.real > 0)
          term.real *=
              source.get((plane * extents[2] + row.pixel) * extents[3] + column.pixel).real;
        total = total ? apply(op.getCombiner(), ElementType::F64, ElementType::F64, {*total, term})
                      : term;
      }
    result.set(offset++, total.value_or(Scalar{}));
  });
}

void evaluateRecur(RecurOp op, ArrayRef<HostTensor> operands, HostTensor &result) {
  const HostTensor &terms = operands[0], &weights = operands[1], &initial = operands[2];
  const Cell &cell = *findCell(op.getCell());
  const Extents &extents = result.getExtents();
  const int64_t lineCount = extents[2] * extents[3], width = extents[4];
  const int64_t sumCount = weights.getExtents()[1], depth = weights.getExtents()[2];
  auto apply64 = [](Function function, double a, double b) {
    const std::array<Scalar, 2> both = {Scalar{.real = a}, Scalar{.real = b}};
    return apply(function, ElementType::F64, ElementType::F64,
                 ArrayRef(both).take_front(info(function).arity))
        .real;
  };
  for (const int64_t line : llvm::seq(lineCount)) {
    auto stateAt = [&](int64_t state, int64_t unit) {
      return (state * lineCount + line) * width + unit;
    };
    std::array<std::vector<double>, 2> states;
    for (const int64_t state : llvm::seq(cell.stateCount))
      for (const int64_t unit : llvm::seq(width))
        states[state].push_back(initial.get(stateAt(state, unit)).real);
    states[1].resize(width);
    for (const int64_t step : llvm::seq(extents[0])) {
      auto termOf = [&](int64_t gate, int64_t unit) {
        return terms.get((step * lineCount + line) * sumCount + gate * width + unit).real;
      };
      auto multiply = [&](ArrayRef<double> hidden, int64_t gate, int64_t unit) {
        const int64_t row = (line / extents[3] * sumCount + gate * width + unit) * depth;
        double sum = 0;
        for (const int64_t k : llvm::seq(depth))
          sum += weights.get(row + k).real * (k < width ? hidden[k] : 1);
        return sum;
      };
      const std::vector<double> hidden = states[0];
      std::vector<double> reset = hidden;
      for (int64_t unit = 0; cell.resetsState() && unit < width; ++unit)
        reset[unit] *= apply64(Function::Sigmoid, termOf(1, unit) + multiply(hidden, 1, unit), 0);
      for (const int64_t unit : llvm::seq(width)) {
        std::array<double, 4> given{}, sums{};
        for (const int64_t gate : llvm::seq(cell.gateCount)) {
          given[gate] = termOf(gate, unit);
          sums[gate] = multiply(gate == 2 ? reset : hidden, gate, unit);
        }
        const std::array<double, 2> next =
            cell.step<double>(given, sums, {hidden[unit], states[1][unit]}, 0.0, apply64);
        for (const int64_t state : llvm::seq(cell.stateCount)) {
          states[state][unit] = next[state];
          result.set(step * initial.getElementCount() + stateAt(state, unit),
                     {.real = next[state]});
        }
      }
    }
  }
}

void evaluateSuppress(ArrayRef<HostTensor> operands, HostTensor &result) {
  const HostTensor &scores = operands[0], &corners = operands[1], &limits = operands[2];
  forEachLine(result.getExtents(), 2, [&](ArrayRef<int64_t> index) {
    const Line scored(scores, index, 2), to(result, index, 2);
    auto rankOf = [&](int64_t box) { return -scores.get(scored[box]).real; };
    auto offsetOf = [&](int64_t box) { return (index[0] * scored.length + box) * 4; };
    auto order = llvm::filter_to_vector(llvm::to_vector(llvm::seq(scored.length)),
                                        [&](int64_t box) { return !std::isnan(rankOf(box)); });
    std::ranges::stable_sort(order, {}, rankOf);
    const double most = std::min(limits.get(1).real, double(to.length - scored.length));
    std::vector<int64_t> picks;
    for (const int64_t box : order)
      if (double(picks.size()) < most && llvm::none_of(picks, [&](int64_t pick) {
            return overlapBeyond(corners, offsetOf(box), offsetOf(pick), limits.get(0).real);
          }))
        picks.push_back(box);
    picks.resize(to.length, scored.length);
    for (const int64_t position : llvm::seq(to.length))
      result.set(to[position], {.integer = picks[position]});
  });
}

} // namespace vkmlc::nn
