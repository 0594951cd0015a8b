#include "runtime/api/ApiSupport.h"
#include "test/runtime/unkind/Fixture.h"
#include "test/runtime/unkind/MixedDot.h"

#include <array>
#include <bit>
#include <cstring>
#include <random>

namespace vkpack::test {
namespace {

using format::MatrixShape;
using testing::Each, testing::ElementsAre, testing::HasSubstr, testing::IsNan;
using Values = std::vector<float>;
using Words = std::vector<uint32_t>;

constexpr int32_t kGarbage = 0x7ff97ff9;

template <typename To, typename From>
std::vector<To> castBytes(const std::vector<From> &values) {
  std::vector<To> cast(values.size() * sizeof(From) / sizeof(To));
  std::memcpy(cast.data(), values.data(), values.size() * sizeof(From));
  return cast;
}

/// A workgroup of a kernel that reads two buffers and writes a third.
struct Launch {
  Words spirv;
  Values a, b;
  int64_t resultCount;
  std::vector<int> constants;
  uint32_t subgroupSize = 0;
  std::optional<MatrixShape> shape;
};

class UnkindEmulation : public UnkindFixture {
protected:
  Values run(const std::string &modes, const Launch &launch) {
    const int64_t count = std::ssize(launch.a);
    PackBuilder pack;
    const BufferId a = pack.input("a", {count}), b = pack.input("b", {count});
    const BufferId result = pack.output("result", {launch.resultCount});
    format::VariantT &variant = pack.variant("any", 2);
    variant.features = {"shaderFloat16", "shaderInt8", "storageBuffer16BitAccess",
                        "vulkanMemoryModel"};
    variant.subgroup_size = launch.subgroupSize;
    pack.kernel("tested", launch.spirv, 2, format::Reach::Storage, launch.constants.size());
    if (launch.shape) {
      variant.matrix_shapes = {*launch.shape};
      variant.kernels[0]->uses_matrices = true;
    }
    pack.dispatch("/Tested", count);
    format::AlternativeT &alternative = pack.alternative(0);
    for (const int constant : launch.constants)
      alternative.constants.push_back(pack.numberOf(constant));
    pack.grid(1);
    pack.bind(a, 0, count * 4);
    pack.bind(b, 0, count * 4);
    pack.bind(result, 0, launch.resultCount * 4);
    useModes(modes);
    if (start(pack) != VKPACK_OK || setInput(0, {count}, launch.a) != VKPACK_OK ||
        runWith(1, {count}, launch.b) != VKPACK_OK)
      throw std::runtime_error(vkpack_last_error());
    return output(0).values;
  }

  /// What the layer says of a pipeline that must fail.
  std::string refusal(const std::string &modes, const Launch &launch) {
    testing::internal::CaptureStderr();
    EXPECT_THAT([&] { run(modes, launch); },
                testing::ThrowsMessage<std::runtime_error>(HasSubstr("cannot compile kernel")));
    return testing::internal::GetCapturedStderr();
  }

  const PhysicalDevice &open(const std::string &modes) {
    stop();
    useModes(modes);
    if (vkpack_device_create(&deviceInfo, &device) != VKPACK_OK)
      throw std::runtime_error(vkpack_last_error());
    return device->physical();
  }
};

// clang-format off
const Words kSubgroups =
#include "subgroups.inc"
  , kPartSubgroups =
#include "subgroups_in_part.inc"
  , kScans =
#include "subgroups_scans.inc"
  , kHalves =
#include "halves.inc"
  , kRoundedHalves =
#include "halves_rounded.inc"
  , kPreservedHalves =
#include "halves_preserved.inc"
  , kMixedDot =
#include "halves_mixed.inc"
  ;
// clang-format on

TEST_F(UnkindEmulation, ADeviceListsItsVendorsShapesAndSubgroups) {
  const auto expect = [&](const char *modes, uint32_t least, uint32_t greatest,
                          const std::vector<MatrixSides> &shapes) {
    const PhysicalDevice &physical = open(modes);
    EXPECT_EQ(std::tie(physical.minSubgroupSize, physical.maxSubgroupSize, physical.subgroupSize),
              std::tie(least, greatest, greatest))
        << modes;
    EXPECT_EQ(physical.matrices, shapes) << modes;
  };
  expect("matrices=nvidia", 32, 32, {{16, 16, 16}, {16, 8, 16}, {16, 8, 8}});
  EXPECT_EQ(device->physical().limits.maxComputeSharedMemorySize, 49152);
  expect("default,matrices=amd", 32, 64, {{16, 16, 16}});
  expect("matrices=xe-hpg", 8, 32, {{8, 8, 16}});
  expect("matrices=xe2", 16, 32, {{8, 16, 16}});
  expect("subgroup=32,matrices=amd", 32, 32, {{16, 16, 16}});
  expect("subgroup=128", 128, 128, {{8, 8, 8}});
  expect("matrices=amd,subgroup=32,no-matrices,no-subgroup", 8, 8, {{8, 8, 8}});
  for (const char *modes : {"subgroup=24", "subgroup=256", "matrices", "matrices=mali", "amd"})
    EXPECT_THROW(open(modes), std::runtime_error) << modes;
}

class UnkindSubgroups : public UnkindEmulation {
protected:
  using Row = std::array<int32_t, 17>;

  void expectSubgroups(const std::string &modes, const Words &spirv, int count, int size,
                       uint32_t required = 0) {
    std::mt19937 random(1);
    std::vector<int32_t> x(count), lanes(count);
    for (int i = 0; i < count; ++i) {
      x[i] = static_cast<int32_t>(random() % 2000) - 1000;
      lanes[i] = static_cast<int32_t>(random() % (size + 2));
    }
    const std::vector<Row> got = castBytes<Row>(run(
        modes, {spirv, castBytes<float>(x), castBytes<float>(lanes), count * 17, {}, required}));
    for (int i = 0; i < count; ++i) {
      const int first = i / size * size, end = std::min(first + size, count), four = i / 4 * 4;
      const auto atLane = [&](int lane) { return first + lane < end ? x[first + lane] : kGarbage; };
      int32_t sum = 0, least = x[i], greatest = x[i], bits = 0;
      uint32_t product = 1;
      for (int j = first; j < end; ++j) {
        sum += x[j];
        product *= x[j] | 1;
        least = std::min(least, x[j]);
        greatest = std::max(greatest, x[j]);
        bits |= 1 << (j / 8);
      }
      const bool has70 = first <= 70 && 70 < end;
      ASSERT_THAT(got[i],
                  ElementsAre(size, (count + size - 1) / size, i == first, x[end - 1], sum, sum,
                              static_cast<int32_t>(product), least, greatest, bits, !has70, has70,
                              atLane(lanes[i]), atLane((i - first) ^ (size / 2)), atLane(3),
                              x[four] + x[four + 1] + x[four + 2] + x[four + 3],
                              modes.starts_with("default") ? count - 1 - i : i))
          << modes << ", invocation " << i;
    }
  }
};

TEST_F(UnkindSubgroups, OperationsSpanASubgroupOfTheChosenSize) {
  for (const int size : {16, 128})
    expectSubgroups("subgroup=" + std::to_string(size), kSubgroups, 128, size);
}

TEST_F(UnkindSubgroups, TheLastMayNotBeFull) {
  expectSubgroups("default,bounds,subgroup=64", kPartSubgroups, 100, 64);
}

TEST_F(UnkindSubgroups, ARequiredSizeOverrulesTheDefault) {
  expectSubgroups("matrices=amd", kSubgroups, 128, 64);
  expectSubgroups("matrices=amd", kSubgroups, 128, 32, 32);
}

TEST_F(UnkindSubgroups, APipelineFailsIfItCannotBeEmulated) {
  EXPECT_THAT(refusal("subgroup=32", {kPartSubgroups, {0}, {0}, 1, {}, 32}),
              HasSubstr("full subgroups of 32"));
  EXPECT_THAT(refusal("subgroup=32", {kScans, {0}, {0}, 1}), HasSubstr("is not emulated"));
}

/// A form of matrices.comp.
struct MatrixKernel {
  int byColumns;
  bool takesBytes = false, givesHalves = false;
  Words spirv;
};

// clang-format off
const MatrixKernel kInVectors{.byColumns = 1, .spirv =
#include "matrices_in_vectors.inc"
};
const MatrixKernel kInHalfVectors{.byColumns = 6, .spirv =
#include "matrices_in_half_vectors.inc"
};
const MatrixKernel kInScalars{.byColumns = 0, .spirv =
#include "matrices_in_scalars.inc"
};
const MatrixKernel kToHalves{.byColumns = 0, .givesHalves = true, .spirv =
#include "matrices_to_halves.inc"
};
const MatrixKernel kToHalvesByColumns{.byColumns = 6, .givesHalves = true, .spirv =
#include "matrices_to_halves_by_columns.inc"
};
const MatrixKernel kSizedByColumns{.byColumns = 2, .spirv =
#include "matrices_sized_by_columns.inc"
};
const MatrixKernel kOfBytes{.byColumns = 1, .takesBytes = true, .spirv =
#include "matrices_of_bytes.inc"
};
const MatrixKernel kOfDeepBytes{.byColumns = 2, .takesBytes = true, .spirv =
#include "matrices_of_deep_bytes.inc"
};
const MatrixKernel kOfMixedSigns{.byColumns = 0, .takesBytes = true, .spirv =
#include "matrices_of_mixed_signs.inc"
};
// clang-format on

class UnkindMatrices : public UnkindEmulation {
protected:
  static constexpr int kSide = 32;
  const MatrixShape square{16, 16, 16, 32}, lavapipes{8, 8, 8, 8};

  /// The kernel's push constants.
  struct Options {
    int offset = 0, padding = 0, resultOffset = 0, stepsBy8 = 0;
  };

  UnkindMatrices() : a(size_t{kSide} * kSide), b(a.size()) { fillOperands(2); }

  void fillOperands(int greatest) {
    std::mt19937 random(1);
    for (auto *operand : {&a, &b})
      for (int8_t &element : *operand)
        element = static_cast<int8_t>(static_cast<int>(random() % (2 * greatest + 1)) - greatest);
  }

  static Values asHalves(const std::vector<int8_t> &numbers) {
    constexpr uint16_t kFromMinusTwo[] = {0xc000, 0xbc00, 0, 0x3c00, 0x4000};
    std::vector<uint16_t> halves(numbers.size());
    std::ranges::transform(numbers, halves.begin(), [&](int x) { return kFromMinusTwo[x + 2]; });
    return castBytes<float>(halves);
  }

  Launch launchOf(const MatrixKernel &kernel, MatrixShape shape, Options options) {
    return {.spirv = kernel.spirv,
            .a = kernel.takesBytes ? castBytes<float>(a) : asHalves(a),
            .b = kernel.takesBytes ? castBytes<float>(b) : asHalves(b),
            .resultCount = std::ssize(a) / (kernel.givesHalves ? 2 : 1),
            .constants = castBytes<int>(std::vector{options}),
            .shape = shape};
  }

  Values multiply(const std::string &modes, const MatrixKernel &kernel, MatrixShape shape,
                  Options options) {
    Values got = run(modes, launchOf(kernel, shape, options));
    if (!kernel.givesHalves)
      return got;
    // The results are odd integers, so none is zero or denormal.
    Values wide;
    for (const uint16_t half : castBytes<uint16_t>(got))
      wide.push_back(
          std::bit_cast<float>((half & 0x8000U) << 16 | ((half & 0x7fffU) + (112 << 10)) << 13));
    return wide;
  }

  Values expected(const MatrixKernel &kernel) {
    const auto at = [&](int bit, int row, int column) {
      return (kernel.byColumns & bit) != 0 ? (column * kSide) + row : (row * kSide) + column;
    };
    Values result(a.size(), 1);
    for (int row = 0; row < kSide; ++row)
      for (int column = 0; column < kSide; ++column)
        for (int k = 0; k < kSide; ++k)
          result[at(4, row, column)] +=
              static_cast<float>(2 * a[at(1, row, k)] * b[at(2, k, column)]);
    return result;
  }

  void expectProduct(const std::string &modes, const MatrixKernel &kernel, MatrixShape shape) {
    EXPECT_EQ(multiply(modes, kernel, shape, {}), expected(kernel)) << modes;
  }

  std::vector<int8_t> a, b;
};

TEST_F(UnkindMatrices, HalvesMultiplyByRowsOrColumnsFromArraysOfAnyType) {
  expectProduct("default,bounds,matrices=nvidia", kInVectors, {16, 8, 8, 32});
  expectProduct("matrices=amd", kInHalfVectors, {16, 16, 16, 64});
}

TEST_F(UnkindMatrices, LanesMayShareAWordOfTheResult) {
  expectProduct("matrices=xe-hpg,subgroup=64", kToHalves, {8, 8, 16, 64});
  expectProduct("subgroup=32", kToHalvesByColumns, {8, 8, 8, 32});
}

TEST_F(UnkindMatrices, SignedBytesMultiplyIntoIntegersThatConvertToFloats) {
  fillOperands(127);
  expectProduct("matrices=nvidia", kOfDeepBytes, {16, 8, 16, 32});
  expectProduct("matrices=amd", kOfBytes, {16, 16, 16, 64});
}

TEST_F(UnkindMatrices, TheSizeOfAWorkgroupMayBeAConstantThatIsSpecialised) {
  expectProduct("lanes,garbage,matrices=xe2", kSizedByColumns, {8, 16, 16, 16});
  expectProduct("lanes,garbage", kSizedByColumns, lavapipes);
}

TEST_F(UnkindMatrices, AFaultOfIndexingThatLavapipesShapeHidesShowsAtARealOne) {
  EXPECT_EQ(multiply("", kInScalars, lavapipes, {.stepsBy8 = 1}), expected(kInScalars));
  expectProduct("matrices=nvidia", kInScalars, square);
  EXPECT_NE(multiply("matrices=nvidia", kInScalars, square, {.stepsBy8 = 1}), expected(kInScalars));
}

TEST_F(UnkindMatrices, AMisalignedPointerOrStrideGivesGarbage) {
  const Options aligned{.offset = 8, .padding = 8, .resultOffset = 4};
  EXPECT_EQ(multiply("matrices=nvidia", kInScalars, square, aligned), expected(kInScalars));
  for (const Options options : {Options{.offset = 4}, {.padding = 4}, {.resultOffset = 2}}) {
    EXPECT_EQ(multiply("", kInScalars, lavapipes, options), expected(kInScalars));
    EXPECT_THAT(multiply("matrices=nvidia", kInScalars, square, options), Each(IsNan()));
  }
}

TEST_F(UnkindMatrices, APipelineFailsWithMatricesThatTheDeviceDoesNotList) {
  EXPECT_THAT(refusal("matrices=amd", launchOf(kOfDeepBytes, square, {})),
              HasSubstr("no MatrixAKHR that is 16x32 of int8"));
  EXPECT_THAT(refusal("matrices=amd", launchOf(kOfMixedSigns, square, {})),
              HasSubstr("cannot multiply 16x16 of int8 by 16x16 of uint8"));
}

class UnkindHalves : public UnkindEmulation {
protected:
  /// Of x and y in fp16: x, x + y, x y as vectors and by a scalar, x y + (y - x), and x y as a dot
  /// product.
  Values compute(const std::string &modes, const Words &spirv, float x, float y) {
    Values rows = run(modes, {spirv, {x, x}, {y, y}, 12});
    rows.resize(6);
    return rows;
  }
};

TEST_F(UnkindHalves, ArithmeticTruncatesUnlessTheKernelAsksForRounding) {
  // From 2048 on fp16 has even numbers, and from 4096 on multiples of 4.
  const Values nearest = {2046, 2052, 10232, 10232, 8192, 10232};
  EXPECT_EQ(compute("", kHalves, 2045.75, 5), nearest);
  EXPECT_EQ(compute("default", kRoundedHalves, 2045.75, 5), nearest);
  EXPECT_THAT(compute("rounding", kHalves, 2046.75, 5),
              ElementsAre(2046, 2050, 10224, 10224, 8180, 10224));
}

TEST_F(UnkindHalves, DenormalsAreFlushedUnlessTheKernelAsksToPreserveThem) {
  const Values kept = {0x1p-8, 0x1p-7, 0x1p-16, 0x1p-16, 0x1p-16, 0x1p-16};
  EXPECT_EQ(compute("", kHalves, 0x1p-8, 0x1p-8), kept);
  EXPECT_EQ(compute("default,matrices=amd", kPreservedHalves, 0x1p-8, 0x1p-8), kept);
  EXPECT_EQ(compute("default,matrices=amd", kPreservedHalves, 0x1p-16, 1)[0], 0x1p-16);
  EXPECT_THAT(compute("denormals", kRoundedHalves, 0x1p-8, 0x1p-8),
              ElementsAre(0x1p-8, 0x1p-7, 0, 0, 0, 0));
}

TEST_F(UnkindHalves, AMixedDotProductKeepsWhatFloat16WouldLose) {
  EXPECT_EQ(compute("mixed-dot", kMixedDot, 1001, 3)[0], (1001 * 1001) - 3 + 0.25);
}

TEST_F(UnkindHalves, MixedDotProductsAreOfferedAndCanBeEnabled) {
  const auto offers = [&](const char *modes) {
    VkPhysicalDevice physical = open(modes).handle;
    return hasExtension(enumerate<VkExtensionProperties>([&](auto *count, auto items) {
                          device->instanceVk().vkEnumerateDeviceExtensionProperties(
                              physical, nullptr, count, items);
                        }),
                        unkind::kMixedDot.extensionName);
  };
  EXPECT_FALSE(offers("default"));
  ASSERT_TRUE(offers("mixed-dot"));

  const InstanceFunctions &vk = device->instanceVk();
  unkind::MixedDotFeatures mixed;
  VkPhysicalDeviceFeatures2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                .pNext = &mixed};
  vk.vkGetPhysicalDeviceFeatures2(device->physical().handle, &all);
  EXPECT_TRUE(mixed.float16AccFloat32 && !mixed.float16AccFloat16);

  const float priority = 1;
  const char *name = unkind::kMixedDot.extensionName;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &all,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = 1,
                                .ppEnabledExtensionNames = &name};
  VkDevice other = VK_NULL_HANDLE;
  ASSERT_EQ(vk.vkCreateDevice(device->physical().handle, &info, nullptr, &other), VK_SUCCESS);
  reinterpret_cast<PFN_vkDestroyDevice>(vk.vkGetDeviceProcAddr(other, "vkDestroyDevice"))(other,
                                                                                          nullptr);
  EXPECT_EQ(all.pNext, &mixed);
}

} // namespace
} // namespace vkpack::test
