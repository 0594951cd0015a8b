#pragma once

#include "compiler/Lower/Formula.h"

namespace vkmlc::codegen {

/// The parts of a formula of attention.
struct AttentionNodes {
  explicit AttentionNodes(const Formula &formula);

  /// The indices, in those nodes, of what the result at `point` takes from `key`.
  Index softmaxIndex(const Index &point, const Expr &key) const;
  Index scoresIndex(const Index &point, const Expr &key) const;
  /// Which read of the scores has the keys, if all queries along the axis have the same keys, and
  /// the other read is the same for all keys.
  std::optional<int> findKeysRead(int64_t queryAxis) const;

  /// If the softmax reads a sum or a choice of the scores and masks, the node that is masked. Where
  /// a mask hides a key, that node's value makes no difference.
  std::optional<int> findMasked() const;

  const Formula &formula;
  int scoresNode, mixNode, softmaxNode;
  /// Which of the mix's two reads has the weights. The other has the values.
  int weightsRead;
  /// Of a query.
  int64_t depth;
};

inline Index append(Index index, const Expr &last) {
  index.push_back(last);
  return index;
}

inline bool dependsOn(const Index &index, const Expr &variable) {
  return llvm::any_of(index, [&](const Expr &position) { return position.dependsOn(variable); });
}

} // namespace vkmlc::codegen
