// Runs any of the compiler's passes, or their whole pipeline, on IR in text form.

#include "passes/Passes.h"
#include "passes/Pipeline.h"
#include "tools/support/FileUses.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  registry.insert<mlir::func::FuncDialect, vkmlc::nn::NNDialect, vkmlc::plan::PlanDialect>();
  vkmlc::registerVkmlcPasses();
  vkmlc::registerPipeline();
  const auto [input, output] =
      mlir::registerAndParseCLIOptions(argc, argv, "vkmlc's passes\n", registry);
  if (input != "-" && output != "-" && vkpack::tool::isSameFile(input, output)) {
    llvm::errs() << "vkmlc-opt: error: " << output << ": the output would overwrite the input\n";
    return 1;
  }
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, input, output, registry));
}
