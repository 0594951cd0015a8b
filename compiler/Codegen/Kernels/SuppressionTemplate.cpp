// Each invocation keeps a list of its share of the boxes that are left, in the result's spare
// elements. A round drops those that the last pick suppresses, and finds the best of the others.

#include "compiler/Codegen/Kernels/Functions.h"
#include "compiler/Codegen/Kernels/Templates.h"

namespace vkmlc::codegen {
namespace {

using enum Function;

class SuppressionWriter {
public:
  SuppressionWriter(KernelContext &context, int64_t size)
      : context(context), builder(context.builder), size(size),
        node(context.formula.nodes[context.formula.outputs[0].node]), boxCount(node.inner[0]),
        kept(node.extents[2] - boxCount) {}

  void write() {
    const auto spans = llvm::ArrayRef(context.piece.outer).drop_back();
    Guard isRealGroup;
    point = offsetBy(spans, context.launchTiles(lengthsOf(spans), size, isRealGroup));
    builder.returnIf(!builder.condition(isRealGroup));
    local = context.lane.value_or(context.localId());
    none = builder.integer(boxCount);

    const Value length = builder.declare("length", 0);
    forEach(builder.integer(local), none, size, boxCount, [&](const Expr &box) {
      builder.onlyIf(!apply(IsNan, {read(0, box)}), [&] { append(length, box); });
    });
    const Value most = builder.let(call("min", {as(kInt, read(2, 0, 1)), builder.integer(kept)}));
    const Value pick = builder.declare("pick", none), count = builder.declare("count", 0);
    builder.countUp(count, most, 1, Statement::LoopForm::Rolled, [&] {
      findBest(length, pick);
      builder.breakIf(equal(pick, none));
      builder.onlyIf(equal(builder.integer(local), 0),
                     [&] { builder.assign(element(position(count, kept)), pick); });
    });
    forEach(count + builder.integer(local), builder.integer(kept), size, kept,
            [&](const Expr &at) { builder.assign(element(at), none); });
  }

private:
  /// A variable that differs between lanes, and lies on an axis of `extent`.
  Expr position(const Value &value, const Expr &extent) {
    Expr at = builder.variable("at", clampToAxis(value, builder.integer(extent - 1)),
                               {0, extent.range().high - 1});
    context.memory.noteDerived(at, {local});
    return at;
  }

  void forEach(const Value &first, const Value &end, int64_t step, const Expr &extent,
               llvm::function_ref<void(const Expr &)> body) {
    const Value counter = builder.declare("next", first);
    builder.countUp(counter, end, step, Statement::LoopForm::Rolled,
                    [&] { body(position(counter, extent)); });
  }

  Value read(size_t operand, const Expr &box, int64_t part = 0) {
    return context.elements.operand(node.reads[operand], {point[0], point[1], 0, box, part}, {});
  }

  Value element(const Expr &at) {
    const Storage &storage = context.formula.outputs[0].storage;
    return context.memory.wordInPlace(storage, storage.layout.at({point[0], point[1], at}));
  }

  void append(const Value &length, const Expr &box) {
    const Expr at = kept + local + position(length, boxCount) * size;
    const Value number = builder.integer(box);
    builder.assign(element(at), number);
    builder.assign(length, length + 1);
  }

  Value apply(Function function, llvm::ArrayRef<Value> operands) {
    return builder.let(applyInOrder(function, ElementType::F32, ElementType::F32, operands));
  }

  Value overlaps(const Expr &a, const Expr &b) {
    auto area = [&](const Expr &box) {
      const Value height = apply(Sub, {read(1, box, 2), read(1, box, 0)});
      return apply(Mul, {height, apply(Sub, {read(1, box, 3), read(1, box, 1)})});
    };
    auto sharedLength = [&](int64_t axis) {
      const Value high = apply(Min, {read(1, a, axis + 2), read(1, b, axis + 2)});
      const Value low = apply(Max, {read(1, a, axis), read(1, b, axis)});
      return apply(Max, {apply(Sub, {high, low}), 0.0F});
    };
    const Value shared = apply(Mul, {sharedLength(0), sharedLength(1)});
    const Value united = apply(Sub, {apply(Add, {area(a), area(b)}), shared});
    const Value ratio = apply(ExactDiv, {shared, united});
    return shared > 0.0F && builder.let(read(2, 0) < ratio);
  }

  /// Replaces `pick` with the next one.
  void findBest(const Value &length, const Value &pick) {
    const Value best = builder.declare("best", none);
    const Value bestScore = builder.declare("score", 0.0F);
    auto consider = [&](const Value &box, const Value &score) {
      const Value isBetter =
          equal(best, none) || score > bestScore || (equal(score, bestScore) && box < best);
      builder.onlyIf(notEqual(box, none) && isBetter, [&] {
        builder.assign(best, box);
        builder.assign(bestScore, score);
      });
    };
    const Value left = builder.declare("left", 0);
    const Expr picked = position(pick, boxCount);
    forEach(0, length, 1, boxCount, [&](const Expr &at) {
      const Expr box = position(element(kept + local + at * size), boxCount);
      const Value number = builder.integer(box), score = read(0, box);
      builder.onlyIf(equal(pick, none) || !(equal(pick, number) || overlaps(box, picked)), [&] {
        append(left, box);
        consider(number, score);
      });
    });
    builder.assign(length, left);

    const Value bestBoxes = sharedArray(kInt, "bestBoxes", {size}),
                bestScores = sharedArray(kFloat, "bestScores", {size}),
                own = builder.integer(local);
    auto publish = [&] {
      builder.assign(bestBoxes[own], best);
      builder.assign(bestScores[own], bestScore);
    };
    publish();
    for (int64_t distance = size / 2; distance > 0; distance /= 2) {
      builder.barrier();
      builder.onlyIf(own < distance, [&] {
        const Value other = builder.integer(local + distance);
        consider(bestBoxes[other], bestScores[other]);
        publish();
      });
    }
    builder.barrier();
    builder.assign(pick, bestBoxes[0]);
    builder.barrier();
  }

  KernelContext &context;
  KernelBuilder &builder;
  int64_t size;
  const FormulaNode &node;
  Expr boxCount, kept, local;
  /// The image and the class.
  Index point;
  /// What stands for no box.
  Value none;
};

} // namespace

void writeSuppression(KernelContext &context, int64_t workgroupSize) {
  SuppressionWriter(context, workgroupSize).write();
}

} // namespace vkmlc::codegen
