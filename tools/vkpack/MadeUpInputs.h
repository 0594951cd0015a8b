#pragma once

#include "tools/vkpack/TensorArguments.h"

#include <string>
#include <vector>

namespace vkpack::tool {

/// A value for each of a pack's symbols.
using Dims = std::vector<int64_t>;

/// Takes each symbol from the `NAME=N` arguments or from the inputs that have an array. One that
/// neither gives is 1, or the nearest that its range allows.
Dims chooseDims(const std::vector<std::string> &arguments, const std::vector<Input> &inputs,
                const vkpack_pack_desc &pack);

/// A few other values that the model allows, each with one symbol changed a little.
std::vector<Dims> dimsNear(const vkpack_pack &pack, const Dims &dims);

/// Gives each input that has no array one, with the same values every time.
void makeUpInputs(std::vector<Input> &inputs, const vkpack_pack &pack, const Dims &dims);

} // namespace vkpack::tool
