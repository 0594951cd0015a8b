// The loads and stores of tensors that are images.

#include "compiler/Codegen/Kernels/Memory.h"
#include "compiler/Support/Text.h"

namespace vkmlc::codegen {

Element Memory::loadPixel(const Storage &image, const Index &index) {
  const int binding = bindingOf(image);
  const Value texture({Variable::Kind::SampledImage, text("image{0}", binding), {}, binding},
                      kVec4);
  // Padding and ragged tiles lead outside, where a fetch is undefined.
  auto within = [&](size_t axis, const Expr &extent) {
    return builder.integer(clamp(index[axis], 0, extent - 1));
  };
  const Value row = within(0, image.imageSize[0]), column = within(1, image.imageSize[1]);
  const Value pixel =
      builder.let(call("texelFetch", {texture, construct(kIvec2, {column, row}), 0}));
  return {builder.let(pixel[within(2, 4)])};
}

void Memory::storePixel(const Store &store) {
  const Storage &image = *store.storage;
  auto unpack = [&](int word) { return call("unpackHalf2x16", as(kUint, store.value[word])); };
  const int binding = bindingOf(image);
  Variable texture{Variable::Kind::StorageImage, text("image{0}", binding), {}, binding, "r32f"};
  Value colour = store.value;
  if (image.type == ElementType::U32) {
    texture.format = "rgba8";
    // Some Mali drivers get unpackUnorm4x8 wrong.
    colour = as(kVec4, (as(kIvec4, colour) >> construct(kIvec4, {0, 8, 16, 24})) & 255) / 255.0F;
  } else if (image.type == ElementType::U64) {
    texture.format = "rgba16f";
    colour = construct(kVec4, {unpack(0), unpack(1)});
  }
  builder.onlyIf(store.site.all(), [&] {
    const Value row = builder.integer(floorDiv(store.offset, image.imageSize[1]));
    const Value column = builder.integer(mod(store.offset, image.imageSize[1]));
    builder.evaluate(call("imageStore", {Value(texture, kVec4), construct(kIvec2, {column, row}),
                                         as(kVec4, colour)}));
  });
}

} // namespace vkmlc::codegen
