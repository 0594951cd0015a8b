// The functions that a graph is cut into, and the buffers that carry tensors between them.
#pragma once

#include "passes/Passes.h"

#include "mlir/IR/IRMapping.h"

#include <deque>

namespace vkmlc {

/// Copies a graph's ops, in order, into one segment after another. Values are the graph's own.
class Segments {
public:
  explicit Segments(mlir::func::FuncOp graph) : graph(graph) {}

  /// Starts the next function, whose first arguments are the model's inputs. `inherited` are the
  /// guards that have been passed on the way to it.
  mlir::func::FuncOp open(llvm::ArrayRef<mlir::Attribute> inherited);
  void add(mlir::Operation &op);
  void addGuards(mlir::ArrayAttr guards);

  int64_t newBuffer() { return bufferCount++; }
  /// Says that the steps put `value` there.
  void setBuffer(mlir::Value value, int64_t buffer) { buffers[value] = buffer; }
  /// Has the latest segment write `value` there.
  void store(mlir::Value value, int64_t buffer) { store(segments.back(), value, buffer); }
  /// If `value` is a branch's result that its arms write as a state, the attributes of that output.
  mlir::DictionaryAttr stateOf(mlir::Value value);
  void storeState(mlir::Value value, mlir::DictionaryAttr state);
  /// A buffer that holds `value`, which the segment that computes it is made to write.
  int64_t bufferOf(mlir::Value value);

  /// Completes the functions. The last takes the graph's place, and those with nothing to do are
  /// erased after `onErase` has seen them.
  void finish(llvm::function_ref<void(mlir::func::FuncOp)> onErase);

private:
  struct Segment {
    mlir::func::FuncOp function;
    mlir::IRMapping copies;
    llvm::SmallVector<mlir::Value> results;
    llvm::SmallVector<mlir::DictionaryAttr> resultAttrs;
    llvm::SmallVector<mlir::Attribute> ownGuards, inheritedGuards;
  };

  mlir::Value reach(Segment &segment, mlir::Value value);
  void copyInto(Segment &segment, mlir::Operation &op);
  void store(Segment &segment, mlir::Value value, int64_t buffer);
  mlir::DictionaryAttr carriedAttr(int64_t buffer);
  void complete(Segment &segment);

  mlir::func::FuncOp graph;
  std::deque<Segment> segments;
  llvm::DenseMap<mlir::Operation *, Segment *> owners;
  /// How many ops lie between each value and the constants that are all that it depends on.
  llvm::DenseMap<mlir::Value, int> depthsFromConstants;
  llvm::DenseMap<mlir::Value, int64_t> buffers;
  int64_t bufferCount = 0;
};

} // namespace vkmlc
