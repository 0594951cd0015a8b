// The pipeline's options as text:
//   --vkmlc-pipeline='targets={name=cpu winograd=true},{name=gpu max-buffers=8} end=fuse'

#include "passes/Pipeline.h"

#include "mlir/Pass/PassRegistry.h"

using namespace mlir;
using llvm::cl::desc;
using llvm::cl::init;

namespace vkmlc {
namespace {

struct TargetFlags : PassPipelineOptions<TargetFlags> {
  Option<std::string> name{*this, "name", init(PlanOptions().target)};
  Option<int> maxBuffers{*this, "max-buffers", init(PlanOptions().maxStorageBuffers)};
  Option<int64_t> maxBindingBytes{*this, "max-binding-bytes", init(PlanOptions().maxBindingBytes)};
  Option<bool> winograd{*this, "winograd"};
  Option<double> byteCost{*this, "byte-cost", init(PlanOptions().byteCost)};
  Option<double> fp16Speedup{*this, "fp16-speedup", init(PlanOptions().fp16Speedup)};
  Option<int64_t> weightBlock{*this, "weight-block", init(PlanOptions().weightBlock)};
  Option<bool> fp16Dots{*this, "fp16-dots"};
  Option<bool> int8Dots{*this, "int8-dots"};
  Option<int64_t> computeUnits{*this, "compute-units"};
  Option<int64_t> depthwisePixels{*this, "depthwise-pixels"};

  PlanOptions read() const {
    return {.target = name,
            .maxStorageBuffers = maxBuffers,
            .maxMatvecBuffers = maxBuffers,
            .maxBindingBytes = maxBindingBytes,
            .usesWinograd = winograd,
            .byteCost = byteCost,
            .fp16Speedup = fp16Speedup,
            .weightBlock = weightBlock,
            .hasFp16Dots = fp16Dots,
            .hasInt8Dots = int8Dots,
            .computeUnits = computeUnits,
            .fusedDepthwisePixels = depthwisePixels};
  }
};

struct PipelineFlags : PassPipelineOptions<PipelineFlags> {
  using End = PipelineOptions::End;

  ListOption<std::string> targets{
      *this, "targets",
      desc("Each as {name=N max-buffers=4 max-binding-bytes=B winograd=false byte-cost=0 "
           "fp16-speedup=1 weight-block=8 fp16-dots=false int8-dots=false compute-units=0 "
           "depthwise-pixels=0}")};
  Option<Precision> precision{
      *this, "precision", desc("Of weights and activations; by default the model's own"),
      init(Precision::OfModel),
      llvm::cl::values(clEnumValN(Precision::OfModel, "model", "As the model holds them"),
                       clEnumValN(Precision::Float32, "fp32", "Round nothing"),
                       clEnumValN(Precision::Float16, "fp16", "Round all that can bear it"))};
  ListOption<std::string> fp32Nodes{*this, "keep-fp32", desc("The nodes that stay in fp32")};
  Option<End> end{*this, "end", desc("The last stage"), init(End::Plan),
                  llvm::cl::values(clEnumValN(End::Simplify, "simplify", "Simplified primitives"),
                                   clEnumValN(End::Fuse, "fuse", "Ops grouped into kernels"),
                                   clEnumValN(End::Plan, "plan", "Buffers and dispatches"))};
};

LogicalResult addPipeline(OpPassManager &module, StringRef text,
                          function_ref<LogicalResult(const Twine &)> fail) {
  PipelineFlags flags;
  if (failed(flags.parseFromString(text)))
    return failure();
  PipelineOptions options{.precision = flags.precision,
                          .fp32Nodes = {flags.fp32Nodes.begin(), flags.fp32Nodes.end()},
                          .end = flags.end};
  if (!flags.targets.empty())
    options.targets.clear();
  for (const std::string &target : flags.targets) {
    TargetFlags own;
    if (failed(own.parseFromString(target)))
      return failure();
    if (std::ranges::count(options.targets, own.name.getValue(), &PlanOptions::target) > 0)
      return fail("two targets are named " + own.name.getValue());
    options.targets.push_back(own.read());
  }
  buildPipeline(module, options);
  return success();
}

} // namespace

void registerPipeline() {
  registerPassPipeline("vkmlc-pipeline", "All passes, from an imported model to its plans",
                       addPipeline, [](auto describe) { describe(PipelineFlags()); });
}

} // namespace vkmlc
