#include "test/runtime/support/TestPack.h"

#include "runtime/format/KernelCode.h"

#include "runtime/pack/Tensor.h"
#include "runtime/vulkan/Vulkan.h"

#include <numeric>

namespace vkpack::test {
namespace {

using namespace format;

constexpr uint64_t kTensorBytes = kLength * sizeof(float);
constexpr uint32_t kScaleConstants = 8;

std::vector<uint32_t> addCode() {
  return
#include "add.inc"
      ;
}

std::vector<float> weightValues() { return times(100, ramp(0)); }

} // namespace

TestPack::TestPack(uint64_t weightOffset) {
  struct Place {
    BufferId buffer;
    uint64_t byteOffset = 0;
  };
  weightBlock("unused");
  std::string block(weightOffset, '\x7f');
  block.append(reinterpret_cast<const char *>(weightValues().data()), kTensorBytes);
  const Place w{.buffer = weightBlock(block), .byteOffset = weightOffset};
  const Place x{.buffer = input("x", {3, 7})};
  const Place sum{.buffer = output("sum", {3, 7})};
  const Place total{.buffer = output("total", {kLength})};

  const auto add = [&](const char *node, std::initializer_list<Place> places) {
    dispatch(node, kLength);
    alternative(0);
    grid((kLength + 7) / 8);
    for (const Place &place : places)
      bind(place.buffer, place.byteOffset, kTensorBytes);
  };
  const auto addPlan = [&] {
    const Place partial{.buffer = arenaBlock(768), .byteOffset = 512};
    root.variants.back()->max_arena_bytes = 768;
    add("/first/Add", {x, w, sum});
    add("/second/Add", {sum, x, partial});
    add("/third/Add", {partial, w, total});
  };

  VariantT &byAddress = variant("cpu", 3);
  byAddress.tuned_for = DeviceKind::Cpu;
  byAddress.features = {"bufferDeviceAddress", "shaderInt64", "subgroupShuffle"};
  byAddress.subgroup_size = 8;
  kernel("add",
#include "add_by_address.inc"
         , 2, Reach::Address);
  addPlan();

  variant("portable");
  kernel("add", addCode(), 2, Reach::Storage);
  addPlan();
}

void TestPack::useMatrices(std::vector<MatrixShape> shapes) {
  portable().api_version = VK_API_VERSION_1_3;
  portable().features = {"shaderFloat16", "vulkanMemoryModel"};
  portable().matrix_shapes = std::move(shapes);
  portable().kernels[0]->uses_matrices = true;
  const std::vector<uint32_t> spirv =
#include "add_with_matrices.inc"
      ;
  portable().kernels[0]->code = format::encodeKernel(spirv);
}

void TestPack::useAddressesOfVulkan11() {
  const std::vector<uint32_t> spirv =
#include "add_by_address_11.inc"
      ;
  cpu().kernels[0]->code = format::encodeKernel(spirv);
}

void TestPack::multiplyByZero() {
  const std::vector<uint32_t> spirv =
#include "special.inc"
      ;
  portable().kernels[0]->code = format::encodeKernel(spirv);
}

MatrixPack::MatrixPack() {
  variant("portable");
  kernel("scale",
#include "scale.inc"
         , 1, Reach::Storage, kScaleConstants);
  kernel("add", addCode(), 2, Reach::Storage);
}

void MatrixPack::allowAddresses() {
  root.variants.back()->api_version = (1 << 22) | (3 << 12);
  kernel("scale_by_address",
#include "scale_by_address.inc"
         , 1, Reach::Address, kScaleConstants);
}

uint32_t MatrixPack::addTruncation() {
  kernel("truncate",
#include "truncate.inc"
         , 1, Reach::Storage);
  return static_cast<uint32_t>(root.variants.back()->kernels.size() - 1);
}

AlternativeT &MatrixPack::launchScale(const Matrix &from, const Matrix &to, Size rows, Size columns,
                                      Size factor, Size condition, Kernel kernel) {
  AlternativeT &made = alternative(kernel, condition);
  made.axes = {{numberOf(rows), 1}, {numberOf(columns), 8}};
  const Size firstRow = expression(Operation::PieceStart, 0);
  const Size firstColumn = expression(Operation::PieceStart, 1);
  const Size rowCount = expression(Operation::PieceLength, 0);
  const Size columnCount = expression(Operation::PieceLength, 1);
  grid((columnCount + 7) / 8, rowCount);
  made.constants = {numberOf(columnCount), numberOf(factor)};
  for (const auto &[buffer, rowStride, columnStride, start] : {from, to}) {
    const Size first = start + (firstRow * rowStride) + (firstColumn * columnStride);
    const Size skipped = first % 64;
    const Size last = skipped + ((rowCount + -1) * rowStride) + ((columnCount + -1) * columnStride);
    bind(buffer, first / 64 * 256, (last + 1) * sizeof(float));
    for (const Size constant : {skipped, rowStride, columnStride})
      made.constants.push_back(numberOf(constant));
  }
  return made;
}

AlternativeT &MatrixPack::scale(const Matrix &from, const Matrix &to, Size rows, Size columns,
                                Size factor) {
  dispatch("/Mul", Size(this, numberOf(rows)) * columns);
  return launchScale(from, to, rows, columns, factor);
}

SymbolicPack::SymbolicPack() {
  const Size blockBytes = ((rows * columns) + 63) / 64 * 256;
  const Matrix x{.buffer = input("x", {rows, columns}), .rowStride = columns};
  const Matrix first{.buffer = arenaBlock(blockBytes), .rowStride = columns};
  const Matrix second{.buffer = arenaBlock(blockBytes), .rowStride = columns};
  const Matrix y{.buffer = output("y", {rows, columns}), .rowStride = columns};
  scale(x, first, rows, columns, -2);
  scale(first, second, rows, columns, 3);
  scale(second, y, rows, columns, -1);
}

void SymbolicPack::bound(int64_t maxRows, int64_t maxColumns) {
  root.symbols[0]->greatest = maxRows;
  root.symbols[1]->greatest = maxColumns;
  const int64_t byteCount = maxRows * maxColumns * 4;
  root.inputs[0]->max_bytes = root.outputs[0]->max_bytes = byteCount;
  root.variants[0]->max_arena_bytes = static_cast<int64_t>(2 * bufferBytes(byteCount));
}

HeavyPack::HeavyPack() {
  const Size rows = symbol("rows"), columns = symbol("columns"), count = rows * columns;
  variant("portable");
  kernel("scale_slice",
#include "scale_slice.inc"
         , 1, Reach::Storage, 2);
  const auto scale = [&](BufferId from, BufferId to, int factor) {
    dispatch("/Mul", count).work = numberOf(count * kGroupWork);
    AlternativeT &made = alternative(0);
    made.constants = {numberOf(factor), numberOf(0)};
    made.first_group_constant = 1;
    grid(columns, rows);
    for (const BufferId buffer : {from, to})
      bind(buffer, 0, count * sizeof(float));
  };
  const BufferId between = arenaBlock((count + 63) / 64 * 256);
  scale(input("x", {rows, columns}), between, 2);
  scale(between, output("y", {rows, columns}), 3);
}

PreparedPack::PreparedPack(uint64_t loadBlockBytes) {
  const auto store = [&](float factor) {
    const uint64_t byteOffset = weights.size();
    weights.append(reinterpret_cast<const char *>(times(factor, weightValues()).data()),
                   kTensorBytes);
    return byteOffset;
  };
  const uint64_t once = store(1), thrice = store(3);
  const BufferId source = assembledBlock(loadBlockBytes, {{once, 0, kTensorBytes}});
  const BufferId doubled = assembledBlock(loadBlockBytes, {});
  const BufferId again = assembledBlock(loadBlockBytes, {{once, 0, kTensorBytes}});
  const BufferId lasting = assembledBlock(512, {{thrice, 256, kTensorBytes}});
  const auto add = [&](std::initializer_list<std::pair<BufferId, uint64_t>> places) {
    dispatch("/Add", kLength);
    alternative(Add);
    grid((kLength + 7) / 8);
    for (const auto &[buffer, byteOffset] : places)
      bind(buffer, byteOffset, kTensorBytes);
  };
  add({{source, 0}, {source, 0}, {doubled, 0}});
  add({{doubled, 0}, {again, 0}, {lasting, 0}});
  moveDispatchesToLoad();
  const BufferId between = arenaBlock(256);
  add({{input("x", {kLength}), 0}, {lasting, 0}, {between, 0}});
  add({{between, 0}, {lasting, 256}, {output("y", {kLength}), 0}});
}

std::vector<float> PreparedPack::expected(const std::vector<float> &x) {
  std::vector<float> y = times(6, weightValues());
  for (size_t i = 0; i < y.size(); ++i)
    y[i] += x[i];
  return y;
}

RecurrentPack::RecurrentPack() {
  const Size length = symbol("length");
  const BufferId before = input("sum", {length});
  const BufferId x = input("x", {length});
  const BufferId after = output("next_sum", {length});
  const BufferId y = output("y", {length});
  state(before, after);
  dispatch("/Add", length);
  alternative(Add);
  grid((length + 7) / 8);
  for (const BufferId buffer : {before, x, after})
    bind(buffer, 0, length * sizeof(float));
  scale({.buffer = after, .rowStride = 0}, {.buffer = y, .rowStride = 0}, 1, length, 2);
}

CachePack::CachePack() {
  const BufferId x = input("x", {batch, length});
  const BufferId first = output("first", {batch});
  const BufferId present = output("present", {batch, past + length});
  root.outputs.back()->shape_text[1] = "past + length";
  state(input("cache", {batch, past}), present, /*growthAxis=*/1);
  scale({.buffer = x, .rowStride = length},
        {.buffer = present, .rowStride = 1, .columnStride = batch, .start = past * batch}, batch,
        length, 1);
  scale({.buffer = present, .rowStride = 1}, {.buffer = first, .rowStride = 1}, batch, 1, 1);
}

std::vector<float> ramp(float start, size_t count) {
  std::vector<float> x(count);
  std::iota(x.begin(), x.end(), start);
  return x;
}

std::vector<float> times(float factor, std::vector<float> values) {
  for (float &each : values)
    each *= factor;
  return values;
}

std::vector<float> expectedSum(const std::vector<float> &x) {
  std::vector<float> sum = weightValues();
  for (size_t i = 0; i < sum.size(); ++i)
    sum[i] += x[i];
  return sum;
}

std::vector<float> expectedTotal(const std::vector<float> &x) { return times(2, expectedSum(x)); }

} // namespace vkpack::test
