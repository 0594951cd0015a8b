// An invocation has one target, and raises the element there to its own number. A maximum does not
// depend on the order of the invocations.

#include "compiler/Codegen/Kernels/Templates.h"

namespace vkmlc::codegen {

void writeInversion(KernelContext &context, int64_t workgroupSize) {
  KernelBuilder &builder = context.builder;
  const Formula::Output &output = context.formula.outputs[0];
  const FormulaNode &node = context.formula.nodes[output.node];
  const Span &written = context.piece.outer[node.axis];
  const Expr &count = node.inner[0];
  llvm::SmallVector<Span> spans = context.piece.outer;
  spans[node.axis] = {0, count};
  const Expr total = product(lengthsOf(spans));
  const Expr group = context.launch(ceilDiv(total, workgroupSize), workgroupSize);
  const Expr local = context.lane.value_or(context.localId());
  auto position = [&](const Value &value, const Expr &extent) {
    Expr at = builder.variable("at", clampToAxis(value, builder.integer(extent - 1)),
                               {0, extent.range().high - 1});
    context.memory.noteDerived(at, {local});
    return at;
  };
  // Spare invocations repeat the last, which changes nothing.
  const Expr number = position(builder.integer(group * workgroupSize + local), total);
  Index index = offsetBy(spans, delinearize(number, lengthsOf(spans)));
  auto targetOf = [&](const Expr &writer) {
    Index point = index;
    point.push_back(writer);
    return context.elements.operand(node.reads[0], point, {});
  };
  const Value own = builder.integer(index[node.axis]), target = targetOf(index[node.axis]);

  builder.onlyIf(
      target >= builder.integer(written.start) && target < builder.integer(written.end()), [&] {
        Index place = index;
        place[node.axis] = position(target, node.extents[node.axis]);
        const Value word =
            context.memory.wordInPlace(output.storage, output.storage.layout.at(place));
        // What was there may be left over from another tensor. A larger number stands only if it is
        // a true writer's, and once a true writer's is there no other kind can follow.
        const Value old = builder.declare("old", call("atomicMax", {word, own}));
        const Value itsTarget = targetOf(position(old, count));
        builder.onlyIf(
            old > own && (old >= builder.integer(count) || notEqual(itsTarget, target)), [&] {
              const Value seen = builder.declare("seen", call("atomicCompSwap", {word, old, own}));
              builder.onlyIf(notEqual(seen, old),
                             [&] { builder.evaluate(call("atomicMax", {word, own})); });
            });
      });
}

} // namespace vkmlc::codegen
