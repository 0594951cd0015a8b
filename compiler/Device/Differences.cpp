#include "compiler/Device/Differences.h"

#include <cmath>

namespace vkmlc {
namespace {

double at(const nn::HostTensor &tensor, int64_t offset) {
  return tensor.get(offset).toDouble(tensor.getType());
}

double finiteAt(const nn::HostTensor &tensor, int64_t offset) {
  const double value = at(tensor, offset);
  return std::isfinite(value) ? value : 0;
}

double distanceAt(const nn::HostTensor &actual, const nn::HostTensor &expected, int64_t offset) {
  const double got = at(actual, offset), want = at(expected, offset);
  if (std::isfinite(got) != std::isfinite(want))
    return HUGE_VAL;
  return std::isfinite(want) ? std::abs(got - want) : 0;
}

} // namespace

Difference findWorstElement(const nn::HostTensor &actual, const nn::HostTensor &expected,
                            int64_t sparedCount) {
  const int64_t count = expected.getElementCount();
  double typical = 0;
  for (const int64_t offset : llvm::seq(count))
    typical += std::abs(finiteAt(expected, offset)) / double(count);
  std::vector<Difference> differences;
  for (const int64_t offset : llvm::seq(count))
    if (const double distance = distanceAt(actual, expected, offset); distance > 0)
      differences.push_back({distance / (std::abs(finiteAt(expected, offset)) + typical), offset});
  if (std::ssize(differences) <= sparedCount)
    return {};
  std::ranges::nth_element(differences, differences.begin() + sparedCount, std::greater(),
                           &Difference::error);
  return differences[sparedCount];
}

double relativeL2Error(const nn::HostTensor &actual, const nn::HostTensor &expected) {
  if (actual.getExtents() != expected.getExtents())
    return HUGE_VAL;
  double error = 0, norm = 0;
  for (const int64_t offset : llvm::seq(expected.getElementCount())) {
    error = std::hypot(error, distanceAt(actual, expected, offset));
    norm = std::hypot(norm, finiteAt(expected, offset));
  }
  return error == 0 ? 0 : error / norm;
}

} // namespace vkmlc
