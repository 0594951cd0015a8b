// The bins of regions, each of which walks as many samples as its region says.

#include "compiler/Codegen/Kernels/Elements.h"
#include "compiler/Codegen/Kernels/Functions.h"

namespace vkmlc::codegen {
namespace {

using enum Function;

/// The samples of a bin along one axis of the image.
class Samples {
public:
  struct Tap {
    Value pixel, weight;
  };

  /// A region may be far larger than the image, so samples that lie well outside are passed over.
  Samples(KernelBuilder &builder, ElementType type, const Value &corner, Value binSize,
          Value sampleCount, const Expr &bin, const Expr &extent)
      : builder(builder), type(type), size(std::move(binSize)), count(std::move(sampleCount)),
        length(real(builder.integer(extent))),
        start(apply(Add, {corner, apply(Mul, {real(builder.integer(bin)), size})})) {
    const Value density = apply(Min, {apply(Div, {count, size}), number(2)});
    auto sampleAt = [&](const Value &position, double margin) {
      const Value at = apply(Floor, apply(Mul, {apply(Sub, {position, start}), density}));
      return apply(Min, {apply(Max, {apply(Add, {at, number(margin)}), number(0)}), count});
    };
    const Value isLong = builder.let(count > number(1));
    first = builder.let(choose(isLong, sampleAt(number(-1), -2), number(0)));
    const Value end = builder.let(choose(isLong, sampleAt(length, 3), count));
    const Value walked =
        apply(Min, {apply(Sub, {end, first}), builder.let(length * number(2) + number(8))});
    walkedCount = builder.let(choose(walked > number(0), as(kInt, walked), 0));
  }

  void forEach(llvm::function_ref<void(const std::array<Tap, 2> &)> body) {
    const Value step = builder.declare("sample", 0);
    builder.onlyIf(walkedCount > 0, [&] {
      const Value goesOn = builder.declare("more", boolLiteral(true));
      builder.repeatWhile(goesOn, [&] {
        body(tapsOf(step));
        builder.assign(step, step + 1);
        builder.assign(goesOn, step < walkedCount);
      });
    });
  }

  Value walkedCount;

private:
  std::array<Tap, 2> tapsOf(const Value &step) {
    const Value middle = apply(Add, {apply(Add, {first, real(step)}), number(0.5)});
    const Value at = apply(Add, {start, apply(Div, {apply(Mul, {middle, size}), count}, true)});
    const Value isNear = builder.let(at >= number(-1) && at <= length);
    const Value onImage = builder.let(
        choose(isNear, call("max", {call("min", {at, length - number(1)}), number(0)}), number(0)));
    const Value low = builder.let(as(kInt, onImage)), past = builder.let(onImage - real(low));
    return {{{low, builder.let(choose(isNear, number(1) - past, number(0)))},
             {builder.let(low + 1), past}}};
  }

  Value number(double value) const { return literal(type, {.real = value}); }
  Value real(const Value &whole) { return builder.let(as(heldType(type), whole)); }
  Value apply(Function function, llvm::ArrayRef<Value> operands, bool isExact = false) {
    return builder.let(applyInOrder(function, type, type, operands, isExact));
  }

  KernelBuilder &builder;
  ElementType type;
  Value size, count, length, start, first;
};

} // namespace

Values ElementWriter::align(const FormulaNode &node, llvm::ArrayRef<Result *> results,
                            const Index &inputs) {
  const Result &leader = *results[0];
  auto field = [&](int64_t number) {
    Index point = leader.index;
    point.append({0, 0, 0, number});
    return element(node.reads[1].node, compose(node.reads[1].map, point), leader.site).value;
  };
  auto along = [&](int64_t axis) {
    const Value corner = field(2 - axis), size = field(4 - axis), count = field(6 - axis);
    return Samples(builder, node.type, corner, size, count, leader.index[2 + axis],
                   node.inner[1 + axis]);
  };
  auto position = [&](const Value &value, const Expr &length) {
    Expr at = builder.variable("at", clampToAxis(value, builder.integer(length - 1)),
                               {0, std::max<int64_t>(length.range().high - 1, 0)});
    memory.noteDerived(at, inputs);
    return at;
  };
  Samples rows = along(0), columns = along(1);
  const Expr image = position(as(kInt, field(0)), node.inner[0]);
  const Value zero = literal(node.type, {});
  const Value identity =
      builder.let(choose(rows.walkedCount > 0 && columns.walkedCount > 0,
                         literal(node.type, identityOf(node.function, node.type)), zero));
  Values totals;
  for (size_t i = 0; i < results.size(); ++i)
    totals.push_back(builder.declare("acc", identity));

  auto add = [&](const Samples::Tap &row, const Samples::Tap &column) {
    const Index pixel = {image, position(row.pixel, node.inner[1]),
                         position(column.pixel, node.inner[2]), 0};
    const Value weight = builder.let(row.weight * column.weight);
    // A weight of zero leaves out a pixel that is not finite.
    const Value counts = builder.let(weight > zero);
    for (auto [total, result] : llvm::zip_equal(totals, results)) {
      Index point = result->index;
      point.append(pixel);
      const Read &source = node.reads[0];
      const Value value = element(source.node, compose(source.map, point), result->site).value;
      const Value term = builder.let(choose(counts, weight * value, zero));
      builder.assign(total, accumulate(node.function, node.type, total, term));
    }
  };
  rows.forEach([&](const auto &rowTaps) {
    columns.forEach([&](const auto &columnTaps) {
      for (const Samples::Tap &row : rowTaps)
        for (const Samples::Tap &column : columnTaps)
          add(row, column);
    });
  });
  return totals;
}

} // namespace vkmlc::codegen
