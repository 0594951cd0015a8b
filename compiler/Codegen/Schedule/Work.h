#pragma once

#include "compiler/Lower/Formula.h"

namespace vkmlc::codegen {

/// A generous estimate of a formula's arithmetic and memory traffic, in the units of
/// runtime/format/Work.h. Where data decides, as in a search or with a count, it is the worst case.
Expr estimateWork(const Formula &formula);

} // namespace vkmlc::codegen
