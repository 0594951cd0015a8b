#pragma once

#include "compiler/Import/Node.h"

namespace vkmlc {

/// The attributes that say where a result's element lies in the source, and how that is rounded.
llvm::StringRef transformOf(Node &node);
llvm::StringRef roundingOf(Node &node, bool shrinks);

/// An axis whose old or new length is symbolic, so that no table can be made for it.
struct SymbolicResize {
  int64_t axis;
  /// Where there is no scale, the new length is given.
  std::optional<double> scale;
  Expr newLength;
};

mlir::Value resizeByFormulas(Node &node, mlir::Value x, const SymbolicResize &resize,
                             llvm::StringRef mode);

} // namespace vkmlc
