#pragma once

#include "compiler/Codegen/Kernels/Elements.h"
#include "compiler/Codegen/Schedule/Schedule.h"

namespace vkmlc::codegen {

struct Parameter {
  enum class Reach : uint8_t { Storage, Address, Image, Uniform };

  bool isWritten = false;
  Reach reach = Reach::Storage;

  auto operator<=>(const Parameter &) const = default;
};

struct Shader {
  std::string glsl;
  /// The formula's, then any page of zeros, then any counts.
  llvm::SmallVector<Parameter> parameters;
  std::array<Expr, 3> grid;
  /// The values of its push constants after the addresses.
  Shape constants;
  /// Which of them is the number of a slice's first workgroup, or -1. It is 0 in `constants`.
  int64_t firstGroupConstant = -1;
  bool usesMatrices = false;
  bool readsCounts = false;
  /// If so, the descriptor after its parameters' is the run's status.
  bool mayFail = false;
  int64_t zeroPageBytes = 0;
};

/// Throws a Refusal if the kernel depends on more sizes than the target can push.
Shader writeShader(const Formula &formula, const Piece &piece, const Schedule &schedule,
                   const Target &target);

/// What a template writes with.
struct ShaderContext {
  const Formula &formula;
  const Piece &piece;
  const Target &target;
  CodeWriter &writer;
  Memory &memory;
  ElementWriter &elements;
  /// In the cpu family, the invocation's lane.
  std::optional<Expr> lane;

  std::string sharedDeclarations;
  int64_t workgroupSize = 1;
  std::array<Expr, 3> grid = {1, 1, 1};

  /// Sets the grid. Returns the workgroup's number, which may exceed `count`.
  Expr launch(const Expr &count, int64_t size);
  /// Launches a workgroup for each index below `counts`, and returns this one's. A spare workgroup
  /// repeats the last, and `isRealGroup` fails in it.
  Index launchTiles(const Shape &counts, int64_t size, Guard &isRealGroup);
  /// Declares a variable in shared memory, unless it is already.
  void declareShared(const std::string &declaration);
  /// The invocation's number within its workgroup.
  Expr localId();
  /// `position`, or the last one if that is past `count`, which is not zero.
  Expr clampBelow(const Expr &position, const Expr &count);
  /// The row-major index of `number`, which is below the product of `counts`, as variables.
  Index splitNumber(llvm::StringRef stem, Expr number, llvm::ArrayRef<Expr> counts);
};

void writeTemplate(ShaderContext &context, const RegisterTiles &schedule);
void writeTemplate(ShaderContext &context, const SharedTiles &schedule);
void writeTemplate(ShaderContext &context, const MatrixTiles &schedule);
void writeTemplate(ShaderContext &context, const MatrixAttention &schedule);
void writeTemplate(ShaderContext &context, const Suppression &schedule);
void writeAttention(ShaderContext &context, const RegisterTiles &schedule);

} // namespace vkmlc::codegen
