// The steps that the attention operators of ONNX and of ONNX Runtime have in common.
#pragma once

#include "compiler/Import/Onnx/Node.h"

namespace vkmlc {

/// The axes of queries, keys and values. In scores, the last is the position of the key.
inline constexpr int64_t kBatch = 0, kHead = 1, kPosition = 2, kChannel = 3;

/// From [batch, position, all channels] to [batch, position, head, channel].
mlir::Value splitHeads(Node &node, mlir::Value x, int64_t heads);
/// From [batch, position, all channels] to [batch, head, position, channel], and back.
mlir::Value headsFirst(Node &node, mlir::Value x, int64_t heads);
mlir::Value mergeHeads(Node &node, mlir::Value x);

/// Each head of keys or values serves a run of query heads. With no scale, it is 1/√channels.
mlir::Value scoreKeys(Node &node, mlir::Value queries, mlir::Value keys,
                      std::optional<double> scale);
mlir::Value mixValues(Node &node, mlir::Value weights, mlir::Value values);
/// Bounds the scores smoothly by `cap`, if that is positive.
mlir::Value capScores(Node &node, mlir::Value scores, double cap);
mlir::Value keepWhere(Node &node, mlir::Value isKept, mlir::Value scores);

struct Rotation {
  /// Tables with a row for each of `positions`, or with no positions, [batch, position, pair].
  mlir::Value cosines, sines, positions;
  /// How many of a head's channels turn; 0 for all.
  int64_t channels;
  bool isInterleaved;
};

/// `x` has rank 4, with its heads on axis 1 or 2.
mlir::Value rotate(Node &node, mlir::Value x, int64_t headAxis, const Rotation &rotation);

} // namespace vkmlc
