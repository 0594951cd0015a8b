#pragma once

#include "runtime/pack/Metadata.h"
#include "runtime/vulkan/Device.h"

#include <memory_resource>

namespace vkpack {

/// What the driver's compiler says of each kernel of a variant.
class Report {
public:
  /// An empty `target` picks the best variant.
  Report(const Device &device, std::shared_ptr<const Metadata> pack, std::string_view target);

  [[nodiscard]] const vkpack_report_desc &desc() const { return reportDesc; }

private:
  std::shared_ptr<const Metadata> metadata;
  std::pmr::monotonic_buffer_resource memory; ///< Holds the descriptions and their strings.
  std::vector<const vkpack_kernel_desc *> kernels;
  vkpack_report_desc reportDesc{};
};

} // namespace vkpack
