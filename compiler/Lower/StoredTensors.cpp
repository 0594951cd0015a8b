#include "compiler/Lower/StoredTensors.h"

namespace vkmlc {

/// The type whose encoding the elements have.
static ElementType encodingOf(const codegen::Storage &storage) {
  if (storage.isFp16)
    return ElementType::F16;
  if (storage.bytesPerElement == info(storage.type).byteCount)
    return storage.type;
  return isFloat(storage.type) ? ElementType::F32 : ElementType::I32;
}

void storeTensor(const nn::HostTensor &tensor, const codegen::Storage &storage, char *start) {
  const IndexFunction layout(storage.layout, tensor.getExtents());
  const ElementType encoding = encodingOf(storage);
  const int64_t perByte = storage.elementsPerByte, bitCount = info(encoding).bitCount;
  int64_t offset = 0;
  forEachIndex(tensor.getExtents(), [&](llvm::ArrayRef<int64_t> index) {
    const int64_t at = layout(index);
    if (encoding != storage.type) {
      storeScalar(encoding, tensor.get(offset), start + at * storage.bytesPerElement);
    } else if (perByte == 1) {
      std::memcpy(start + at * storage.bytesPerElement, tensor.element(offset),
                  storage.bytesPerElement);
    } else {
      const uint64_t bits = uint8_t(*tensor.element(offset)) & llvm::maxUIntN(bitCount);
      char &byte = start[at / perByte];
      byte = static_cast<char>(byte | bits << (at % perByte * bitCount));
    }
    ++offset;
  });
}

nn::HostTensor loadTensor(const Extents &extents, const codegen::Storage &storage,
                          const char *start) {
  nn::HostTensor tensor(storage.type, extents);
  const IndexFunction layout(storage.layout, extents);
  const ElementType encoding = encodingOf(storage);
  const int64_t perByte = storage.elementsPerByte, bitCount = info(encoding).bitCount;
  int64_t offset = 0;
  forEachIndex(extents, [&](llvm::ArrayRef<int64_t> index) {
    const int64_t at = layout(index);
    const char *element = start + at * storage.bytesPerElement / perByte;
    const auto bits = static_cast<char>(uint8_t(*element) >> (at % perByte * bitCount) &
                                        llvm::maxUIntN(bitCount));
    tensor.set(offset++, loadScalar(encoding, perByte == 1 ? element : &bits));
  });
  return tensor;
}

} // namespace vkmlc
