#pragma once

#include "compiler/Codegen/Kernels/Shader.h"

namespace vkmlc::codegen {

/// What the templates with register tiles have in common: which elements a task has, its loops over
/// the inner axes, and how the invocations that share it combine their totals.
class InvocationTile {
public:
  using Point = ElementWriter::Result;

  /// One step of the inner axes.
  struct Step {
    Index index;
    Guard liveLanes;
  };

  /// Launches the tasks, and lists this one's elements.
  InvocationTile(ShaderContext &context, const RegisterTiles &schedule);

  /// Loops over the inner axes, and gives `body` the steps of one iteration at a time.
  void forEachIteration(llvm::function_ref<void(llvm::ArrayRef<Step>)> body);
  /// Leaves in each variable the combination of its values in all invocations that share the task.
  void combineShares(Function combiner, ElementType type, llvm::ArrayRef<std::string> variables);
  /// Holds for one of the invocations that share the task.
  Guard isFirstSharer() const;

  /// Their indices are outer ones.
  std::vector<Point> points;

private:
  Expr findTask(const Expr &taskCount);
  void loopOver(const Shape &counts, llvm::function_ref<void(const Index &)> body);
  void combineInvocations(Function combiner, ElementType type,
                          llvm::ArrayRef<std::string> variables);
  void combineSubgroups(Function combiner, ElementType type, llvm::ArrayRef<std::string> variables,
                        const std::string &array);

  ShaderContext &context;
  CodeWriter &writer;
  const RegisterTiles &schedule;
  /// The invocation's number in its workgroup, and among those that have the same task.
  Expr local, share;
  /// The distance in the workgroup between those.
  int64_t sharerStride = 1;
};

} // namespace vkmlc::codegen
