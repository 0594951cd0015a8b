#pragma once

#include "compiler/Codegen/IR/Value.h"

#include <array>
#include <optional>

namespace vkmlc::codegen {

struct Statement {
  enum class Kind : uint8_t {
    Declare,  ///< `target`, with `value` if there is one.
    Assign,   ///< `value` to `target`.
    Evaluate, ///< The call `value`, for its effect.
    If,
    /// While `value` holds; or with a `target`, while that is below `value`, adding `step` to it.
    Loop,
    Break,
    Return,
  };
  enum class LoopForm : uint8_t { Free, Unrolled, Rolled, RolledAndTestedLast };

  Kind kind;
  Value target, value, step;
  LoopForm form = LoopForm::Free;
  std::vector<Statement> body;
};

using Block = std::vector<Statement>;

/// A compute shader. It has the buffers, shared arrays and functions that its body names.
struct Program {
  int64_t workgroupSize = 1;
  /// In the order in which they are pushed.
  Values pushConstants;
  /// The default rows, columns and depth of its matrices: specialisation constants 0, 1 and 2.
  std::optional<std::array<int64_t, 3>> matrixSides;
  Block body;
};

/// Drops the declarations that nothing reads, and the branches that are then empty.
void removeDeadCode(Program &program);

} // namespace vkmlc::codegen
