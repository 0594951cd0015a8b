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

mlir::FailureOr<Expr> parseExpr(mlir::AsmParser &parser);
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

/// Those in the types and attributes of `op` and of all inside it.
std::set<Expr> symbolsIn(mlir::Operation *op);

/// The counts of the function that `op` is, or stands in.
Shape countsOf(mlir::Operation *op);

/// The model's names for a function's arguments and results.
inline constexpr llvm::StringLiteral kNameAttr = "nn.name";
/// On a function: the guards that its sizes must pass, and what set the ends of its symbols'
/// ranges.
inline constexpr llvm::StringLiteral kGuardsAttr = "nn.guards", kRangeRulesAttr = "nn.range_rules";
/// On a function: the symbols whose values stay on the device.
inline constexpr llvm::StringLiteral kCountsAttr = "nn.counts";
/// On a function that runs once for each tile: the symbol that counts the runs, and their number.
inline constexpr llvm::StringLiteral kRepeatsAttr = "nn.repeats";
/// On a result of such a function: the shape of the whole output, and where the result lies in it.
inline constexpr llvm::StringLiteral kWholeAttr = "nn.whole", kOffsetsAttr = "nn.offsets";
/// On an argument of float32 [height, width, 4], on a result of [height, width] whose elements are
/// whole pixels, and on their ports: kernels reach an image there.
inline constexpr llvm::StringLiteral kImageAttr = "nn.image";
/// On a result that is state: the number of the argument that it becomes in the next run.
inline constexpr llvm::StringLiteral kFeedsAttr = "nn.feeds";
/// On a result that is a list of words: the type of the tensor whose elements are packed in them.
inline constexpr llvm::StringLiteral kPacksAttr = "nn.packs";
/// On an argument or a result that passes between segments: the number of its carried buffer.
inline constexpr llvm::StringLiteral kCarriedAttr = "nn.carried";
/// On an argument of the last segment that earlier ones read too.
inline constexpr llvm::StringLiteral kReadEarlierAttr = "nn.read_earlier";
/// On a concat that appends to its first part where that lies: the number of the result that it is.
inline constexpr llvm::StringLiteral kGrowsAttr = "nn.grows";
/// On a fused op that has enough bindings only if one reaches all that it reads in the arena.
inline constexpr llvm::StringLiteral kSharesArenaAttr = "nn.shares_arena_binding";
/// On an op whose result is rounded to float16 if it is stored in the arena or the weights.
inline constexpr llvm::StringLiteral kFp16Attr = "nn.fp16";
/// On a gather or a `require`: the words with which a run fails there.
inline constexpr llvm::StringLiteral kFailureAttr = "nn.failure";
/// On a gather that can fail: a negative index does too.
inline constexpr llvm::StringLiteral kFromStartAttr = "nn.from_start";
/// On an elementwise op whose last bit reaches a rounding or a comparison.
inline constexpr llvm::StringLiteral kExactAttr = "nn.exact";
/// On a convolution that must not be Winograd's, which spreads a NaN over a whole tile.
inline constexpr llvm::StringLiteral kDirectAttr = "nn.direct";
/// On a product: i8 if that holds both factors, or f16 if they may be rounded to it.
inline constexpr llvm::StringLiteral kFactorsAttr = "nn.factors";
/// On an op whose result is stored: the offset in memory of the element at d0, d1, ...
inline constexpr llvm::StringLiteral kLayoutAttr = "nn.layout";

} // namespace vkmlc::nn

#include "dialects/NN/NNInterfaces.h.inc"

#define GET_OP_CLASSES
#include "dialects/NN/NNOps.h.inc"
