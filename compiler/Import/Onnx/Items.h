// Sequences, optionals and nested graphs exist only while a model is imported.
#pragma once

#include "compiler/Import/Onnx/Node.h"

namespace vkmlc {

/// The most steps that a loop is unrolled to, and the longest sequence.
inline constexpr int64_t kMaxUnrolled = 1024;

/// What a name in a graph stands for. An optional that holds something is that thing.
struct Item {
  enum class Kind : uint8_t { Refused, Omitted, Tensor, Sequence, EmptyOptional };

  Item(Kind kind = Kind::Refused) : kind(kind) {}
  Item(mlir::Value tensor) : kind(tensor ? Kind::Tensor : Kind::Refused), tensor(tensor) {}
  Item(std::vector<mlir::Value> elements) : kind(Kind::Sequence), elements(std::move(elements)) {}

  /// Refuses any other kind. `name` is what the node calls it.
  mlir::Value asTensor(llvm::StringRef name) const;

  Kind kind;
  mlir::Value tensor;
  std::vector<mlir::Value> elements;
};

using Items = std::vector<Item>;

/// How a node imports a graph that is one of its attributes.
using ImportNested = llvm::function_ref<Items(const onnx::GraphProto &, const Items &arguments)>;

/// A node that may take or give more than tensors, or that has graphs as attributes.
class ItemNode : public Node {
public:
  ItemNode(Node node, const Items &items, llvm::ArrayRef<bool> neededOutputs,
           ImportNested importNested)
      : Node(std::move(node)), importNested(importNested), items(items),
        neededOutputs(neededOutputs) {}

  llvm::ArrayRef<Item> allItems() const { return items; }
  const std::vector<mlir::Value> &sequence(size_t position) const;
  bool needsOutput(size_t position) const { return neededOutputs[position]; }
  /// Imports the graph in `attribute` once more. It sees the names around this node.
  Items call(llvm::StringRef attribute, const Items &arguments, int64_t resultCount) const;

private:
  ImportNested importNested;
  const Items &items;
  llvm::ArrayRef<bool> neededOutputs;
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
