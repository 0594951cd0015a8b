#pragma once

#include "compiler/Options.h"

#include "mlir/IR/BuiltinOps.h"

#include <filesystem>

namespace vkmlc {

/// Reads an ONNX file into a module with one function of nn primitives. Throws a Refusal that lists
/// every node that cannot be imported.
mlir::OwningOpRef<mlir::ModuleOp> importModel(mlir::MLIRContext &context,
                                              const std::filesystem::path &path,
                                              const InputBindings &bindings);

} // namespace vkmlc
