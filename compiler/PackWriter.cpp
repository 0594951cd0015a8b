#include "compiler/PackWriter.h"

#include "compiler/PackSignature.h"
#include "compiler/PackSteps.h"
#include "compiler/Pipeline.h"
#include "dialects/NN/HostTensor.h"
#include "runtime/format/FileHeader.h"

#include <xxhash.h>

using namespace mlir;

namespace vkmlc {
namespace {

namespace format = vkpack::format;

static_assert(plan::kBufferAlignment == format::kBindingAlignment);

void storeWeight(plan::WeightOp op, char *block) {
  const nn::HostTensor tensor = nn::HostTensor::from(op.getValue());
  const IndexFunction layout(op.getLayout()[0], tensor.getExtents());
  char *start = block + plan::windowOf(op).begin;
  const int64_t perByte = plan::elementsPerByte(plan::Space::Weights, tensor.getType());
  const int64_t bitCount = info(tensor.getType()).bitCount;
  int64_t offset = 0;
  forEachIndex(tensor.getExtents(), [&](ArrayRef<int64_t> index) {
    const int64_t at = layout(index);
    const char *element = tensor.element(offset++);
    if (perByte == 1) {
      std::memcpy(start + at * tensor.getElementBytes(), element, tensor.getElementBytes());
      return;
    }
    const uint64_t bits = static_cast<uint8_t>(*element) & llvm::maxUIntN(bitCount);
    char &byte = start[at / perByte];
    byte = static_cast<char>(byte | bits << (at % perByte * bitCount));
  });
}

/// The zero page, if there is one, is the last block.
std::vector<char> storeWeights(ModuleOp plan, int64_t zeroPageBytes, format::RootT &root) {
  // By block and offset, since segments share them.
  std::map<std::pair<int64_t, int64_t>, plan::WeightOp> distinct;
  plan.walk([&](plan::WeightOp weight) {
    distinct.try_emplace({weight.getBlock(), *weight.getByteOffset()}, weight);
  });
  Extents blockBytes;
  for (plan::WeightOp weight : llvm::make_second_range(distinct)) {
    const plan::Window window = plan::windowOf(weight);
    blockBytes.resize(std::max<size_t>(blockBytes.size(), window.index + 1));
    blockBytes[window.index] = std::max(blockBytes[window.index], window.end());
  }
  if (zeroPageBytes > 0)
    blockBytes.push_back(zeroPageBytes);
  uint64_t end = 0;
  for (const int64_t byteCount : blockBytes) {
    format::WeightBlockT &block = append(root.weight_blocks);
    block.byte_offset = end;
    block.byte_count = llvm::alignTo(byteCount, plan::kBufferAlignment);
    end += block.byte_count;
  }
  std::vector<char> weights(end);
  for (plan::WeightOp weight : llvm::make_second_range(distinct))
    storeWeight(weight, weights.data() + root.weight_blocks[weight.getBlock()]->byte_offset);
  return weights;
}

std::unique_ptr<format::KernelT> describe(const Kernel &kernel) {
  auto described = std::make_unique<format::KernelT>();
  described->name = kernel.name;
  described->spirv = kernel.spirv;
  described->constant_count = kernel.shader.constants.size();
  SmallVector<bool> writes = kernel.writesParameter;
  if (kernel.shader.zeroPageBytes > 0)
    writes.push_back(false);
  for (const bool isWritten : writes) {
    format::ParameterT &parameter = append(described->parameters);
    parameter.access = isWritten ? format::Access::Write : format::Access::Read;
    parameter.reach = !isWritten && kernel.shader.readsByAddress ? format::Reach::Address
                                                                 : format::Reach::Descriptor;
  }
  return described;
}

std::unique_ptr<format::LaunchT> describe(const Variant::Launch &launch, const Dispatch &dispatch,
                                          int64_t zeroPageBlock, ExpressionTable &root) {
  constexpr format::Space kSpaces[] = {format::Space::Weights, format::Space::Arena,
                                       format::Space::Input, format::Space::Output,
                                       format::Space::Carried};
  auto described = std::make_unique<format::LaunchT>();
  described->condition = root.add(launch.condition);
  described->kernel = launch.kernel;
  for (const Expr &length : launch.cutLengths)
    described->axes.emplace_back(root.add(length), 1);

  ExpressionTable table(&root);
  auto add = [&](const Expr &expr) { return table.add(expr); };
  const SmallVector<uint32_t> grid = llvm::map_to_vector(launch.shader.grid, add);
  described->grid = std::make_unique<format::Grid>(grid[0], grid[1], grid[2]);
  llvm::append_range(described->constants, llvm::map_to_vector(launch.shader.constants, add));
  auto bind = [&](Dispatch::Buffer buffer, const codegen::Window &window) {
    format::BindingT &binding = append(described->bindings);
    binding.space = kSpaces[static_cast<int>(buffer.space)];
    binding.index = buffer.index;
    binding.byte_offset = add(window.firstPage * codegen::kPageBytes);
    binding.byte_count = add(window.byteCount);
  };
  for (auto [buffer, window] : llvm::zip_equal(dispatch.buffers, launch.windows))
    bind(buffer, window);
  if (launch.shader.zeroPageBytes > 0)
    bind({plan::Space::Weights, zeroPageBlock}, {0, launch.shader.zeroPageBytes});
  described->expressions = std::move(table.entries);
  return described;
}

std::unique_ptr<format::VariantT> describe(const Variant &variant, const ArenaLayout &arena,
                                           ArrayRef<Dispatch> dispatches, int64_t zeroPageBlock,
                                           ExpressionTable &table) {
  const Target &target = variant.target;
  auto described = std::make_unique<format::VariantT>();
  described->target = target.name;
  described->tuned_for =
      target.family == ScheduleFamily::Cpu ? format::DeviceKind::Cpu : format::DeviceKind::Any;
  described->api_version = 1U << 22 | target.vulkanMinorVersion << 12;
  described->features = target.features;
  described->subgroup_size = target.subgroupSize;
  for (const Kernel &kernel : variant.kernels)
    described->kernels.push_back(describe(kernel));
  for (const Expr &byteCount : arena.blockBytes)
    described->arena_blocks.push_back(table.add(byteCount));
  described->max_arena_bytes = arena.maxBytes.value_or(-1);
  for (auto [dispatch, launches] : llvm::zip_equal(dispatches, variant.launches)) {
    const codegen::Formula &formula = dispatch.formula;
    format::DispatchT &entry = append(described->dispatches);
    entry.barrier_before = dispatch.barrierBefore;
    entry.flops = table.add(formula.countFlops());
    entry.stored_bytes =
        table.add(product(formula.domain()) * formula.outputs[0].storage.bytesPerElement);
    entry.nodes = dispatch.nodeNames;
    for (const Variant::Launch &launch : launches)
      entry.launches.push_back(describe(launch, dispatch, zeroPageBlock, table));
  }
  return described;
}

std::string writeHead(const format::RootT &root, ArrayRef<char> weights) {
  flatbuffers::FlatBufferBuilder builder;
  FinishRootBuffer(builder, CreateRoot(builder, &root));
  const format::FileHeader header{
      .metadataBytes = builder.GetSize(),
      .metadataChecksum = XXH3_64bits(builder.GetBufferPointer(), builder.GetSize()),
      .weightsOffset =
          llvm::alignTo(sizeof(format::FileHeader) + builder.GetSize(), format::kWeightsAlignment),
      .weightsBytes = weights.size(),
      .weightsChecksum = XXH3_64bits(weights.data(), weights.size())};
  std::string head(header.weightsOffset, '\0');
  std::memcpy(head.data(), &header, sizeof header);
  std::memcpy(head.data() + sizeof header, builder.GetBufferPointer(), builder.GetSize());
  return head;
}

} // namespace

PackContents writePack(ModuleOp plan, const ArenaLayout &arena, ArrayRef<Dispatch> dispatches,
                       ArrayRef<Variant> variants) {
  format::RootT root;
  root.producer = "vkmlc " VKMLC_VERSION;
  ExpressionTable table = describeSignature(segmentsOf(plan).back(), computedSymbolsOf(plan), root);
  int64_t zeroPageBytes = 0;
  for (const Variant &variant : variants)
    for (const Kernel &kernel : variant.kernels)
      zeroPageBytes = std::max(zeroPageBytes, kernel.shader.zeroPageBytes);
  PackContents contents{.weights = storeWeights(plan, zeroPageBytes, root)};
  // A launch's numbers follow the root's, so a first round only completes the root's table.
  for (int round = 0; round < 2; ++round) {
    root.variants.clear();
    for (const Variant &variant : variants) {
      root.variants.push_back(
          describe(variant, arena, dispatches, std::ssize(root.weight_blocks) - 1, table));
      describeSteps(plan, *root.variants.back(), table);
    }
  }
  root.expressions = std::move(table.entries);
  contents.head = writeHead(root, contents.weights);
  return contents;
}

} // namespace vkmlc
