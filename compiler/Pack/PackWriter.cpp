#include "compiler/Pack/PackWriter.h"

#include "compiler/Codegen/Schedule/Work.h"
#include "compiler/Lower/Pipeline.h"
#include "compiler/Pack/PackParts.h"
#include "compiler/Pack/PackSignature.h"
#include "compiler/Pack/PackSteps.h"
#include "compiler/Pack/PackWeights.h"
#include "runtime/format/FileHeader.h"

using namespace mlir;

namespace vkmlc {
namespace {

namespace format = vkpack::format;

static_assert(plan::kBufferAlignment == format::kBindingAlignment);

std::unique_ptr<format::AlternativeT> describe(const Variant::Alternative &alternative,
                                               const Dispatch &dispatch, int64_t zeroPageBlock,
                                               ExpressionTable &root) {
  constexpr format::Space kSpaces[] = {format::Space::Weights, format::Space::Arena,
                                       format::Space::Input, format::Space::Output,
                                       format::Space::Carried};
  auto described = std::make_unique<format::AlternativeT>();
  described->condition = root.add(alternative.condition);
  described->kernel = alternative.kernel;
  described->first_group_constant = alternative.shader.firstGroupConstant;
  for (const Expr &length : alternative.cutLengths)
    described->axes.emplace_back(root.add(length), 1);

  ExpressionTable table(&root);
  auto add = [&](const Expr &expr) { return table.add(expr); };
  const SmallVector<uint32_t> grid = llvm::map_to_vector(alternative.shader.grid, add);
  described->grid = std::make_unique<format::Grid>(grid[0], grid[1], grid[2]);
  llvm::append_range(described->constants, llvm::map_to_vector(alternative.shader.constants, add));
  auto bind = [&](Dispatch::Buffer buffer, const codegen::BindingRange &range) {
    format::BindingT &binding = append(described->bindings);
    binding.space = kSpaces[static_cast<int>(buffer.space)];
    binding.index = buffer.index;
    binding.byte_offset = add(range.firstPage * codegen::kPageBytes);
    binding.byte_count = add(range.byteCount);
  };
  for (auto [buffer, range] : llvm::zip_equal(dispatch.buffers, alternative.ranges))
    bind(buffer, range);
  if (alternative.shader.zeroPageBytes > 0)
    bind({plan::Space::Weights, zeroPageBlock}, {0, alternative.shader.zeroPageBytes});
  if (alternative.shader.readsCounts())
    bind({plan::Space::Carried, plan::kCountsBuffer}, {0, format::kCountsBytes});
  described->expressions = std::move(table.entries);
  return described;
}

std::unique_ptr<format::VariantT> describe(const Variant &variant, int64_t zeroPageBlock,
                                           ExpressionTable &table) {
  const auto &[module, arena, dispatches] = *variant.plan;
  std::unique_ptr<format::VariantT> described = describeNeeds(variant);
  for (const Kernel &kernel : variant.kernels)
    described->kernels.push_back(describeKernel(kernel));
  for (const Expr &byteCount : arena.blockBytes)
    described->arena_blocks.push_back(table.add(byteCount));
  described->max_arena_bytes = arena.maxBytes.value_or(-1);
  for (auto [dispatch, alternatives] : llvm::zip_equal(dispatches, variant.alternatives)) {
    const codegen::Formula &formula = dispatch.formula;
    format::DispatchT &entry =
        append(dispatch.isAtLoad() ? described->load_dispatches : described->dispatches);
    entry.barrier_before = dispatch.barrierBefore;
    entry.flops = table.add(formula.countFlops());
    entry.work = table.add(codegen::estimateWork(formula));
    entry.stored_bytes =
        table.add(product(formula.domain()) * formula.outputs[0].storage.bytesPerElement);
    entry.nodes = dispatch.nodeNames;
    llvm::append_range(described->failures, formula.failures);
    for (const Variant::Alternative &alternative : alternatives)
      entry.alternatives.push_back(describe(alternative, dispatch, zeroPageBlock, table));
  }
  describeSteps(module, *described, table);
  return described;
}

} // namespace

PackContents writePack(ModuleOp allPlans, ArrayRef<Variant> variants) {
  const ModuleOp plan = variants.back().plan->module;
  format::RootT root;
  root.producer = "vkmlc " VKMLC_VERSION;
  ExpressionTable table = describeSignature(segmentsOf(plan).back(), computedSymbolsOf(plan), root);
  int64_t zeroPageBytes = 0;
  for (const Variant &variant : variants)
    for (const Kernel &kernel : variant.kernels)
      zeroPageBytes = std::max(zeroPageBytes, kernel.shader.zeroPageBytes);
  PackContents contents{.weights = storeWeights(allPlans, zeroPageBytes, root)};
  // An alternative's numbers follow the root's, so a first round only completes the root's table.
  for (int round = 0; round < 2; ++round) {
    root.variants.clear();
    for (const Variant &variant : variants)
      root.variants.push_back(describe(variant, std::ssize(root.weight_blocks) - 1, table));
  }
  root.expressions = std::move(table.entries);
  contents.head = writeHead(root, contents.weights);
  return contents;
}

} // namespace vkmlc
