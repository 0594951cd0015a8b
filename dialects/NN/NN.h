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

#define GET_TYPEDEF_CLASSES
#include "dialects/NN/NNTypes.h.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/NN/NNAttrs.h.inc"

#include "dialects/NN/NNDialect.h.inc"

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

// The names of the discardable attributes. NNBase.td says what each means.
inline constexpr auto kTargetsAttr = NNDialect::TargetsAttrHelper::getNameStr();
inline constexpr auto kGuardsAttr = NNDialect::GuardsAttrHelper::getNameStr();
inline constexpr auto kRangeRulesAttr = NNDialect::RangeRulesAttrHelper::getNameStr();
inline constexpr auto kCountsAttr = NNDialect::CountsAttrHelper::getNameStr();
inline constexpr auto kStepSizesAttr = NNDialect::StepSizesAttrHelper::getNameStr();
inline constexpr auto kRepeatsAttr = NNDialect::RepeatsAttrHelper::getNameStr();
inline constexpr auto kNameAttr = NNDialect::NameAttrHelper::getNameStr();
inline constexpr auto kCarriedAttr = NNDialect::CarriedAttrHelper::getNameStr();
inline constexpr auto kImageAttr = NNDialect::ImageAttrHelper::getNameStr();
inline constexpr auto kStateAttr = NNDialect::StateAttrHelper::getNameStr();
inline constexpr auto kOutputAttr = NNDialect::OutputAttrHelper::getNameStr();
inline constexpr auto kGrowthAxisAttr = NNDialect::GrowthAxisAttrHelper::getNameStr();
inline constexpr auto kOverwritesAttr = NNDialect::OverwritesAttrHelper::getNameStr();
inline constexpr auto kFeedsAttr = NNDialect::FeedsAttrHelper::getNameStr();
inline constexpr auto kPacksAttr = NNDialect::PacksAttrHelper::getNameStr();
inline constexpr auto kWholeAttr = NNDialect::WholeAttrHelper::getNameStr();
inline constexpr auto kOffsetsAttr = NNDialect::OffsetsAttrHelper::getNameStr();
inline constexpr auto kLayoutAttr = NNDialect::LayoutAttrHelper::getNameStr();
inline constexpr auto kFp16Attr = NNDialect::Fp16AttrHelper::getNameStr();
inline constexpr auto kOperandTypeAttr = NNDialect::OperandTypeAttrHelper::getNameStr();
inline constexpr auto kDirectAttr = NNDialect::DirectAttrHelper::getNameStr();
inline constexpr auto kExactAttr = NNDialect::ExactAttrHelper::getNameStr();
inline constexpr auto kImpliedAttr = NNDialect::ImpliedAttrHelper::getNameStr();
inline constexpr auto kFailureAttr = NNDialect::FailureAttrHelper::getNameStr();
inline constexpr auto kFromStartAttr = NNDialect::FromStartAttrHelper::getNameStr();
inline constexpr auto kGrowsAttr = NNDialect::GrowsAttrHelper::getNameStr();
inline constexpr auto kStoredAtAttr = NNDialect::StoredAtAttrHelper::getNameStr();
inline constexpr auto kPairedAxisAttr = NNDialect::PairedAxisAttrHelper::getNameStr();
inline constexpr auto kLiveKeysAttr = NNDialect::LiveKeysAttrHelper::getNameStr();
inline constexpr auto kSharesArenaAttr = NNDialect::SharesArenaBindingAttrHelper::getNameStr();

} // namespace vkmlc::nn

#include "dialects/NN/NNInterfaces.h.inc"

#define GET_OP_CLASSES
#include "dialects/NN/NNOps.h.inc"
