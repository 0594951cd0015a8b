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

/// Calls `visit` with each element's row-major offset and its offset in `layout`. Weights are
/// large, so where the last axes only add to the offset, their part is worked out once.
template <typename Visitor>
static void forEachPlace(const Extents &extents, const Expr &layout, const Visitor &visit) {
  constexpr int64_t kMaxRun = 1 << 18;
  if (product(extents) == 0)
    return;
  const Index zeros(extents.size());
  auto splitsAt = [&](size_t axis) {
    Index head = coordinates(std::ssize(extents)), tail = head;
    std::fill(head.begin() + axis, head.end(), 0);
    std::fill_n(tail.begin(), axis, 0);
    return product(llvm::ArrayRef(extents).drop_front(axis)) <= kMaxRun &&
           layout == layout.at(head) + layout.at(tail) - layout.at(zeros);
  };
  size_t split = std::min<size_t>(extents.size(), 1);
  while (split < extents.size() && !splitsAt(split))
    ++split;
  Extents outer = extents, inner = extents;
  std::fill(outer.begin() + split, outer.end(), 1);
  std::fill_n(inner.begin(), split, 1);

  const IndexFunction place(layout, extents);
  const int64_t origin = place(Extents(extents.size()));
  std::vector<int64_t> steps;
  forEachIndex(inner,
               [&](llvm::ArrayRef<int64_t> index) { steps.push_back(place(index) - origin); });
  int64_t offset = 0;
  forEachIndex(outer, [&](llvm::ArrayRef<int64_t> index) {
    const int64_t first = place(index);
    for (const int64_t step : steps)
      visit(offset++, first + step);
  });
}

void storeTensor(const nn::HostTensor &tensor, const codegen::Storage &storage, char *start) {
  const ElementType encoding = encodingOf(storage);
  const int64_t perByte = storage.elementsPerByte, bitCount = info(encoding).bitCount;
  forEachPlace(tensor.getExtents(), storage.layout, [&](int64_t offset, int64_t at) {
    if (encoding != storage.type) {
      storeScalar(encoding, tensor.get(offset), start + at * storage.bytesPerElement);
    } else if (storage.bytesPerElement == 4) { // A copy of a known size needs no call.
      std::memcpy(start + at * 4, tensor.element(offset), 4);
    } else if (perByte == 1) {
      std::memcpy(start + at * storage.bytesPerElement, tensor.element(offset),
                  storage.bytesPerElement);
    } else {
      const uint64_t bits = uint8_t(*tensor.element(offset)) & llvm::maxUIntN(bitCount);
      char &byte = start[at / perByte];
      byte = static_cast<char>(byte | bits << (at % perByte * bitCount));
    }
  });
}

nn::HostTensor loadTensor(const Extents &extents, const codegen::Storage &storage,
                          const char *start) {
  nn::HostTensor tensor(storage.type, extents);
  const ElementType encoding = encodingOf(storage);
  const int64_t perByte = storage.elementsPerByte, bitCount = info(encoding).bitCount;
  forEachPlace(extents, storage.layout, [&](int64_t offset, int64_t at) {
    const char *element = start + at * storage.bytesPerElement / perByte;
    const auto bits = static_cast<char>(uint8_t(*element) >> (at % perByte * bitCount) &
                                        llvm::maxUIntN(bitCount));
    tensor.set(offset, loadScalar(encoding, perByte == 1 ? element : &bits));
  });
  return tensor;
}

} // namespace vkmlc
