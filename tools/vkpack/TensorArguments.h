#pragma once

#include "tools/support/Npy.h"
#include "tools/vkpack/Library.h"

#include <string>
#include <vector>

namespace vkpack::tool {

/// Resolves `[NAME=]FILE` arguments to a file for each tensor, empty where none was given.
/// Files without a name go, in order, to the tensors that no argument names.
/// `role` is "input" or "output".
std::vector<std::string> assignFiles(const std::vector<std::string> &arguments, TensorDescs tensors,
                                     std::string_view role);

struct Input {
  std::string file; ///< Empty if the array was not read from one.
  Array array;
};

/// One for each tensor. Those that no argument gives have no file and no array.
std::vector<Input> readInputs(const std::vector<std::string> &arguments, TensorDescs tensors);

void setInputs(vkpack_session &session, const std::vector<Input> &inputs);

} // namespace vkpack::tool
