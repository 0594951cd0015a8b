#include "test/runtime/TestPack.h"

#include "runtime/format/FileHeader.h"

#include <xxhash.h>

#include <numeric>

namespace vkpack::test {
namespace {

using namespace format;

constexpr uint64_t kTensorBytes = kLength * sizeof(float);

float weight(size_t index) { return 100 * static_cast<float>(index); }

template <typename T>
T &append(std::vector<std::unique_ptr<T>> &list) {
  return *list.emplace_back(std::make_unique<T>());
}

void addKernel(VariantT &variant, Reach reads, std::vector<uint32_t> spirv) {
  KernelT &kernel = append(variant.kernels);
  kernel.name = "add";
  kernel.spirv = std::move(spirv);
  append(kernel.parameters).reach = reads;
  append(kernel.parameters).reach = reads;
  append(kernel.parameters).access = Access::Write;
}

void addPlan(VariantT &variant, uint64_t weightOffset) {
  struct Place {
    Space space;
    uint32_t index = 0;
    uint64_t byteOffset = 0;
  };
  const auto add = [&](const char *node, std::initializer_list<Place> places) {
    DispatchT &dispatch = append(variant.dispatches);
    dispatch.grid = std::make_unique<Grid>((kLength + 7) / 8, 1, 1);
    dispatch.barrier_before = variant.dispatches.size() > 1;
    dispatch.flops = kLength;
    dispatch.nodes = {node};
    for (const Place &place : places) {
      BindingT &binding = append(dispatch.bindings);
      binding.space = place.space;
      binding.index = place.index;
      binding.byte_offset = place.byteOffset;
      binding.byte_count = kTensorBytes;
    }
  };
  const Place x{.space = Space::Input};
  const Place w{.space = Space::Weights, .byteOffset = weightOffset};
  const Place sum{.space = Space::Output};
  const Place partial{.space = Space::Arena, .byteOffset = 512};
  const Place total{.space = Space::Output, .index = 1};
  add("/first/Add", {x, w, sum});
  add("/second/Add", {sum, x, partial});
  add("/third/Add", {partial, w, total});
  variant.arena_bytes = partial.byteOffset + kTensorBytes;
}

} // namespace

std::unique_ptr<TensorT> tensor(std::string name, std::vector<uint64_t> shape, ElementType type) {
  auto made = std::make_unique<TensorT>();
  made->name = std::move(name);
  made->type = type;
  made->shape = std::move(shape);
  return made;
}

TestPack::TestPack(uint64_t weightOffset) : weights(weightOffset, '\x7f') {
  for (size_t i = 0; i < kLength; ++i) {
    const float value = weight(i);
    weights.append(reinterpret_cast<const char *>(&value), sizeof value);
  }
  root.producer = "test";
  root.inputs.push_back(tensor("x", {3, 7}));
  root.outputs.push_back(tensor("sum", {3, 7}));
  root.outputs.push_back(tensor("total", {kLength}));

  VariantT &byAddress = append(root.variants);
  byAddress.target = "cpu";
  byAddress.tuned_for = DeviceKind::Cpu;
  byAddress.api_version = (1 << 22) | (3 << 12);
  byAddress.features = {"bufferDeviceAddress", "shaderInt64", "subgroupShuffle"};
  byAddress.subgroup_size = 8;
  addKernel(byAddress, Reach::Address,
#include "add_by_address.inc"
  );
  addPlan(byAddress, weightOffset);

  VariantT &byDescriptor = append(root.variants);
  byDescriptor.target = "portable";
  byDescriptor.api_version = (1 << 22) | (1 << 12);
  addKernel(byDescriptor, Reach::Descriptor,
#include "add.inc"
  );
  addPlan(byDescriptor, weightOffset);
}

std::string TestPack::bytes() const {
  flatbuffers::FlatBufferBuilder builder;
  FinishRootBuffer(builder, CreateRoot(builder, &root));
  FileHeader header;
  header.metadataBytes = builder.GetSize();
  header.metadataChecksum = XXH3_64bits(builder.GetBufferPointer(), builder.GetSize());
  header.weightsOffset =
      (((sizeof header + builder.GetSize()) / kWeightsAlignment) + 1) * kWeightsAlignment;
  header.weightsBytes = weights.size();
  header.weightsChecksum = XXH3_64bits(weights.data(), weights.size());

  std::string file(reinterpret_cast<const char *>(&header), sizeof header);
  file.append(reinterpret_cast<const char *>(builder.GetBufferPointer()), builder.GetSize());
  file.resize(header.weightsOffset);
  return file + weights;
}

std::vector<float> ramp(float start) {
  std::vector<float> x(kLength);
  std::iota(x.begin(), x.end(), start);
  return x;
}

std::vector<float> expectedSum(const std::vector<float> &x) {
  std::vector<float> sum = x;
  for (size_t i = 0; i < sum.size(); ++i)
    sum[i] += weight(i);
  return sum;
}

std::vector<float> expectedTotal(const std::vector<float> &x) {
  std::vector<float> total = expectedSum(x);
  for (float &each : total)
    each *= 2;
  return total;
}

} // namespace vkpack::test
