#pragma once

#include "tools/vkpack/Commands.h"
#include "tools/vkpack/TensorArguments.h"

namespace vkpack::tool {

/// Refuses a run that would write over a file that it reads, or write one file twice.
/// `outputs` is empty, or has a path for each of the pack's.
void checkFiles(const Options &options, const vkpack_pack_desc &pack,
                const std::vector<Input> &inputs, const std::vector<std::string> &outputs = {});

} // namespace vkpack::tool
