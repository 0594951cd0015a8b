#include "compiler/Compile.h"

#include "compiler/Import/Import.h"
#include "compiler/PackWriter.h"
#include "compiler/Pipeline.h"

#include "llvm/Support/ThreadPool.h"

#include <mutex>

using namespace mlir;

namespace vkmlc {
namespace {

using codegen::text;

/// Runs `work` for each number below `count` on all cores, and rethrows the first failure.
void forEachInParallel(size_t count, const char *activity, const Progress &progress,
                       llvm::function_ref<void(size_t)> work) {
  std::vector<std::exception_ptr> failures(count);
  std::mutex progressMutex;
  size_t doneCount = 0;
  llvm::DefaultThreadPool pool;
  for (size_t i = 0; i < count; ++i)
    pool.async([&, i] {
      try {
        work(i);
      } catch (...) {
        failures[i] = std::current_exception();
      }
      const std::scoped_lock lock(progressMutex);
      progress(text("{0} {1}/{2}", activity, ++doneCount, count));
    });
  pool.wait();
  for (const std::exception_ptr &failure : failures)
    if (failure)
      std::rethrow_exception(failure);
}

/// A symbol that is the first axis of an input with others is taken for a batch, which is often 1.
SampleSizes guessUsualSizes(Block &plan) {
  SampleSizes sizes;
  for (auto input : plan.getOps<plan::InputOp>())
    if (const Shape &shape = cast<nn::TensorType>(input.getTensorType()).getShape();
        shape.size() > 1 && !input.getCarried())
      sizes.set(shape[0], 1);
  return sizes;
}

Variant generateVariant(const Target &target, ArrayRef<Dispatch> dispatches,
                        const SampleSizes &usual, const Progress &progress) {
  std::vector<std::vector<codegen::Launch>> launches(dispatches.size());
  forEachInParallel(launches.size(), "generating kernels", progress, [&](size_t i) {
    try {
      launches[i] = codegen::writeLaunches(dispatches[i].formula, target, usual);
    } catch (const Refusal &refusal) {
      throw Refusal(dispatches[i].subject + ": " + refusal.what(), refusal.problems[0].wayOut);
    }
  });
  Variant variant{target};
  std::map<std::pair<StringRef, SmallVector<bool>>, uint32_t> numbers;
  for (auto [own, dispatch] : llvm::zip_equal(launches, dispatches)) {
    const codegen::Formula &formula = dispatch.formula;
    variant.launches.emplace_back();
    for (const codegen::Launch &launch : own) {
      const auto [entry, isNew] = numbers.try_emplace({launch.shader.glsl, formula.writesParameter},
                                                      variant.kernels.size());
      if (isNew)
        variant.kernels.push_back(
            {text("{0}_{1}", formula.name, entry->second), launch.shader, formula.writesParameter});
      variant.launches.back().push_back({launch, entry->second});
    }
  }
  return variant;
}

bool usesFloat64(const Dispatch &dispatch) {
  return llvm::any_of(dispatch.formula.nodes,
                      [](const auto &node) { return node.type == ElementType::F64; });
}

std::string printKernels(ArrayRef<Variant> variants, Stage stage) {
  std::string listing;
  for (const Variant &variant : variants)
    for (const Kernel &kernel : variant.kernels)
      listing += stage == Stage::Glsl ? text("// {0} {1}\n{2}\n", variant.target.name, kernel.name,
                                             kernel.shader.glsl)
                                      : text("; {0} {1}\n{2}\n", variant.target.name, kernel.name,
                                             codegen::disassemble(kernel.spirv));
  return listing;
}

} // namespace

CompileResult compile(const std::filesystem::path &model, const CompileOptions &options,
                      const Progress &progress) {
  std::vector<Target> targets = findTargets(options.targets);
  MLIRContext context(MLIRContext::Threading::DISABLED);
  progress("importing");
  OwningOpRef<ModuleOp> module = importModel(context, model, options.inputs);
  progress("optimising");
  runPipeline(*module, options.stage);

  CompileResult result;
  if (options.stage <= Stage::Plan) {
    llvm::raw_string_ostream stream(result.head);
    module->print(stream, OpPrintingFlags().elideLargeResourceString(0));
    return result;
  }

  SmallVector<func::FuncOp> segments = segmentsOf(*module);
  const ArenaLayout arena(segments);
  const std::vector<Dispatch> dispatches = readDispatches(segments, arena);
  const SampleSizes usual = guessUsualSizes(segments.back().front());
  std::vector<Variant> variants;
  std::vector<std::pair<Kernel *, const Target *>> kernels;
  for (Target &target : targets) {
    if (llvm::any_of(dispatches, usesFloat64))
      target.features.emplace_back("shaderFloat64");
    result.targets.push_back(target.name);
    for (Kernel &kernel :
         variants.emplace_back(generateVariant(target, dispatches, usual, progress)).kernels)
      kernels.emplace_back(&kernel, &target);
  }
  if (options.stage > Stage::Glsl)
    forEachInParallel(kernels.size(), "compiling kernels", progress, [&](size_t i) {
      const auto [kernel, target] = kernels[i];
      kernel->spirv = codegen::compileShader(kernel->shader.glsl, *target);
    });
  if (options.stage < Stage::Pack) {
    result.head = printKernels(variants, options.stage);
    return result;
  }

  progress("packing weights");
  PackContents pack = writePack(*module, arena, dispatches, variants);
  result.head = std::move(pack.head);
  result.weights = std::move(pack.weights);
  result.dispatchCount = std::ssize(dispatches);
  result.kernelCount = std::ssize(kernels);
  if (isStatic(arena.blockBytes))
    result.arenaBytes = arena.maxBytes;
  return result;
}

} // namespace vkmlc
