// Tensors as kernels find them in memory. The sizes in a storage must be fixed.
#pragma once

#include "compiler/Lower/Formula.h"
#include "dialects/NN/HostTensor.h"

namespace vkmlc {

/// `start` is the tensor's first page. Bytes that hold several elements must start as zeros.
void storeTensor(const nn::HostTensor &tensor, const codegen::Storage &storage, char *start);
nn::HostTensor loadTensor(const Extents &extents, const codegen::Storage &storage,
                          const char *start);

} // namespace vkmlc
