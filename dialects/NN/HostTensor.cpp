#include "dialects/NN/HostTensor.h"

#include "mlir/IR/AsmState.h"
#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

namespace vkmlc::nn {

/// Up to this size, a constant is printed in place and uniqued by its contents.
constexpr int64_t kMaxInlineElements = 64;

HostTensor::HostTensor(ElementType type, Extents extents)
    : HostTensor(type, std::move(extents), {}, nullptr) {
  auto storage = std::make_shared<std::vector<char>>(getElementCount() * elementBytes);
  bytes = *storage;
  owner = std::move(storage);
}

HostTensor::HostTensor(ElementType type, Extents extents, ArrayRef<char> bytes,
                       std::shared_ptr<const void> owner)
    : type(type), elementBytes(info(type).byteCount), extents(std::move(extents)), bytes(bytes),
      owner(std::move(owner)) {}

HostTensor HostTensor::from(ElementsAttr attr) {
  const ElementType type = *fromBuiltin(attr.getElementType());
  const Extents extents(attr.getShapedType().getShape());
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(attr))
    return {type, extents, resource.getData(), nullptr};
  auto dense = cast<DenseElementsAttr>(attr);
  if (type != ElementType::Bool)
    return {type, extents, dense.getRawData(), nullptr};
  // MLIR packs booleans into bits.
  if (dense.isSplat())
    return splat(type, extents, {.integer = dense.getSplatValue<bool>()});
  HostTensor tensor(type, extents);
  for (auto [offset, value] : llvm::enumerate(dense.getValues<bool>()))
    tensor.set(offset, {.integer = value});
  return tensor;
}

std::optional<HostTensor> HostTensor::of(Value value) {
  auto constant = value.getDefiningOp<ConstantOp>();
  return constant ? std::optional(from(constant.getValue())) : std::nullopt;
}

HostTensor HostTensor::splat(ElementType type, Extents extents, Scalar value) {
  if (product(extents) == 0)
    return {type, std::move(extents)};
  HostTensor tensor(type, {});
  tensor.set(0, value);
  tensor.extents = std::move(extents);
  return tensor;
}

ElementsAttr HostTensor::toAttr(MLIRContext *context) const {
  const auto builtin = RankedTensorType::get(extents, toBuiltin(context, type));
  if (getStoredBytes() > kMaxInlineElements * elementBytes) {
    auto keepAlive = [owner = owner](void *, size_t, size_t) {};
    return DenseResourceElementsAttr::get(
        builtin, "weights",
        AsmResourceBlob(bytes, /*dataAlignment=*/1, keepAlive, /*dataIsMutable=*/false));
  }
  if (type != ElementType::Bool)
    return DenseElementsAttr::getFromRawBuffer(builtin, bytes);
  return DenseElementsAttr::get(builtin,
                                llvm::map_to_vector(bytes, [](char byte) { return byte != 0; }));
}

bool isSplatConstant(Value value) {
  const std::optional<HostTensor> tensor = HostTensor::of(value);
  return tensor && tensor->isSplat();
}

} // namespace vkmlc::nn
