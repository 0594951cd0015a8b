// Each invocation keeps a list of its share of the boxes that are left, in the result's spare
// elements. A round drops those that the last pick suppresses, and finds the best of the others.

#include "compiler/Codegen/Glsl/ScalarCode.h"
#include "compiler/Codegen/Kernels/Shader.h"

namespace vkmlc::codegen {
namespace {

using enum Function;

class SuppressionWriter {
public:
  SuppressionWriter(ShaderContext &context, int64_t size)
      : context(context), writer(context.writer), size(size),
        node(context.formula.nodes[context.formula.outputs[0].node]), boxCount(node.inner[0]),
        kept(node.extents[2] - boxCount) {}

  void write() {
    const auto spans = llvm::ArrayRef(context.piece.outer).drop_back();
    Guard isRealGroup;
    point = offsetBy(spans, context.launchTiles(lengthsOf(spans), size, isRealGroup));
    writer.statement(text("if (!({0})) return;", writer.condition(isRealGroup)));
    local = context.lane.value_or(context.localId());
    none = writer.integer(boxCount);
    context.declareShared(text("float bestScores[{0}]", size));
    context.declareShared(text("int bestBoxes[{0}]", size));

    const std::string length = writer.declare("int", "length", "0");
    forEach(writer.integer(local), none, size, boxCount, [&](const Expr &box) {
      const std::string isNan = apply(IsNan, {read(0, box)}, ElementType::Bool);
      writer.nest(text("if (!{0})", isNan), [&] { append(length, box); });
    });
    const std::string most =
        writer.define("int", text("min(int({0}), {1})", read(2, 0, 1), writer.integer(kept)));
    const std::string pick = writer.declare("int", "pick", none);
    const std::string count = writer.declare("int", "count", "0");
    writer.nest(text("[[dont_unroll]] for (; {0} < {1}; ++{0})", count, most), [&] {
      findBest(length, pick);
      writer.statement(text("if ({0} == {1}) break;", pick, none));
      writer.nest(text("if ({0} == 0)", writer.integer(local)),
                  [&] { assign(position(count, kept), pick); });
    });
    forEach(text("{0} + {1}", count, writer.integer(local)), writer.integer(kept), size, kept,
            [&](const Expr &at) { assign(at, none); });
  }

private:
  /// A variable that differs between lanes, and lies on an axis of `extent`.
  Expr position(const std::string &value, const Expr &extent) {
    Expr at =
        writer.variable("at", text("max(min({0}, {1}), 0)", value, writer.integer(extent - 1)),
                        {0, extent.range().high - 1});
    context.memory.noteDerived(at, {local});
    return at;
  }

  void forEach(const std::string &first, const std::string &end, int64_t step, const Expr &extent,
               llvm::function_ref<void(const Expr &)> body) {
    const std::string counter = writer.declare("int", "next", first);
    writer.nest(text("[[dont_unroll]] for (; {0} < {1}; {0} += {2})", counter, end, step),
                [&] { body(position(counter, extent)); });
  }

  std::string read(size_t operand, const Expr &box, int64_t part = 0) {
    return context.elements.operand(node.reads[operand], {point[0], point[1], 0, box, part}, {});
  }

  std::string element(const Expr &at) {
    const Storage &storage = context.formula.outputs[0].storage;
    return context.memory.wordInPlace(storage, storage.layout.at({point[0], point[1], at}));
  }

  void assign(const Expr &at, const std::string &value) {
    writer.statement(text("{0} = {1};", element(at), value));
  }

  void append(const std::string &length, const Expr &box) {
    assign(kept + local + position(length, boxCount) * size, writer.integer(box));
    writer.statement(text("++{0};", length));
  }

  std::string apply(Function function, llvm::ArrayRef<std::string> operands,
                    ElementType type = ElementType::F32) {
    return writer.define(glslType(type), callInOrder(function, ElementType::F32, type, operands));
  }

  std::string overlaps(const Expr &a, const Expr &b) {
    auto area = [&](const Expr &box) {
      const std::string height = apply(Sub, {read(1, box, 2), read(1, box, 0)});
      return apply(Mul, {height, apply(Sub, {read(1, box, 3), read(1, box, 1)})});
    };
    auto sharedLength = [&](int64_t axis) {
      const std::string high = apply(Min, {read(1, a, axis + 2), read(1, b, axis + 2)});
      const std::string low = apply(Max, {read(1, a, axis), read(1, b, axis)});
      return apply(Max, {apply(Sub, {high, low}), "0.0"});
    };
    const std::string shared = apply(Mul, {sharedLength(0), sharedLength(1)});
    const std::string united = apply(Sub, {apply(Add, {area(a), area(b)}), shared});
    const std::string ratio = apply(ExactDiv, {shared, united});
    return text("{0} > 0.0 && {1}", shared, apply(Less, {read(2, 0), ratio}, ElementType::Bool));
  }

  /// Replaces `pick` with the next one.
  void findBest(const std::string &length, const std::string &pick) {
    const std::string best = writer.declare("int", "best", none);
    const std::string bestScore = writer.declare("float", "score", "0.0");
    auto consider = [&](const std::string &box, const std::string &score) {
      writer.statement(text("if ({0} != {4} && ({2} == {4} || {1} > {3} || ({1} == {3} && {0} < "
                            "{2}))) {{ {2} = {0}; {3} = {1}; }",
                            box, score, best, bestScore, none));
    };
    const std::string left = writer.declare("int", "left", "0");
    const Expr picked = position(pick, boxCount);
    forEach("0", length, 1, boxCount, [&](const Expr &at) {
      const Expr box = position(element(kept + local + at * size), boxCount);
      const std::string name = writer.integer(box), score = read(0, box);
      const std::string stays = text("if ({0} == {1} || !({0} == {2} || ({3})))", pick, none, name,
                                     overlaps(box, picked));
      writer.nest(stays, [&] {
        append(left, box);
        consider(name, score);
      });
    });
    writer.statement(text("{0} = {1};", length, left));

    const std::string own = writer.integer(local);
    auto publish = [&] {
      writer.statement(text("bestBoxes[{0}] = {1}; bestScores[{0}] = {2};", own, best, bestScore));
    };
    publish();
    for (int64_t distance = size / 2; distance > 0; distance /= 2) {
      writer.statement("barrier();");
      writer.nest(text("if ({0} < {1})", own, distance), [&] {
        const std::string other = writer.integer(local + distance);
        consider(text("bestBoxes[{0}]", other), text("bestScores[{0}]", other));
        publish();
      });
    }
    writer.statement(text("barrier(); {0} = bestBoxes[0]; barrier();", pick));
  }

  ShaderContext &context;
  CodeWriter &writer;
  int64_t size;
  const FormulaNode &node;
  Expr boxCount, kept, local;
  /// The image and the class.
  Index point;
  /// What stands for no box.
  std::string none;
};

} // namespace

void writeTemplate(ShaderContext &context, const Suppression &schedule) {
  SuppressionWriter(context, schedule.workgroupSize).write();
}

} // namespace vkmlc::codegen
