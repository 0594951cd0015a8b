// A kernel template gives the loops of a schedule, and asks an ElementWriter for what is in them.
#pragma once

#include "compiler/Codegen/Kernels/Elements.h"

namespace vkmlc::codegen {

/// What a template builds with.
struct KernelContext {
  const Formula &formula;
  const Piece &piece;
  const Target &target;
  KernelBuilder &builder;
  Memory &memory;
  ElementWriter &elements;
  /// In the cpu family, the invocation's lane.
  std::optional<Expr> lane;

  /// Its body is the builder's.
  Program program;
  std::array<Expr, 3> grid = {1, 1, 1};

  /// Sets the grid. Returns the workgroup's number, which may exceed `count`.
  Expr launch(const Expr &count, int64_t size);
  /// Launches a workgroup for each index below `counts`, and returns this one's. A spare workgroup
  /// repeats the last, and `isRealGroup` fails in it.
  Index launchTiles(const Shape &counts, int64_t size, Guard &isRealGroup);
  /// The invocation's number within its workgroup.
  Expr localId();
  /// `position`, or the last one if that is past `count`, which is not zero.
  Expr clampBelow(const Expr &position, const Expr &count);
  /// The row-major index of `number`, which is below the product of `counts`, as variables.
  Index splitNumber(llvm::StringRef stem, Expr number, llvm::ArrayRef<Expr> counts);
};

inline Value sharedArray(Type type, const std::string &name, llvm::ArrayRef<int64_t> extents) {
  return {{Variable::Kind::Shared, name, llvm::to_vector<2>(extents)}, type};
}

void writeTemplate(KernelContext &context, const RegisterTiles &schedule);
void writeTemplate(KernelContext &context, const SharedTiles &schedule);
void writeTemplate(KernelContext &context, const SharedAttention &schedule);
void writeTemplate(KernelContext &context, const BlockOfKeys &schedule);
void writeTemplate(KernelContext &context, const InPlace &schedule);
void writeAttention(KernelContext &context, const RegisterTiles &schedule);
void writeInversion(KernelContext &context, int64_t workgroupSize);
void writeRecurrence(KernelContext &context, int64_t workgroupSize);
void writeSuppression(KernelContext &context, int64_t workgroupSize);

} // namespace vkmlc::codegen
