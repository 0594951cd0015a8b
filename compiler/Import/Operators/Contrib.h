// ONNX Runtime's own operators, which ONNX has no schemas for.
#pragma once

#include "compiler/Import/Onnx/Node.h"

namespace vkmlc {

/// Each is a list of words. `name?` is optional, and `name*` repeats. An attribute is
/// `name=DEFAULT`, whose type is that of the number, or `name:TYPE` with no default, for one of
/// ONNX's types of attributes. Of those, only an `int` must be given.
struct ContribForm {
  llvm::StringLiteral inputs, outputs, attributes;
};

/// An attribute that the form lacks is refused, since it might change the result.
const onnx::OpSchema &makeSchema(const ContribForm &form);

template <const ContribForm &Form>
const onnx::OpSchema &schemaFor() {
  static const onnx::OpSchema &schema = makeSchema(Form);
  return schema;
}

/// Refuses the node if it has any of these inputs.
void refuseInputs(const Node &node, const ContribForm &form, llvm::ArrayRef<size_t> positions);
/// `x` plus the input at `position`, a list along its last axis, if the node has that.
mlir::Value addBias(Node &node, mlir::Value x, size_t position);

/// The zero point may be null.
struct Quantized {
  mlir::Value codes, scale, zeroPoint;
};

/// A matmul in integers, whose sums are then scaled.
mlir::Value multiplyToFloat(Node &node, const Quantized &a, const Quantized &b);

} // namespace vkmlc
