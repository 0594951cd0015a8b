#pragma once

#include "compiler/Import/Images/Tiles.h"
#include "compiler/Support/Options.h"

#include "mlir/IR/BuiltinOps.h"

namespace vkmlc {

class ModelFile;

/// Reads an ONNX file into a module with one function of nn primitives. Throws a Refusal that lists
/// every node that cannot be imported. `notes` gains what the user should know of the sizes.
mlir::OwningOpRef<mlir::ModuleOp> importModel(mlir::MLIRContext &context, const ModelFile &file,
                                              const InputBindings &bindings,
                                              const Tiling *tiling = nullptr,
                                              std::vector<std::string> *notes = nullptr);

/// How the model can be cut into tiles, but for their side. Throws a Refusal if it cannot.
Tiling findTiling(mlir::MLIRContext &context, const ModelFile &file, const InputBindings &bindings);

} // namespace vkmlc
