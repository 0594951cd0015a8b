// The linear models and support vector machines of ai.onnx.ml.

#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/Features.h"
#include "compiler/Import/Operators/Positions.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using enum ElementType;

/// An attribute that lists `rows` rows of equal length.
Tensor readMatrix(Node &node, StringRef attribute, int64_t rows) {
  const SmallVector<double> values = node.reals(attribute);
  if (rows < 1 || values.empty() || std::ssize(values) % rows != 0)
    refuse("its {0} must make {1} rows", attribute, rows);
  return Tensor::list(node, values, F32).reshape({rows, std::ssize(values) / rows});
}

Tensor readList(Node &node, StringRef attribute, int64_t length) {
  return {node,
          node.requireShape(attribute, Tensor::list(node, node.reals(attribute), F32), {length})};
}

Tensor timesRows(const Tensor &x, const Tensor &rows) {
  return x.contract({"sf", "rf", "sr"}, rows);
}

Tensor linearScores(Node &node, int64_t count) {
  const Tensor sums =
      timesRows(readSamples(node).cast(F32), readMatrix(node, "coefficients", count));
  return node.reals("intercepts").empty() ? sums : sums + readList(node, "intercepts", count);
}

Results importLinearRegressor(Node &node) {
  return {transformScores(linearScores(node, node.integer("targets")), readPostTransform(node))};
}

Results importLinearClassifier(Node &node) {
  const Extents labels = readClassLabels(node, "classlabels_ints");
  if (labels.size() < 2 || node.reals("intercepts").size() == 1)
    throw Refusal("ONNX does not define the scores of a single row of coefficients",
                  "give the node a row for each class");
  const Tensor scores = linearScores(node, std::ssize(labels));
  return {labelOfBest(scores, labels), transformScores(scores, readPostTransform(node))};
}

/// [sample, vector]: the kernel function of each sample and each of `count` support vectors.
Tensor similarities(Node &node, int64_t count) {
  const Tensor x = readSamples(node).cast(F32);
  const Tensor vectors = readMatrix(node, "support_vectors", count);
  const StringRef kind = node.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  if (kind == "LINEAR")
    return timesRows(x, vectors);
  const SmallVector<double> parameters = node.reals("kernel_params");
  if (parameters.size() != 3)
    refuse("its kernel_params must be gamma, coef0 and the degree");
  if (kind == "RBF") {
    node.requireEqual(x.shape()[1], vectors.shape()[1]);
    const Tensor apart = x.unsqueeze(1) - vectors;
    return ((apart * apart).reduce(Add, 2) * -parameters[0]).apply(Exp);
  }
  const Tensor line = timesRows(x, vectors) * parameters[0] + parameters[1];
  return kind == "POLY" ? binary(Pow, line, parameters[2]) : line.apply(Tanh);
}

Results importSVMRegressor(Node &node) {
  const int64_t count = node.integer("n_supports");
  const Tensor terms = count == 0 ? readSamples(node).cast(F32) : similarities(node, count);
  const Tensor sums =
      timesRows(terms, readMatrix(node, "coefficients", 1)) + readList(node, "rho", 1);
  if (node.flag("one_class"))
    return {where(0 < sums, sums.scalar(1), -1)};
  return {transformScores(sums, readPostTransform(node))};
}

/// Each pair of classes has a decision function, and the class with most wins is chosen.
Results importSVMClassifier(Node &node) {
  const Extents labels = readClassLabels(node, "classlabels_ints");
  const Extents counts = node.integers("vectors_per_class");
  const int64_t classCount = std::ssize(labels), pairCount = classCount * (classCount - 1) / 2;
  if (!node.reals("prob_a").empty() || readPostTransform(node) != PostTransform::None)
    throw Refusal("probabilities are not supported", "export the model with its raw scores");
  if (classCount < 2 || classCount > 256 || counts.size() != labels.size() ||
      *llvm::min_element(counts) < 0 || *llvm::max_element(counts) > kMaxExtent)
    refuse("it needs from 2 to 256 classes, and vectors_per_class for each");
  Extents starts(1, 0);
  for (const int64_t count : counts)
    starts.push_back(starts.back() + count);
  const SmallVector<double> coefficients = node.reals("coefficients");
  const int64_t total = starts.back();
  if (std::ssize(coefficients) != (classCount - 1) * total || pairCount * total > (1 << 24))
    refuse("its coefficients must fit its vectors, and pairs times vectors be at most 2^24");

  SmallVector<double> weights(pairCount * total);
  Extents firsts, seconds;
  for (int64_t first = 0; first < classCount; ++first) {
    for (int64_t second = first + 1; second < classCount; ++second) {
      // A vector has a coefficient against each class but its own.
      for (auto [own, row] : {std::pair(first, second - 1), {second, first}})
        std::copy_n(coefficients.begin() + row * total + starts[own], counts[own],
                    weights.begin() + std::ssize(firsts) * total + starts[own]);
      firsts.push_back(first);
      seconds.push_back(second);
    }
  }
  const Tensor decisions = timesRows(similarities(node, total),
                                     Tensor::list(node, weights, F32).reshape({pairCount, total})) +
                           readList(node, "rho", pairCount);
  const Tensor winners =
      where(0 < decisions, Tensor::list(node, firsts, I32), Tensor::list(node, seconds, I32));
  const Tensor classes = Tensor::iota(node, Expr::coordinate(0), {classCount, 1});
  const Tensor wins = isEqual(winners.unsqueeze(1), classes).cast(I32).reduce(Add, 2);
  return {labelOfBest(wins, labels), classCount == 2
                                         ? node.concat(SmallVector<Value>{-decisions, decisions}, 1)
                                         : Value(decisions)};
}

constexpr Importer kImporters[] = {
    {"ai.onnx.ml.LinearClassifier", importLinearClassifier,
     "In float32, with a row of coefficients for each class"},
    {"ai.onnx.ml.LinearRegressor", importLinearRegressor, "In float32"},
    {"ai.onnx.ml.SVMClassifier", importSVMClassifier,
     "In float32, with support vectors and at most 256 classes. Raw scores only"},
    {"ai.onnx.ml.SVMRegressor", importSVMRegressor, "In float32"},
};

} // namespace

PostTransform readPostTransform(Node &node) {
  constexpr StringRef kNames[] = {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
  return static_cast<PostTransform>(llvm::find(kNames, node.choice("post_transform", kNames)) -
                                    kNames);
}

Tensor transformScores(const Tensor &scores, PostTransform transform) {
  Node &node = scores.node();
  switch (transform) {
  case PostTransform::None:
    return scores;
  case PostTransform::Softmax:
    return {node, node.softmax(scores, 1)};
  case PostTransform::Logistic:
    return scores.apply(Sigmoid);
  case PostTransform::SoftmaxZero:
    return {node,
            node.softmax(where(scores.apply(Abs) <= 1e-7, -INFINITY, scores), 1, /*orZeros=*/true)};
  case PostTransform::Probit:
    break;
  }
  throw Refusal("its post_transform PROBIT is not supported",
                "export the model with its raw scores");
}

Tensor labelOfBest(const Tensor &scores, ArrayRef<int64_t> labels) {
  const Tensor best = positionOfExtreme(Max, scores, 1).reshape({scores.shape()[0]});
  return Tensor::list(scores.node(), labels, I64).gather(best);
}

ArrayRef<Importer> predictorImporters() { return kImporters; }

} // namespace vkmlc
