#pragma once

#include "dialects/Expr/Expr.h"

namespace vkmlc {

/// The IR's syntax with bare names and no ranges. Users' files hold hashes of this text, so it must
/// never change; the wording of `Expr::plain` may.
std::string stableText(const Expr &expr);
std::string stableText(llvm::ArrayRef<Expr> list);

} // namespace vkmlc
