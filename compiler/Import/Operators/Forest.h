#pragma once

#include "compiler/Import/Onnx/Tensor.h"

namespace vkmlc {

/// Decision trees as tables. Every sample descends all trees at once, a level at a time, and
/// stays on a leaf once it is there.
class Forest {
public:
  /// Numbered as in TreeEnsemble.
  enum class Test : uint8_t { AtMost, Below, AtLeast, Above, Equal, Unequal, Member };
  enum class Aggregate : uint8_t { Average, Sum, Min, Max };

  struct Branch {
    int64_t feature, ifTrue, ifFalse;
    bool isTrueIfMissing;
  };

  /// Makes `vertexCount` leaves that vote for nothing. `x` is [sample, feature].
  Forest(const Tensor &x, int64_t vertexCount, int64_t targetCount, Aggregate aggregate);

  void setBranch(int64_t vertex, const Branch &branch, Test test, double threshold);
  void setMembership(int64_t vertex, const Branch &branch, llvm::SmallVector<double> members);
  void addVote(int64_t vertex, int64_t target, double weight);

  /// [sample, target]. A target that gets no vote scores zero.
  Tensor scores(llvm::ArrayRef<int64_t> roots) const;

private:
  /// Where to go if the feature is below the threshold, equal to it, above it, or NaN.
  using Exits = std::array<int64_t, 4>;

  void setExits(int64_t vertex, int64_t feature, double threshold, Exits to);
  int64_t addLeaf();
  /// The root of a search tree over sorted members.
  int64_t addSearch(const Branch &branch, llvm::ArrayRef<double> members);
  int64_t heightOf(int64_t vertex, int64_t depth, std::vector<int64_t> &heights) const;
  double noVote() const;

  Tensor x;
  int64_t targetCount;
  Aggregate aggregate;
  std::vector<int64_t> features, exits;
  std::vector<double> thresholds, votes;
};

} // namespace vkmlc
