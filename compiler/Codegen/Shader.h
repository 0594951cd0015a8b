#pragma once

#include "compiler/Codegen/Elements.h"
#include "compiler/Codegen/Schedule.h"

namespace vkmlc::codegen {

struct Shader {
  std::string glsl;
  std::array<uint32_t, 3> grid;
  /// Whether the parameters that are only read are reached by address.
  bool readsByAddress = false;
  /// If not zero, a last parameter after the formula's must reach this many bytes of zeros.
  int64_t zeroPageBytes = 0;
};

Shader writeShader(const Formula &formula, const Schedule &schedule, const Target &target);

/// What a skeleton writes with.
struct ShaderContext {
  const Formula &formula;
  const Target &target;
  CodeWriter &writer;
  ElementWriter &elements;
  /// In the cpu family, the invocation's lane.
  std::optional<Expr> lane;

  std::string sharedDeclarations;
  int64_t workgroupSize = 1;
  std::array<uint32_t, 3> grid = {1, 1, 1};

  /// Sets the grid. Returns the workgroup's number, which may exceed `count`.
  Expr launch(int64_t count, int64_t size);
  /// The invocation's number within its workgroup.
  Expr localId();
};

void writeSkeleton(ShaderContext &context, const RegisterTiles &schedule);
void writeSkeleton(ShaderContext &context, const SharedTiles &schedule);

} // namespace vkmlc::codegen
