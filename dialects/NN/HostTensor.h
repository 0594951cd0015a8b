#pragma once

#include "dialects/NN/NN.h"

#include <memory>

namespace vkmlc::nn {

/// A row-major tensor in the compiler's memory. Copies share their bytes.
class HostTensor {
public:
  /// A tensor of zeros, to be filled through `mutableElement`.
  HostTensor(ElementType type, Extents extents);
  /// Borrows `bytes`, which `owner` keeps alive. One element's bytes stand for all.
  HostTensor(ElementType type, Extents extents, llvm::ArrayRef<char> bytes,
             std::shared_ptr<const void> owner);
  /// Borrows from the attribute's context.
  static HostTensor from(mlir::ElementsAttr attr);
  /// The tensor that a constant op defines, if `value` comes from one.
  static std::optional<HostTensor> of(mlir::Value value);
  static HostTensor splat(ElementType type, Extents extents, Scalar value);

  /// Small tensors are copied into the attribute; large ones become a blob that shares the bytes.
  mlir::ElementsAttr toAttr(mlir::MLIRContext *context) const;

  ElementType getType() const { return type; }
  const Extents &getExtents() const { return extents; }
  int64_t getElementCount() const { return product(extents); }
  int64_t getElementBytes() const { return elementBytes; }
  int64_t getStoredBytes() const { return std::ssize(bytes); }
  /// Whether one stored element stands for all.
  bool isSplat() const { return getStoredBytes() == elementBytes; }

  const char *element(int64_t offset) const {
    return bytes.data() + (isSplat() ? 0 : offset * elementBytes);
  }
  /// Only for a tensor made by the first constructor.
  char *mutableElement(int64_t offset) { return const_cast<char *>(element(offset)); }
  Scalar get(int64_t offset) const { return loadScalar(type, element(offset)); }
  void set(int64_t offset, Scalar value) { storeScalar(type, value, mutableElement(offset)); }

private:
  ElementType type;
  int64_t elementBytes;
  Extents extents;
  llvm::ArrayRef<char> bytes;
  std::shared_ptr<const void> owner;
};

/// Whether `value` is a constant whose elements are all equal, which a kernel holds as a literal.
bool isSplatConstant(mlir::Value value);
/// Whether a kernel can have `value` without loading it: a splat or an iota.
inline bool needsNoMemory(mlir::Value value) {
  return value.getDefiningOp<IotaOp>() || isSplatConstant(value);
}

} // namespace vkmlc::nn
