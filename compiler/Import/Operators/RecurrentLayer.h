#pragma once

#include "compiler/Import/Operators/Layers.h"

namespace vkmlc {

/// The operands of an RNN, a GRU or an LSTM, checked, with time before batch.
struct RecurrentLayer {
  enum class Kind : uint8_t { Plain, Gru, Lstm };

  RecurrentLayer(Node &node, Kind kind);

  static mlir::Value swapLayout(Node &node, mlir::Value value);

  Kind kind;
  int64_t directionCount, width;
  /// Whether the last direction runs from the end of the sequence.
  bool endsBackward;
  Expr steps, batch;
  mlir::Value x, w, r, bias, lengths, peepholes;
  /// The hidden state, and an LSTM's cell.
  llvm::SmallVector<mlir::Value, 2> initial;
};

/// Y and the final states, from an `nn.recur`. Empty if the layer is too wide for a workgroup, or
/// has a cell that the op lacks.
Results recurInOneDispatch(Node &node, const RecurrentLayer &layer,
                           llvm::ArrayRef<Activation> activations);

} // namespace vkmlc
