#include "compiler/PackWriter.h"

#include "dialects/NN/HostTensor.h"
#include "runtime/format/FileHeader.h"
#include "runtime/format/pack_generated.h"

#include <xxhash.h>

using namespace mlir;

namespace vkmlc {
namespace {

namespace format = vkpack::format;

static_assert(plan::kBufferAlignment == format::kBindingAlignment);

template <typename BufferOp>
int64_t endOfAll(Block &plan) {
  int64_t end = 0;
  for (BufferOp op : plan.getOps<BufferOp>())
    end = std::max(end, plan::windowOf(op).end);
  return static_cast<int64_t>(llvm::alignTo(end, plan::kBufferAlignment));
}

void storeWeight(plan::WeightOp op, char *weights) {
  const nn::HostTensor tensor = nn::HostTensor::from(op.getValue());
  const IndexFunction layout(op.getLayout()[0], tensor.getExtents());
  char *start = weights + plan::windowOf(op).begin;
  int64_t offset = 0;
  forEachIndex(tensor.getExtents(), [&](ArrayRef<int64_t> index) {
    std::memcpy(start + layout(index) * tensor.getElementBytes(), tensor.element(offset++),
                tensor.getElementBytes());
  });
}

template <typename PortOp>
std::vector<std::unique_ptr<format::TensorT>> describePorts(Block &plan) {
  std::vector<std::unique_ptr<format::TensorT>> tensors;
  for (PortOp port : plan.getOps<PortOp>()) {
    const auto type = cast<nn::TensorType>(port.getTensorType());
    format::TensorT &tensor = *tensors.emplace_back(std::make_unique<format::TensorT>());
    tensor.name = port.getTensorName();
    tensor.type = static_cast<format::ElementType>(type.getElementType());
    llvm::append_range(tensor.shape, type.getExtents());
  }
  return tensors;
}

std::unique_ptr<format::KernelT> describe(const Kernel &kernel) {
  auto described = std::make_unique<format::KernelT>();
  described->name = kernel.name;
  described->spirv = kernel.spirv;
  SmallVector<bool> writes = kernel.writesParameter;
  if (kernel.shader.zeroPageBytes > 0)
    writes.push_back(false);
  for (const bool isWritten : writes) {
    auto &parameter = *described->parameters.emplace_back(std::make_unique<format::ParameterT>());
    parameter.access = isWritten ? format::Access::Write : format::Access::Read;
    parameter.reach = !isWritten && kernel.shader.readsByAddress ? format::Reach::Address
                                                                 : format::Reach::Descriptor;
  }
  return described;
}

std::unique_ptr<format::DispatchT> describe(const Dispatch &dispatch, const codegen::Shader &shader,
                                            int64_t zeroPageOffset) {
  constexpr format::Space kSpaces[] = {format::Space::Weights, format::Space::Arena,
                                       format::Space::Input, format::Space::Output};
  auto described = std::make_unique<format::DispatchT>();
  described->grid = std::make_unique<format::Grid>(shader.grid[0], shader.grid[1], shader.grid[2]);
  described->barrier_before = dispatch.barrierBefore;
  described->flops = dispatch.formula.countFlops();
  described->nodes = dispatch.nodeNames;
  std::vector<plan::Window> windows = dispatch.windows;
  if (shader.zeroPageBytes > 0)
    windows.push_back(
        {plan::Space::Weights, 0, zeroPageOffset, zeroPageOffset + shader.zeroPageBytes});
  for (const plan::Window &window : windows) {
    auto &binding = *described->bindings.emplace_back(std::make_unique<format::BindingT>());
    binding.space = kSpaces[static_cast<int>(window.space)];
    binding.index = window.index;
    binding.byte_offset = window.begin;
    binding.byte_count = window.end - window.begin;
  }
  return described;
}

std::unique_ptr<format::VariantT> describe(const Variant &variant, ArrayRef<Dispatch> dispatches,
                                           int64_t zeroPageOffset) {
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
  for (auto [dispatch, kernel] : llvm::zip_equal(dispatches, variant.kernelOfDispatch))
    described->dispatches
        .emplace_back(describe(dispatch, variant.kernels[kernel].shader, zeroPageOffset))
        ->kernel = kernel;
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

PackContents writePack(Block &plan, ArrayRef<Dispatch> dispatches, ArrayRef<Variant> variants) {
  PackContents contents{.arenaBytes = endOfAll<plan::AllocOp>(plan)};
  const int64_t zeroPageOffset = endOfAll<plan::WeightOp>(plan);
  int64_t zeroPageBytes = 0;
  format::RootT root;
  root.producer = "vkmlc " VKMLC_VERSION;
  root.inputs = describePorts<plan::InputOp>(plan);
  root.outputs = describePorts<plan::OutputOp>(plan);
  for (const Variant &variant : variants) {
    root.variants.emplace_back(describe(variant, dispatches, zeroPageOffset))->arena_bytes =
        contents.arenaBytes;
    for (const Kernel &kernel : variant.kernels)
      zeroPageBytes = std::max(zeroPageBytes, kernel.shader.zeroPageBytes);
  }
  contents.weights.resize(zeroPageOffset + zeroPageBytes);
  for (const plan::WeightOp weight : plan.getOps<plan::WeightOp>())
    storeWeight(weight, contents.weights.data());
  contents.head = writeHead(root, contents.weights);
  return contents;
}

} // namespace vkmlc
