#include "compiler/Pack/PackParts.h"

#include "compiler/Pack/PackSignature.h"
#include "runtime/format/FileHeader.h"
#include "runtime/format/KernelCode.h"

#include <xxhash.h>

namespace vkmlc {

namespace format = vkpack::format;
using codegen::Arithmetic;

std::unique_ptr<format::VariantT> describeNeeds(const Variant &variant) {
  const Target &target = variant.target;
  auto described = std::make_unique<format::VariantT>();
  described->target = target.name;
  described->tuned_for = target.family == ScheduleFamily::Cpu ? format::DeviceKind::Cpu
                         : target.isOnlyForGpus               ? format::DeviceKind::Gpu
                                                              : format::DeviceKind::Any;
  described->vendor_id = target.vendorId;
  described->api_version = 1U << 22 | target.vulkanMinorVersion << 12;
  described->subgroup_size = target.subgroupSize;
  described->adapts_to_subgroups = target.family == ScheduleFamily::Cpu;
  std::set<std::string> features;
  if (target.subgroupSize != 0 || variant.usesMatrices())
    features = {"computeFullSubgroups", "subgroupSizeControl"};
  for (const Kernel &kernel : variant.kernels) {
    codegen::Demands demands = codegen::readDemands(kernel.spirv);
    features.merge(demands.features);
    described->invocation_count =
        std::max<uint32_t>(described->invocation_count, demands.invocationCount);
    described->shared_bytes = std::max<uint32_t>(described->shared_bytes, demands.sharedBytes);
  }
  if (features.contains("shaderFloat16") && target.computesInFp16())
    features.emplace(kNearestFp16);
  described->features.assign(features.begin(), features.end());
  auto describeShapes = [&](Arithmetic arithmetic, llvm::ArrayRef<MatrixShape> shapes) {
    std::vector<format::MatrixShape> used;
    if (variant.uses(arithmetic))
      for (const MatrixShape &shape : shapes)
        used.emplace_back(shape.rows, shape.columns, shape.depth, shape.subgroupSize);
    return used;
  };
  described->matrix_shapes = describeShapes(Arithmetic::Fp16Matrices, target.matrixShapes);
  described->int8_matrix_shapes = describeShapes(Arithmetic::Int8Matrices, target.int8MatrixShapes);
  return described;
}

std::unique_ptr<format::KernelT> describeKernel(const Kernel &kernel) {
  auto described = std::make_unique<format::KernelT>();
  described->name = kernel.name;
  described->code = format::encodeKernel(kernel.spirv);
  described->constant_count = kernel.shader.constants.size();
  described->buffers_constants = kernel.shader.buffersConstants;
  described->may_fail = kernel.shader.mayFail;
  described->uses_matrices = usesMatrices(kernel.shader.arithmetic);
  if (kernel.shader.arithmetic == Arithmetic::Int8Matrices)
    described->matrix_type = format::MatrixType::Int8;
  for (const auto [isWritten, reach] : kernel.shader.parameters) {
    constexpr format::Reach kReaches[] = {format::Reach::Storage, format::Reach::Address,
                                          format::Reach::Image, format::Reach::Uniform};
    format::ParameterT &parameter = append(described->parameters);
    parameter.access = isWritten ? format::Access::Write : format::Access::Read;
    parameter.reach = kReaches[static_cast<int>(reach)];
  }
  return described;
}

std::string writeHead(const format::RootT &root, llvm::ArrayRef<char> weights) {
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

} // namespace vkmlc
