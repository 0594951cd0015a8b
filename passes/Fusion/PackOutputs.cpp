#include "dialects/Plan/Plan.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_PACKOUTPUTS
#include "passes/Passes.h.inc"

namespace {

/// Vulkan promises no store of less than a word, so one invocation collects all of a word's
/// elements. The last word is filled up with zeros.
Value pack(nn::Builder &builder, Value value) {
  const nn::TensorType type = nn::typeOf(value), words = plan::storedType(type);
  if (type.isEmpty())
    return builder.splat(words.getElementType(), words.getShape(), {});
  const int64_t perWord = 4 / info(type.getElementType()).byteCount;
  const Expr count = product(type.getShape());
  const Value flat = builder.reshape(value, {count});
  const Value fill = mod(count, perWord) == 0 ? Value() : builder.scalar(value, 0);
  Value word;
  for (int64_t part = 0; part < perWord; ++part) {
    const Value element =
        builder.view(flat, words.getShape(), {Expr::coordinate(0) * perWord + part}, fill);
    const Value bits = builder.cast(element, words.getElementType(), Function::BitCast);
    const int64_t distance = 32 / perWord * part;
    word = part == 0 ? bits
                     : builder.apply(Function::BitOr, word,
                                     builder.apply(Function::ShiftLeft, bits, double(distance)));
  }
  return word;
}

struct PackOutputsPass : impl::PackOutputsBase<PackOutputsPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    Operation *terminator = function.front().getTerminator();
    OpBuilder ops(terminator);
    for (OpOperand &output : terminator->getOpOperands()) {
      const nn::TensorType type = nn::typeOf(output.get());
      if (plan::storedType(type) == type ||
          function.getResultAttr(output.getOperandNumber(), nn::kOutputAttr))
        continue;
      nn::Builder builder(ops, output.get().getLoc());
      output.set(pack(builder, output.get()));
      function.setResultAttr(output.getOperandNumber(), nn::kPacksAttr, TypeAttr::get(type));
    }
    function.setFunctionType(
        ops.getFunctionType(function.getArgumentTypes(), terminator->getOperandTypes()));
  }
};

} // namespace
} // namespace vkmlc
