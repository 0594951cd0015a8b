#include "compiler/Pack/Variant.h"

#include "compiler/Lower/Pipeline.h"
#include "compiler/Support/Errors.h"
#include "dialects/Support/Cancellation.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/ThreadPool.h"

#include <mutex>

using namespace mlir;

namespace vkmlc {
namespace {

/// Runs `work` for each number below `count` on all cores, and rethrows the first failure.
void forEachInParallel(size_t count, const char *activity, const Progress &progress,
                       llvm::function_ref<void(size_t)> work) {
  std::vector<std::exception_ptr> failures(count);
  std::mutex progressMutex;
  size_t doneCount = 0;
  llvm::DefaultThreadPool pool;
  for (size_t i = 0; i < count; ++i)
    pool.async([&, i, flag = cancelFlag] {
      if (isCancelled(flag))
        return;
      try {
        work(i);
      } catch (...) {
        failures[i] = std::current_exception();
      }
      const std::scoped_lock lock(progressMutex);
      progress(text("{0} {1}/{2}", activity, ++doneCount, count));
    });
  pool.wait();
  throwIfCancelled();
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

} // namespace

Variant generateVariant(const Target &target, const Plan &plan,
                        llvm::function_ref<size_t(const ScheduleChoice &)> choose,
                        const Progress &progress) {
  const SampleSizes usual = guessUsualSizes(segmentsOf(plan.module).back().front());
  std::vector<std::vector<codegen::Alternative>> alternatives(plan.dispatches.size());
  std::vector<std::vector<ScheduleChoice>> choices(alternatives.size());
  codegen::ShaderWriter shaders(target);
  forEachInParallel(alternatives.size(), "generating kernels", progress, [&](size_t i) {
    const Dispatch &dispatch = plan.dispatches[i];
    try {
      alternatives[i] = codegen::writeAlternatives(
          dispatch.formula, shaders, usual, [&](const auto &sizes, const auto &candidates) {
            return choose(choices[i].emplace_back(&dispatch, sizes, candidates));
          });
    } catch (const Refusal &refusal) {
      throw Refusal(dispatch.subject + ": " + refusal.what(), refusal.problems[0].wayOut);
    } catch (const std::overflow_error &error) {
      throw Refusal(dispatch.subject + ": " + error.what(), "use smaller inputs");
    }
  });
  Variant variant{target, &plan};
  std::map<std::tuple<StringRef, SmallVector<codegen::Parameter>, bool>, uint32_t> numbers;
  for (auto [own, ownChoices, dispatch] : llvm::zip_equal(alternatives, choices, plan.dispatches)) {
    const codegen::Formula &formula = dispatch.formula;
    variant.alternatives.emplace_back();
    llvm::move(ownChoices, std::back_inserter(variant.choices));
    for (const codegen::Alternative &alternative : own) {
      const auto [entry, isNew] =
          numbers.try_emplace({alternative.shader.glsl, alternative.shader.parameters,
                               alternative.shader.buffersConstants},
                              variant.kernels.size());
      if (isNew)
        variant.kernels.push_back(
            {text("{0}_{1}", formula.name, entry->second), alternative.shader});
      variant.alternatives.back().push_back({alternative, entry->second});
    }
  }
  return variant;
}

void compileKernels(MutableArrayRef<Variant> variants, const Progress &progress) {
  using Use = std::pair<Kernel *, const Target *>;
  llvm::MapVector<StringRef, SmallVector<Use, 1>> usesByText;
  for (Variant &variant : variants)
    for (Kernel &kernel : variant.kernels)
      if (kernel.spirv.empty())
        usesByText[kernel.shader.glsl].emplace_back(&kernel, &variant.target);
  forEachInParallel(usesByText.size(), "compiling kernels", progress, [&](size_t i) {
    const auto &[glsl, uses] = usesByText.getArrayRef()[i];
    const Use oldest =
        std::ranges::min(uses, {}, [](const Use &use) { return use.second->vulkanMinorVersion; });
    const codegen::Spirv spirv = codegen::compileShader(glsl.str(), *oldest.second);
    for (const auto [kernel, target] : uses) {
      codegen::checkFits(spirv, *target);
      kernel->spirv = spirv;
    }
  });
}

} // namespace vkmlc
