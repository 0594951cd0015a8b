// ONNX Runtime's own operators, which ONNX has no schemas for.
#pragma once

#include "compiler/Import/Onnx/Node.h"

namespace vkmlc {

/// Each is a list of words. `name?` is optional, and `name*` repeats. An attribute is
/// `name=DEFAULT`, whose type is that of the number, or `name:int`, `name:ints` or `name:string`
/// with no default.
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

} // namespace vkmlc
