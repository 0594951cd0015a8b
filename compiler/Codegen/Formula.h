#pragma once

#include "dialects/Expr/Shape.h"
#include "dialects/NN/Scalar.h"

#include <vector>

namespace vkmlc::codegen {

/// A tensor in memory.
struct Storage {
  /// The kernel parameter that reaches it, and where it starts in that parameter's window.
  int parameter = 0;
  int64_t byteOffset = 0;
  /// What may be read from there on, which can be more than the elements take.
  int64_t byteCount = 0;
  bool hasSlack = false;
  ElementType type = ElementType::F32;
  int64_t bytesPerElement = 4;
  /// The offset, in elements, of the element at d0, d1, ...
  Expr layout;
};

/// How a node reads an earlier one.
struct Read {
  int node;
  Index map;
  /// The axes on which the map may leave the node.
  Extents paddedAxes;
};

struct FormulaNode {
  enum class Kind : uint8_t {
    Load,     ///< From `storage`.
    Literal,  ///< `value` everywhere.
    Function, ///< Of its reads. A view is a copy.
    Fill,     ///< Its first read; its second where the first is out of bounds.
    Gather,   ///< Its first read, whose last coordinate is picked by its second.
    Reduce,   ///< Combines by `function`, over `inner`, the product of its reads.
    Softmax,  ///< Of its read, over the axes `inner`.
  };

  Kind kind;
  ElementType type;
  Extents extents;
  llvm::SmallVector<Read, 2> reads;
  Function function = Function::Copy;
  Scalar value;
  Storage storage;
  /// Reduce: the extents of the coordinates after the result's. Softmax: axes. Gather: the length.
  Extents inner;
};

/// What one kernel computes, with no word of how.
struct Formula {
  struct Output {
    int node;
    Storage storage;
  };

  /// The kind of work, such as "conv".
  std::string name;
  /// Each reads only earlier ones.
  std::vector<FormulaNode> nodes;
  /// They all have the extents of the domain.
  llvm::SmallVector<Output, 1> outputs;
  /// For each parameter, whether it is written.
  llvm::SmallVector<bool> writesParameter;

  const Extents &domain() const { return nodes[outputs[0].node].extents; }
  /// The one Reduce or Softmax, if there is one.
  const FormulaNode *findHeavy() const;

  /// A kernel's tasks divide the outer extents among them, and each loops over the inner ones.
  Extents outerExtents() const;
  Extents innerExtents() const;
  /// The point of the domain for an outer and an inner index. Only a softmax uses the inner one.
  Index domainIndex(const Index &outer, const Index &inner) const;

  int64_t countFlops() const;
};

} // namespace vkmlc::codegen
