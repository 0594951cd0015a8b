// The parts of a pack that need no plan.
#pragma once

#include "compiler/Pack/Variant.h"
#include "runtime/format/pack_generated.h"

namespace vkmlc {

/// All that the runtime chooses a variant by. It asks only for what the kernels use.
std::unique_ptr<vkpack::format::VariantT> describeNeeds(const Variant &variant);
std::unique_ptr<vkpack::format::KernelT> describeKernel(const Kernel &kernel);

/// The header and the metadata, up to the start of the weights.
std::string writeHead(const vkpack::format::RootT &root, llvm::ArrayRef<char> weights);

} // namespace vkmlc
