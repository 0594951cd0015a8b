#pragma once

#include "test/runtime/support/PackBuilder.h"

#include <vkpack.h>

#include <gmock/gmock.h>

namespace vkpack::test {

/// The elements in each of the test pack's tensors. They do not fill a whole number of workgroups.
inline constexpr int64_t kLength = 21;

/// Computes `sum = x + w` and `total = (sum + x) + w`, where w[i] is 100 i, through the arena and
/// by reading an output. Its variants are "cpu", which reads by address, and "portable".
struct TestPack : PackBuilder {
  /// `w` starts at `weightOffset` in the second block of weights. Nothing binds the first.
  explicit TestPack(uint64_t weightOffset = 256);

  /// Gives "portable" a kernel that is right only with matrices of 8x8x8.
  void useMatrices(std::vector<format::MatrixShape> shapes);

  /// Gives "cpu" the same kernel in SPIR-V 1.3.
  void useAddressesOfVulkan11();
  /// Makes "portable" multiply by zero in place of adding.
  void multiplyByZero();

  format::VariantT &cpu() { return *root.variants.front(); }
  format::VariantT &portable() { return *root.variants.back(); }
  /// The first of "portable" binds the input, the weights and an output, in this order.
  format::AlternativeT &firstLaunch() { return *portable().dispatches[0]->alternatives[0]; }
  format::BindingT &binding(size_t index) { return *firstLaunch().bindings[index]; }
};

/// A pack whose one variant has the kernels that the functions below use.
struct MatrixPack : PackBuilder {
  enum Kernel : uint8_t { Scale, Add, ScaleByAddress };

  /// Counted in elements.
  struct Matrix {
    BufferId buffer;
    Size rowStride;
    Size columnStride = 1;
    Size start = 0;
  };

  MatrixPack();

  /// Adds the kernel that needs Vulkan 1.3.
  void allowAddresses();
  /// Adds the kernel that makes an int32 of one float, and returns its number.
  uint32_t addTruncation();
  /// Adds an alternative for `to = factor * from`, which may be cut on both axes.
  format::AlternativeT &launchScale(const Matrix &from, const Matrix &to, Size rows, Size columns,
                                    Size factor, Size condition = 0, Kernel kernel = Scale);
  /// Adds a dispatch that has only that alternative.
  format::AlternativeT &scale(const Matrix &from, const Matrix &to, Size rows, Size columns,
                              Size factor);
};

/// `y = 6 x` for x[rows, columns], through two blocks of the arena.
struct SymbolicPack : MatrixPack {
  SymbolicPack();

  /// Gives the symbols an upper bound, and the tensors and the arena theirs.
  void bound(int64_t maxRows, int64_t maxColumns);

  Size rows = symbol("rows");
  Size columns = symbol("columns");
};

/// `y = 6 x` for x[rows, columns], in two dispatches that have a workgroup for each element. They
/// can be sliced, and claim to be much work.
struct HeavyPack : PackBuilder {
  static constexpr int64_t kGroupWork = int64_t{1} << 24;

  HeavyPack();
};

/// `y = x + 6 w` for x[kLength], where w[i] is 100 i. The load plan doubles `w` from block 0 into
/// block 1, and then from there and from `w` in block 2 gives the model's block 3 `2 w + w`. That
/// has `3 w` from the pack on its second page, and a run adds both.
struct PreparedPack : MatrixPack {
  /// Of each block that only the load plan binds.
  explicit PreparedPack(uint64_t loadBlockBytes = 256);

  static std::vector<float> expected(const std::vector<float> &x);
  format::AlternativeT &atLoad(size_t number) {
    return *root.variants[0]->load_dispatches[number]->alternatives[0];
  }
};

/// The state `sum` is copied. Each run adds `x[length]` to it and gives `y = 2 * sum`.
struct RecurrentPack : MatrixPack {
  RecurrentPack();
};

/// The state `cache[batch, past]` grows by `x[batch, length]`; `first[batch]` is its first column.
struct CachePack : MatrixPack {
  CachePack();

  Size batch = symbol("batch", 1);
  Size past = symbol("past");
  Size length = symbol("length", 1);
};

/// start, start + 1, and so on.
std::vector<float> ramp(float start, size_t count = kLength);
std::vector<float> times(float factor, std::vector<float> values);
std::vector<float> expectedSum(const std::vector<float> &x);
std::vector<float> expectedTotal(const std::vector<float> &x);

/// Matches a call of the C API that failed with this status and says `text`.
MATCHER_P2(failsWith, status, text, "") {
  *result_listener << "and the last error is: " << vkpack_last_error();
  return arg == status && std::string_view(vkpack_last_error()).find(text) != std::string::npos;
}

inline auto isInvalid(const char *text) { return failsWith(VKPACK_INVALID_ARGUMENT, text); }

} // namespace vkpack::test

#define ASSERT_OK(call) ASSERT_EQ(call, VKPACK_OK) << vkpack_last_error()
