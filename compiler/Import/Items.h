// Sequences, optionals and nested graphs exist only while a model is imported.
#pragma once

#include "compiler/Import/Node.h"

namespace vkmlc {

/// The most steps that a loop or a recurrent layer is unrolled to, and the longest sequence.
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

/// Stands between a nested graph and each tensor that it reads from the graphs around it.
using Adapter = llvm::function_ref<mlir::Value(mlir::Value)>;

/// How a node imports the graphs that are its attributes.
class Nesting {
public:
  struct Mark {
    size_t ruleCount, expansionCount;
  };

  virtual ~Nesting() = default;
  virtual Items import(const onnx::GraphProto &graph, const Items &arguments, Adapter adapt) = 0;
  virtual Mark mark() const = 0;
  virtual llvm::ArrayRef<nn::SizeRule> rulesSince(Mark mark) const = 0;
  /// Drops the rules noted since `mark`. Nothing that was built since may be used.
  virtual void rewind(Mark mark) = 0;
};

/// A node that may take or give more than tensors, or that has graphs as attributes.
class ItemNode : public Node {
public:
  ItemNode(Node node, const Items &items, llvm::ArrayRef<bool> neededOutputs, Nesting &nesting)
      : Node(std::move(node)), nesting(nesting), items(items), neededOutputs(neededOutputs) {}

  llvm::ArrayRef<Item> allItems() const { return items; }
  const std::vector<mlir::Value> &sequence(size_t position) const;
  bool needsOutput(size_t position) const { return neededOutputs[position]; }
  /// Imports the graph in `attribute` once more. It sees the names around this node.
  Items call(llvm::StringRef attribute, const Items &arguments, int64_t resultCount,
             Adapter adapt = {}) const;

  Nesting &nesting;

private:
  const Items &items;
  llvm::ArrayRef<bool> neededOutputs;
};

struct ItemImporter {
  llvm::StringLiteral opType;
  Items (*expand)(ItemNode &);
};

llvm::ArrayRef<ItemImporter> controlFlowImporters();
llvm::ArrayRef<ItemImporter> sequenceImporters();

/// A length that is unrolled, which must be fixed and at most kMaxUnrolled.
int64_t stepCount(const Expr &length);
/// The slice at `position`, without `axis`.
mlir::Value sliceAt(nn::Builder &builder, mlir::Value source, int64_t axis, int64_t position);
/// Joins tensors of one shape along a new axis, which counts from the end if it is negative.
mlir::Value stack(nn::Builder &builder, llvm::ArrayRef<mlir::Value> parts, int64_t axis);

} // namespace vkmlc
