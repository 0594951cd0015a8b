#pragma once

#include "dialects/Expr/Bounds.h"

#include "mlir/IR/Value.h"

namespace vkmlc {

/// Whether an axis of an output plainly does not run from one end of the picture's axis to the
/// other. Lengths cannot tell: half a picture is as large as a picture halved.
bool missesPicture(mlir::Value output, int64_t outputAxis, mlir::BlockArgument picture,
                   int64_t pictureAxis, const SampleSizes &sizes);

} // namespace vkmlc
