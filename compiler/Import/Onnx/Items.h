// Sequences, optionals and nested graphs exist only while a model is imported.
#pragma once

#include "compiler/Import/Onnx/Node.h"

namespace vkmlc {

/// The most steps that a loop is unrolled to, and the longest sequence.
inline constexpr int64_t kMaxUnrolled = 1024;

/// The tensors of a sequence whose length is symbolic, side by side along an axis of one tensor.
struct JoinedSequence {
  /// Null within the loop that builds it.
  mlir::Value whole;
  int64_t axis = 0;
  /// Empty if the places of the parts are not known.
  std::optional<Expr> count;
  /// The length of each part, though the last may be shorter; or else a list of them.
  Expr partLength = 1;
  mlir::Value lengths;
  /// Whether the parts lack the axis.
  bool dropsAxis = false;

  static JoinedSequence ofSlices(mlir::Value whole, int64_t axis, bool dropsAxis) {
    return {
        .whole = whole, .axis = axis, .count = nn::shapeOf(whole)[axis], .dropsAxis = dropsAxis};
  }
};

/// What a name in a graph stands for. An optional that holds something is that thing.
struct Item {
  enum class Kind : uint8_t { Refused, Omitted, Tensor, Sequence, EmptyOptional };

  Item(Kind kind = Kind::Refused) : kind(kind) {}
  Item(mlir::Value tensor) : kind(tensor ? Kind::Tensor : Kind::Refused), tensor(tensor) {}
  Item(std::vector<mlir::Value> elements) : kind(Kind::Sequence), elements(std::move(elements)) {}
  explicit Item(JoinedSequence joined) : kind(Kind::Sequence), joined(std::move(joined)) {}

  /// Refuses any other kind. `name` is what the node calls it.
  mlir::Value asTensor(llvm::StringRef name) const;

  Kind kind;
  mlir::Value tensor;
  /// A sequence has these, if any, and then the `elements`.
  std::optional<JoinedSequence> joined;
  std::vector<mlir::Value> elements;
};

using Items = std::vector<Item>;

/// How a node imports a graph that is one of its attributes.
using ImportNested = llvm::function_ref<Items(const onnx::GraphProto &, const Items &arguments)>;

/// A node that may take or give more than tensors, or that has graphs as attributes.
class ItemNode : public Node {
public:
  ItemNode(Node node, const Items &items, llvm::ArrayRef<bool> neededOutputs,
           llvm::ArrayRef<bool> rankedOutputs, ImportNested importNested)
      : Node(std::move(node)), importNested(importNested), items(items),
        neededOutputs(neededOutputs), rankedOutputs(rankedOutputs) {}

  llvm::ArrayRef<Item> allItems() const { return items; }
  const std::vector<mlir::Value> &sequence(size_t position) const;
  bool needsOutput(size_t position) const { return neededOutputs[position]; }
  /// False if it is only reshaped.
  bool needsRank(size_t position) const { return rankedOutputs[position]; }
  /// Imports the graph in `attribute` once more. It sees the names around this node.
  Items call(llvm::StringRef attribute, const Items &arguments, int64_t resultCount) const;

private:
  ImportNested importNested;
  const Items &items;
  llvm::ArrayRef<bool> neededOutputs, rankedOutputs;
};

struct ItemImporter {
  llvm::StringLiteral opType;
  Items (*expand)(ItemNode &);
  llvm::StringLiteral limits = "";
};

/// Null if there is none.
const ItemImporter *findItemImporter(llvm::StringRef opType);

/// A length that is unrolled, which must be fixed and at most kMaxUnrolled.
int64_t stepCount(const Expr &length);
/// The slice at `position`, without `axis`.
mlir::Value sliceAt(nn::Builder &builder, mlir::Value source, int64_t axis, const Expr &position);
/// Joins tensors of one shape along a new axis, which counts from the end if it is negative.
mlir::Value stack(nn::Builder &builder, llvm::ArrayRef<mlir::Value> parts, int64_t axis);

} // namespace vkmlc
