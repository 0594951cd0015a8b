#include "compiler/Import/Operators/Forest.h"

using namespace mlir;

namespace vkmlc {
namespace {

/// Each level adds a few kernels to the plan.
constexpr int64_t kMaxDepth = 128;
constexpr int64_t kMaxVotes = 1 << 26;

} // namespace

Forest::Forest(const Tensor &x, int64_t vertexCount, int64_t targetCount, Aggregate aggregate)
    : x(x.widen()), targetCount(targetCount), aggregate(aggregate) {
  if (vertexCount < 1 || targetCount < 1)
    refuse("it needs a node and a target");
  for (int64_t vertex = 0; vertex < vertexCount; ++vertex)
    addLeaf();
}

double Forest::noVote() const {
  return aggregate == Aggregate::Min ? INFINITY : aggregate == Aggregate::Max ? -INFINITY : 0;
}

int64_t Forest::addLeaf() {
  const int64_t vertex = std::ssize(features);
  if (targetCount > kMaxVotes / (vertex + 1))
    refuse("its nodes times its targets must be at most 2^26");
  features.push_back(0);
  thresholds.push_back(0);
  exits.insert(exits.end(), 4, vertex);
  votes.insert(votes.end(), targetCount, noVote());
  return vertex;
}

void Forest::setExits(int64_t vertex, int64_t feature, double threshold, Exits to) {
  if (feature < 0 || feature >= kMaxExtent || std::isnan(threshold))
    refuse("a node's feature is out of range, or its threshold is NaN");
  if (llvm::is_contained(to, vertex))
    refuse("a node leads to itself");
  // A feature that equals the rounded threshold lies on one side of the true one.
  if (x.type() == ElementType::F32 && static_cast<float>(threshold) != threshold)
    to[1] = static_cast<float>(threshold) < threshold ? to[0] : to[2];
  features[vertex] = feature;
  thresholds[vertex] = threshold;
  llvm::copy(to, exits.begin() + vertex * 4);
}

void Forest::setBranch(int64_t vertex, const Branch &branch, Test test, double threshold) {
  using enum Test;
  auto exitFor = [&](bool isTrue) { return isTrue ? branch.ifTrue : branch.ifFalse; };
  setExits(vertex, branch.feature, threshold,
           {exitFor(llvm::is_contained({AtMost, Below, Unequal}, test)),
            exitFor(llvm::is_contained({AtMost, AtLeast, Equal}, test)),
            exitFor(llvm::is_contained({AtLeast, Above, Unequal}, test)),
            exitFor(branch.isTrueIfMissing)});
}

int64_t Forest::addSearch(const Branch &branch, ArrayRef<double> members) {
  if (members.empty())
    return branch.ifFalse;
  const size_t middle = members.size() / 2;
  const int64_t vertex = addLeaf();
  setExits(vertex, branch.feature, members[middle],
           {addSearch(branch, members.take_front(middle)), branch.ifTrue,
            addSearch(branch, members.drop_front(middle + 1)), branch.ifFalse});
  return vertex;
}

void Forest::setMembership(int64_t vertex, const Branch &branch, SmallVector<double> members) {
  llvm::sort(members);
  const int64_t search = addSearch(branch, members);
  setExits(vertex, branch.feature, 0,
           {search, search, search, branch.isTrueIfMissing ? branch.ifTrue : branch.ifFalse});
}

void Forest::addVote(int64_t vertex, int64_t target, double weight) {
  if (target < 0 || target >= targetCount)
    refuse("target {0} is out of range for {1} targets", target, targetCount);
  double &vote = votes[vertex * targetCount + target];
  vote = aggregate == Aggregate::Min   ? std::min(vote, weight)
         : aggregate == Aggregate::Max ? std::max(vote, weight)
                                       : vote + weight;
}

int64_t Forest::heightOf(int64_t vertex, int64_t depth, std::vector<int64_t> &heights) const {
  if (depth + std::max<int64_t>(heights[vertex], 0) > kMaxDepth)
    refuse("its trees have a cycle, or more than {0} levels", kMaxDepth);
  if (heights[vertex] < 0) {
    int64_t height = 0;
    for (const int64_t next : ArrayRef(exits).slice(vertex * 4, 4))
      if (next != vertex)
        height = std::max(height, heightOf(next, depth + 1, heights) + 1);
    heights[vertex] = height;
  }
  return heights[vertex];
}

Tensor Forest::scores(ArrayRef<int64_t> roots) const {
  using enum ElementType;
  Node &node = x.node();
  if (roots.empty())
    refuse("it needs a tree");
  std::vector<int64_t> heights(features.size(), -1);
  int64_t levels = 0;
  for (const int64_t root : roots)
    levels = std::max(levels, heightOf(root, 0, heights));
  const Expr samples = x.shape()[0], width = x.shape()[1];
  node.requireWithin(*llvm::max_element(features), width, 1);
  node.requireNonNegative(kMaxExtent - samples * width, "its offsets must fit 32 bits");

  const Tensor featureOf = Tensor::list(node, features, I32),
               exitOf = Tensor::list(node, exits, I32);
  const Tensor thresholdOf = Tensor::list(node, thresholds, x.type());
  const Tensor rows = Tensor::iota(node, Expr::coordinate(0) * width, {samples, 1});
  Tensor at(node, node.broadcast(Tensor::list(node, roots, I32), {samples, std::ssize(roots)}));
  for (int64_t level = 0; level < levels; ++level) {
    const Tensor value = x.reshape({samples * width}).gather(rows + featureOf.gather(at));
    const Tensor threshold = thresholdOf.gather(at);
    const Tensor side = (threshold <= value).cast(I32) + (threshold < value).cast(I32);
    at = exitOf.gather(at * 4 + where(value.apply(Function::IsNan), 3, side));
  }

  const Tensor chosen =
      Tensor::list(node, votes, x.type()).reshape({std::ssize(features), targetCount}).gather(at);
  if (aggregate == Aggregate::Min || aggregate == Aggregate::Max) {
    const Tensor extreme =
        chosen.reduce(aggregate == Aggregate::Min ? Function::Min : Function::Max, 1);
    return where(isEqual(extreme, noVote()), 0, extreme);
  }
  const Tensor sums = chosen.reduce(Function::Add, 1);
  return aggregate == Aggregate::Sum ? sums : sums / sums.size(std::ssize(roots));
}

} // namespace vkmlc
