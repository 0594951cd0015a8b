#pragma once

#include "tools/support/Npy.h"
#include "tools/vkpack/Library.h"

#include <string>
#include <vector>

namespace vkpack::tool {

/// Resolves `[NAME=]FILE` arguments to a file for each tensor, empty where none was given.
/// Files without a name go, in order, to the tensors that no argument names; states are
/// passed over unless there are more such files than other tensors.
/// `role` is "input" or "output".
std::vector<std::string> assignFiles(const std::vector<std::string> &arguments, TensorDescs tensors,
                                     std::string_view role);

struct Input {
  std::string file; ///< Empty if the array was not read from one.
  Array array;

  [[nodiscard]] bool hasArray() const { return array.type != 0; }
};

/// One for each tensor. Those that no argument gives have no file and no array.
std::vector<Input> readInputs(const std::vector<std::string> &arguments, TensorDescs tensors);

/// Sets the inputs that are not states.
void setInputs(vkpack_session &session, const std::vector<Input> &inputs, TensorDescs tensors);
/// An output that is resized gets the size that is given, or that of the first input image.
void setOutputSizes(vkpack_session &session, const vkpack_pack_desc &pack,
                    const std::vector<Input> &inputs, std::optional<Size> given);
/// Sets the states that have an array, and resets the others.
void setStates(vkpack_session &session, const std::vector<Input> &inputs, TensorDescs tensors);

} // namespace vkpack::tool
