// The tree ensembles of ai.onnx.ml, from their attributes to a Forest.

#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/Features.h"
#include "compiler/Import/Operators/Forest.h"

#include <map>

using namespace mlir;

namespace vkmlc {
namespace {

SmallVector<double> tensorValues(Node &node, StringRef attribute) {
  if (!node.has(attribute))
    return {};
  const nn::HostTensor tensor = node.tensor(attribute);
  return llvm::map_to_vector(llvm::seq(tensor.getElementCount()), [&](int64_t offset) {
    return tensor.get(offset).toDouble(tensor.getType());
  });
}

SmallVector<double> realsOrTensor(Node &node, const std::string &attribute) {
  return node.has(attribute) ? node.reals(attribute) : tensorValues(node, attribute + "_as_tensor");
}

template <typename... Lists>
void requireOneLength(StringRef subject, const Lists &...lists) {
  if (!llvm::all_equal({lists.size()...}))
    refuse("the lists that describe its {0} must have one length", subject);
}

Extents readMissingRules(Node &node, size_t count) {
  const Extents rules = node.integers("nodes_missing_value_tracks_true");
  return rules.empty() ? Extents(count, 0) : rules;
}

int64_t within(int64_t value, size_t count, StringRef subject) {
  if (value < 0 || value >= static_cast<int64_t>(count))
    refuse("its {0} {1} is out of range", subject, value);
  return value;
}

/// The leaves follow the branches among the forest's vertices.
Results importTreeEnsemble(Node &node) {
  const Extents features = node.integers("nodes_featureids");
  const Extents ifTrue = node.integers("nodes_truenodeids"),
                ifFalse = node.integers("nodes_falsenodeids");
  const Extents endsIfTrue = node.integers("nodes_trueleafs"),
                endsIfFalse = node.integers("nodes_falseleafs");
  const Extents missing = readMissingRules(node, features.size()),
                targets = node.integers("leaf_targetids");
  const SmallVector<double> modes = tensorValues(node, "nodes_modes"),
                            splits = tensorValues(node, "nodes_splits");
  const SmallVector<double> weights = tensorValues(node, "leaf_weights");
  requireOneLength("nodes", features, ifTrue, ifFalse, endsIfTrue, endsIfFalse, missing, modes,
                   splits);
  requireOneLength("leaves", targets, weights);

  const int64_t branchCount = std::ssize(features);
  Forest forest(
      readSamples(node), branchCount + std::ssize(targets), node.integer("n_targets"),
      Forest::Aggregate(within(node.integer("aggregate_function"), 4, "aggregate_function")));
  auto vertexOf = [&](int64_t place, int64_t isLeaf) {
    return isLeaf != 0 ? branchCount + within(place, targets.size(), "leaf")
                       : within(place, branchCount, "node");
  };
  const SmallVector<double> allMembers = tensorValues(node, "membership_values");
  ArrayRef<double> members = allMembers;
  for (int64_t at = 0; at < branchCount; ++at) {
    const Forest::Branch branch{features[at], vertexOf(ifTrue[at], endsIfTrue[at]),
                                vertexOf(ifFalse[at], endsIfFalse[at]), missing[at] != 0};
    const auto test =
        Forest::Test(within(Scalar::of(ElementType::I64, modes[at]).integer, 7, "mode"));
    if (test != Forest::Test::Member) {
      forest.setBranch(at, branch, test, splits[at]);
      continue;
    }
    // A NaN ends each set.
    const ArrayRef<double> set = members.take_until([](double value) { return std::isnan(value); });
    forest.setMembership(at, branch, SmallVector<double>(set));
    members = members.drop_front(std::min(set.size() + 1, members.size()));
  }
  for (auto [leaf, target, weight] : llvm::enumerate(targets, weights))
    forest.addVote(vertexOf(static_cast<int64_t>(leaf), 1), target, weight);
  Extents roots = node.integers("tree_roots");
  for (int64_t &root : roots)
    root = vertexOf(root, 0);
  const auto transform = PostTransform(within(node.integer("post_transform"), 5, "post_transform"));
  return {transformScores(forest.scores(roots), transform).cast(nn::elementTypeOf(node.input(0)))};
}

/// The scores of the two older operators, which name each vertex by a tree and a number. Their
/// votes are in the attributes that start with `stem`.
Tensor scoreNamedTrees(Node &node, const std::string &stem, ArrayRef<int64_t> targets,
                       int64_t targetCount, Forest::Aggregate aggregate) {
  constexpr StringRef kModes[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                  "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  const Extents trees = node.integers("nodes_treeids"), numbers = node.integers("nodes_nodeids");
  const Extents ifTrue = node.integers("nodes_truenodeids"),
                ifFalse = node.integers("nodes_falsenodeids");
  const Extents features = node.integers("nodes_featureids"),
                missing = readMissingRules(node, trees.size());
  const SmallVector<StringRef> modes = node.texts("nodes_modes");
  const SmallVector<double> splits = realsOrTensor(node, "nodes_values");
  requireOneLength("nodes", trees, numbers, ifTrue, ifFalse, features, missing, modes, splits);

  std::map<std::pair<int64_t, int64_t>, int64_t> vertices;
  std::map<int64_t, int64_t> firstOfTree;
  for (int64_t at = 0; at < std::ssize(trees); ++at) {
    if (!vertices.try_emplace({trees[at], numbers[at]}, at).second)
      refuse("tree {0} has node {1} twice", trees[at], numbers[at]);
    firstOfTree.try_emplace(trees[at], at);
  }
  auto vertexOf = [&](int64_t tree, int64_t number) {
    const auto found = vertices.find({tree, number});
    if (found == vertices.end())
      refuse("tree {0} has no node {1}", tree, number);
    return found->second;
  };
  Forest forest(readSamples(node), std::ssize(trees), targetCount, aggregate);
  for (int64_t at = 0; at < std::ssize(trees); ++at) {
    if (modes[at] == "LEAF")
      continue;
    const StringRef *mode = llvm::find(kModes, modes[at]);
    if (mode == std::end(kModes))
      refuse("there is no mode {0}", quote(modes[at]));
    const Forest::Branch branch{features[at], vertexOf(trees[at], ifTrue[at]),
                                vertexOf(trees[at], ifFalse[at]), missing[at] != 0};
    if (llvm::is_contained({branch.ifTrue, branch.ifFalse}, firstOfTree[trees[at]]))
      refuse("the first node of tree {0} must be its root", trees[at]);
    forest.setBranch(at, branch, Forest::Test(mode - kModes), splits[at]);
  }
  const Extents leafTrees = node.integers(stem + "_treeids"),
                leaves = node.integers(stem + "_nodeids");
  const SmallVector<double> weights = realsOrTensor(node, stem + "_weights");
  requireOneLength("leaves", leafTrees, leaves, targets, weights);
  for (auto [tree, leaf, target, weight] : llvm::zip_equal(leafTrees, leaves, targets, weights))
    forest.addVote(vertexOf(tree, leaf), target, weight);

  const Tensor scores = forest.scores(llvm::to_vector(llvm::make_second_range(firstOfTree)));
  const SmallVector<double> bases = realsOrTensor(node, "base_values");
  if (!bases.empty() && std::ssize(bases) != targetCount)
    refuse("it needs {0} base_values, or none", targetCount);
  return (bases.empty() ? scores : scores + Tensor::list(node, bases, scores.type()))
      .cast(ElementType::F32);
}

Results importTreeEnsembleRegressor(Node &node) {
  constexpr StringRef kNames[] = {"AVERAGE", "SUM", "MIN", "MAX"};
  const auto aggregate =
      Forest::Aggregate(llvm::find(kNames, node.choice("aggregate_function", kNames)) - kNames);
  return {transformScores(scoreNamedTrees(node, "target", node.integers("target_ids"),
                                          node.integer("n_targets"), aggregate),
                          readPostTransform(node))};
}

/// Converters give two classes a single score, that of the second, which ONNX's text omits. It is a
/// probability, as a random forest's is, unless it is to be transformed or a weight is negative.
Results classifyInTwo(Node &node, ArrayRef<int64_t> labels, size_t voteCount) {
  const Tensor score =
      scoreNamedTrees(node, "class", Extents(voteCount, 0), 1, Forest::Aggregate::Sum);
  const PostTransform transform = readPostTransform(node);
  const bool isMargin = transform == PostTransform::Logistic ||
                        *llvm::min_element(realsOrTensor(node, "class_weights")) < 0;
  if (transform != PostTransform::None && transform != PostTransform::Logistic)
    throw Refusal("ONNX does not define this post_transform of one score for two classes",
                  "give each class its own weights");
  const Tensor scores(node,
                      node.concat(SmallVector<Value>{isMargin ? -score : 1 - score, score}, 1));
  return {labelOfBest(scores, labels), transformScores(scores, transform)};
}

Results importTreeEnsembleClassifier(Node &node) {
  const Extents labels = readClassLabels(node, "classlabels_int64s"),
                classes = node.integers("class_ids");
  if (labels.size() == 2 && !classes.empty() && llvm::all_equal(classes))
    return classifyInTwo(node, labels, classes.size());
  const Tensor scores =
      scoreNamedTrees(node, "class", classes, std::ssize(labels), Forest::Aggregate::Sum);
  return {labelOfBest(scores, labels), transformScores(scores, readPostTransform(node))};
}

constexpr StringLiteral kNamedTreeLimits =
    "At most 128 levels, and 2^26 nodes times targets. Each tree's root comes first";

constexpr Importer kImporters[] = {
    {"ai.onnx.ml.TreeEnsemble", importTreeEnsemble,
     "At most 128 levels, and 2^26 nodes times targets"},
    {"ai.onnx.ml.TreeEnsembleClassifier", importTreeEnsembleClassifier, kNamedTreeLimits},
    {"ai.onnx.ml.TreeEnsembleRegressor", importTreeEnsembleRegressor, kNamedTreeLimits},
};

} // namespace

ArrayRef<Importer> treeImporters() { return kImporters; }

} // namespace vkmlc
