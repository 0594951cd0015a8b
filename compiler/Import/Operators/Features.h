// What the operators of ai.onnx.ml share.
#pragma once

#include "compiler/Import/Onnx/Tensor.h"

namespace vkmlc {

/// Input 0 as [sample, feature]. A list is one sample.
Tensor readSamples(Node &node);

/// Numbered as in TreeEnsemble.
enum class PostTransform : uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };
PostTransform readPostTransform(Node &node);
/// For scores of [sample, class].
Tensor transformScores(const Tensor &scores, PostTransform transform);

/// The classes of a classifier, which must be integers.
Extents readClassLabels(Node &node, llvm::StringRef attribute);
/// For each sample, the label of the first class with the highest score.
Tensor labelOfBest(const Tensor &scores, llvm::ArrayRef<int64_t> labels);

} // namespace vkmlc
