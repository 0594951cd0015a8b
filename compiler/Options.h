#pragma once

#include "dialects/Expr/Shape.h"
#include "dialects/NN/Scalar.h"

#include <map>
#include <string>
#include <vector>

namespace vkmlc {

/// What the user fixes about a model's inputs.
struct InputBindings {
  struct Constant {
    ElementType type;
    Extents extents;
    std::vector<char> bytes;
  };

  /// By the name of an input.
  std::map<std::string, Extents> shapes;
  std::map<std::string, Constant> constants;
  /// By the name of a dimension.
  std::map<std::string, Range> dimensions;
  /// The output that feeds an input in the next run, by name or pattern.
  std::map<std::string, std::string> states;
};

/// Where a compile stops. All but the last give text.
enum class Stage : uint8_t { Import, Simplify, Fuse, Plan, Glsl, Spirv, Pack };

struct CompileOptions {
  InputBindings inputs;
  /// Empty for the default set.
  std::vector<std::string> targets;
  Stage stage = Stage::Pack;
};

} // namespace vkmlc
