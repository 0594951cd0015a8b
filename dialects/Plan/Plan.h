#pragma once

#include "dialects/NN/NN.h"

#include "dialects/Plan/PlanDialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/Plan/PlanTypes.h.inc"

#define GET_OP_CLASSES
#include "dialects/Plan/PlanOps.h.inc"

namespace vkmlc::plan {

/// Every Vulkan device allows these. They hold for all targets, so that one plan serves them all.
inline constexpr int64_t kBufferAlignment = 256;
inline constexpr int64_t kMaxBindingBytes = int64_t{128} << 20;
inline constexpr int64_t kMaxBlockBytes = int64_t{1} << 30;
/// A kernel's weights share one binding, except for each that is larger than this.
inline constexpr int64_t kMaxSharedWeightBytes = int64_t{60} << 20;
/// Ends every alloc and weight, so that a vector load may start at the last element.
inline constexpr int64_t kSlackBytes = 32;

enum class Space : uint8_t { Weights, Arena, Input, Output, Carried };

/// The function that holds the steps of a model with several segments.
inline constexpr llvm::StringLiteral kStepsName = "steps";

/// The function that runs once, when a variant is loaded, and writes its prepared weights.
inline constexpr llvm::StringLiteral kLoadName = "load";
bool isLoadPlan(mlir::Operation *function);

/// The carried buffer that holds the counts, if there are any.
inline constexpr int64_t kCountsBuffer = 0;

/// How elements lie in a buffer. One of the two is 1.
struct Packing {
  int64_t bytesPerElement, elementsPerByte;
};

/// In the arena an element has whole words to itself, so that no two invocations write one word,
/// unless it is fp16. Only weights put several elements in a byte, from its low bits up. A kernel
/// may also take a buffer of fp16 as integers of any width, to move its bits.
inline Packing packingOf(Space space, ElementType type, bool isFp16) {
  if (isFp16 && isFloat(type))
    return {2, 1};
  return {std::max<int64_t>(info(type).byteCount, space == Space::Arena ? 4 : 1),
          space == Space::Weights ? std::max<int64_t>(8 / info(type).bitCount, 1) : 1};
}

/// What kernels write to an output: its own type, or the words that narrower elements fill.
nn::TensorType storedType(nn::TensorType output);
/// State that is updated in place is not packed: its fp16 elements are written as the arena's are.
nn::TensorType storedType(OutputOp output);

/// Of a tensor outside the arena.
inline Expr denseBytes(nn::TensorType type) {
  return product(type.getShape()) * info(type.getElementType()).byteCount;
}

/// Both are of a stored weight.
inline nn::TensorType typeOf(WeightOp weight) {
  return mlir::cast<nn::TensorType>(nn::typeOfConstant(weight.getValueAttr().getType()));
}
inline Expr layoutOf(WeightOp weight) { return weight.getLayoutAttr().getValue()[0]; }

/// Equal for weights that have the same bytes, wherever those lie.
using WeightContents = std::tuple<mlir::Attribute, mlir::Attribute, mlir::Attribute>;
inline WeightContents contentsOf(WeightOp weight) {
  if (weight.getPrepared())
    return {weight.getPreparedAttr(), nullptr, nullptr};
  return {weight.getValueAttr(), weight.getLayoutAttr(), weight.getFp16Attr()};
}

inline bool needsOwnBinding(nn::TensorType weight) {
  return denseBytes(weight).range().low > kMaxSharedWeightBytes;
}
inline bool needsOwnBinding(WeightOp weight) {
  return weight.getPrepared() ? weight.getOwnBinding() : needsOwnBinding(typeOf(weight));
}

/// The offset of the element at d0, d1, ...
Expr layoutOf(OutputOp output);

/// The bytes of a buffer.
struct BufferRange {
  Space space;
  int64_t index; ///< Of the port, the arena's slot or the weights' block.
  int64_t begin;
  Expr byteCount;
  bool isFp16 = false;

  Packing packingOf(ElementType type) const { return plan::packingOf(space, type, isFp16); }
  /// Where it ends at the most.
  int64_t end() const { return begin + byteCount.range().high; }
  bool overlaps(const BufferRange &other) const {
    return space == other.space && index == other.index && begin < other.end() &&
           other.begin < end();
  }
};

/// An alloc or a weight must have been given its offset.
BufferRange rangeOf(mlir::Value buffer);

/// The positions in the block of the first and the last dispatch that use an alloc. Those that
/// overlap have one position.
struct Lifetime {
  AllocOp alloc;
  int64_t first, last;

  bool overlaps(const Lifetime &other) const { return first <= other.last && other.first <= last; }
};

/// In order of first use.
std::vector<Lifetime> lifetimesIn(mlir::Block &block);

} // namespace vkmlc::plan
