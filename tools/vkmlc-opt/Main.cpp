// Runs any of the compiler's passes on IR in text form.

#include "passes/Passes.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  registry.insert<mlir::func::FuncDialect, vkmlc::nn::NNDialect, vkmlc::plan::PlanDialect>();
  vkmlc::registerVkmlcPasses();
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "vkmlc's passes\n", registry));
}
