// The functions of single elements, on each of ONNX's types. An operand may be repeated, so it
// should be a variable or a literal.
#pragma once

#include "compiler/Codegen/Kernels/Conversions.h"

namespace vkmlc::codegen {

/// One of the model's own elementwise ops, which no driver regroups with its neighbours.
/// `operandType` is that of the last operand. If it `isExact`, a quotient, a root, an exponential
/// or a logarithm is exact wherever a float can hold the result.
Value applyInOrder(Function function, ElementType operandType, ElementType resultType,
                   llvm::ArrayRef<Value> operands, bool isExact = false);
/// A step of a reduction or a matmul, which a driver may regroup or fuse.
Value accumulate(Function combiner, ElementType type, const Value &a, const Value &b);
/// An index of type int32 or int64 as an int, saturated.
Value toIndex(ElementType type, const Value &value);

} // namespace vkmlc::codegen
