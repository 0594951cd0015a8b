// The loads and stores of tensors that are images.

#include "compiler/Codegen/Kernels/Memory.h"

namespace vkmlc::codegen {

Code Memory::loadPixel(const Storage &image, const Index &index) {
  const int binding = bindingOf(image);
  bufferDeclarations.insert(text("layout(binding = {0}) uniform texture2D image{0};\n", binding));
  // Padding and ragged tiles lead outside, where a fetch is undefined.
  auto within = [&](size_t axis, const Expr &extent) {
    return writer.integer(clamp(index[axis], 0, extent - 1));
  };
  const std::string row = within(0, image.imageSize[0]), column = within(1, image.imageSize[1]);
  const std::string pixel =
      writer.define("vec4", text("texelFetch(image{0}, ivec2({1}, {2}), 0)", binding, column, row));
  return {writer.define("float", text("{0}[{1}]", pixel, within(2, 4)))};
}

void Memory::storePixel(const Store &store) {
  const Storage &image = *store.storage;
  // Some Mali drivers get unpackUnorm4x8 wrong.
  const auto [format, colour] =
      image.type == ElementType::U32
          ? std::pair("rgba8", "vec4((ivec4({0}) >> ivec4(0, 8, 16, 24)) & 255) / 255.0")
      : image.type == ElementType::U64
          ? std::pair("rgba16f", "vec4(unpackHalf2x16({0}.x), unpackHalf2x16({0}.y))")
          : std::pair("r32f", "vec4({0})");
  const int binding = bindingOf(image);
  bufferDeclarations.insert(
      text("layout(binding = {0}, {1}) writeonly uniform image2D image{0};\n", binding, format));
  writer.onlyIf(store.site.all(), [&] {
    const std::string row = writer.integer(floorDiv(store.offset, image.imageSize[1]));
    const std::string column = writer.integer(mod(store.offset, image.imageSize[1]));
    writer.statement(text("imageStore(image{0}, ivec2({1}, {2}), {3});", binding, column, row,
                          text(colour, store.value)));
  });
}

} // namespace vkmlc::codegen
