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

enum class Precision : uint8_t { Float32, Float16 };

struct CompileOptions {
  InputBindings inputs;
  /// Empty for the default set.
  std::vector<std::string> targets;
  Precision precision = Precision::Float32;
  /// The nodes that Float16 leaves alone, by name. A `*` matches any text.
  std::vector<std::string> float32Nodes;
  /// The text of a tuning file.
  std::optional<std::string> tuning;
  /// If set, schedules are measured on the local device for about so long.
  std::optional<double> tuningSeconds;
  Stage stage = Stage::Pack;
};

} // namespace vkmlc
