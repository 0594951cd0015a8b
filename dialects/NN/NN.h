#pragma once

#include "dialects/Expr/Shape.h"
#include "dialects/NN/Scalar.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "llvm/Support/Error.h"

#include <array>

#include "dialects/NN/NNDialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/NN/NNTypes.h.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/NN/NNAttrs.h.inc"

namespace vkmlc::nn {

mlir::FailureOr<Shape> parseExprList(mlir::AsmParser &parser);
mlir::FailureOr<Function> parseFunction(mlir::AsmParser &parser);

mlir::Type toBuiltin(mlir::MLIRContext *context, ElementType type);
std::optional<ElementType> fromBuiltin(mlir::Type type);
/// The nn type for a builtin tensor type, or that type itself if there is none.
mlir::Type typeOfConstant(mlir::Type builtinTensor);

inline TensorType typeOf(mlir::Value value) { return mlir::cast<TensorType>(value.getType()); }
inline const Shape &shapeOf(mlir::Value value) { return typeOf(value).getShape(); }
inline int64_t rankOf(mlir::Value value) { return typeOf(value).getRank(); }
inline ElementType elementTypeOf(mlir::Value value) { return typeOf(value).getElementType(); }

mlir::LogicalResult verifyInferredType(mlir::Operation *op);
/// Checks the body of an op that stands for one kernel.
mlir::LogicalResult verifyKernelBody(mlir::Operation *op);

/// The model's names for a function's arguments and results.
inline constexpr llvm::StringLiteral kNameAttr = "nn.name";
/// On an op whose result is stored: the offset in memory of the element at d0, d1, ...
inline constexpr llvm::StringLiteral kLayoutAttr = "nn.layout";

} // namespace vkmlc::nn

#include "dialects/NN/NNInterfaces.h.inc"

#define GET_OP_CLASSES
#include "dialects/NN/NNOps.h.inc"
