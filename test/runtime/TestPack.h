#pragma once

#include "runtime/format/pack_generated.h"

#include <vkpack.h>

#include <gmock/gmock.h>

#include <memory>
#include <string>
#include <vector>

namespace vkpack::test {

/// The elements in each of the test pack's tensors. They do not fill a whole number of workgroups.
inline constexpr int64_t kLength = 21;

/// A pack that a test can alter before it is turned into a file's bytes.
struct TestPack {
  /// Computes `sum = x + w` and `total = (sum + x) + w`, where w[i] is 100 i, through the arena and
  /// by reading an output. Its variants are "cpu", which reads by address, and "portable".
  /// `w` starts at `weightOffset` in the weights.
  explicit TestPack(uint64_t weightOffset = 256);

  format::VariantT &cpu() { return *root.variants.front(); }
  format::VariantT &portable() { return *root.variants.back(); }
  /// The first dispatch of "portable" binds the input, the weights and an output, in this order.
  format::BindingT &binding(size_t index) { return *portable().dispatches[0]->bindings[index]; }

  [[nodiscard]] std::string bytes() const;

  format::RootT root;
  std::string weights;
};

std::unique_ptr<format::TensorT> tensor(std::string name, std::vector<uint64_t> shape,
                                        format::ElementType type = format::ElementType::Float32);

/// `x` for the test pack: start, start + 1, and so on.
std::vector<float> ramp(float start);
std::vector<float> expectedSum(const std::vector<float> &x);
std::vector<float> expectedTotal(const std::vector<float> &x);

/// Matches a call of the C API that failed with this status and says `text`.
MATCHER_P2(failsWith, status, text, "") {
  *result_listener << "and the last error is: " << vkpack_last_error();
  return arg == status && std::string_view(vkpack_last_error()).find(text) != std::string::npos;
}

} // namespace vkpack::test

#define ASSERT_OK(call) ASSERT_EQ(call, VKPACK_OK) << vkpack_last_error()
