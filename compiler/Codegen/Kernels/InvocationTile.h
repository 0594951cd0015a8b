#pragma once

#include "compiler/Codegen/Kernels/Templates.h"

namespace vkmlc::codegen {

/// What the templates with register tiles have in common: which elements a tile has, its loops over
/// the inner axes, and how the invocations that share it combine their accumulators.
class InvocationTile {
public:
  using Point = ElementWriter::Result;

  /// One step of the inner axes.
  struct Step {
    Index index;
    Guard liveLanes;
  };

  /// Launches the workgroups, and lists the elements of this invocation's tile.
  InvocationTile(KernelContext &context, const RegisterTiles &schedule);

  /// Loops over the inner axes, and gives `body` the steps of one iteration at a time.
  void forEachIteration(llvm::function_ref<void(llvm::ArrayRef<Step>)> body);
  /// Leaves in each variable the combination of its values in all invocations that share the tile.
  void combineShares(Function combiner, ElementType type, llvm::ArrayRef<Value> variables);
  /// Holds for one of the invocations that share the tile.
  Guard isFirstSharer() const;

  /// Their indices are outer ones.
  std::vector<Point> points;

private:
  Expr findTile(const Expr &tileCount);
  void loopOver(const Shape &counts, llvm::function_ref<void(const Index &)> body);
  void combineInvocations(Function combiner, ElementType type, llvm::ArrayRef<Value> variables);
  void combineSubgroups(Function combiner, ElementType type, llvm::ArrayRef<Value> variables,
                        const Value &shares);

  KernelContext &context;
  KernelBuilder &builder;
  const RegisterTiles &schedule;
  /// The invocation's number in its workgroup, and among those that have the same tile.
  Expr local, share;
  /// The distance in the workgroup between those.
  int64_t sharerStride = 1;
};

} // namespace vkmlc::codegen
