#include "tools/vkpack/Pictures.h"

#include "tools/support/Text.h"
#include "tools/vkpack/Library.h"

#include <libexif/exif-data.h>
#include <png.h>
#include <turbojpeg.h>

#include <algorithm>

namespace vkpack::tool {
namespace {

constexpr int64_t kMaxSide = 32768, kMaxPixels = int64_t{1} << 28;

Array blankPicture(int64_t height, int64_t width) {
  if (std::max(height, width) > kMaxSide || height * width > kMaxPixels)
    refuse("it is {}x{}, and a picture may have 2^28 pixels and {} a side", width, height,
           kMaxSide);
  return {VKPACK_UINT8, {height, width, 4}, std::vector<char>(height * width * 4)};
}

Array decodePng(std::span<const char> bytes) {
  png_image png{.version = PNG_IMAGE_VERSION};
  const Owned<png_image> owner(&png, png_image_free);
  if (png_image_begin_read_from_memory(&png, bytes.data(), bytes.size()) == 0)
    refuse("it is a damaged PNG: {}", +png.message);
  Array picture = blankPicture(png.height, png.width);
  png.format = PNG_FORMAT_RGBA;
  // Or 16-bit samples would be taken for linear light, and come out brighter than 8-bit ones.
  png.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  if (png_image_finish_read(&png, nullptr, picture.data.data(), 0, nullptr) == 0)
    refuse("it is a damaged PNG: {}", +png.message);
  return picture;
}

/// EXIF's number, from 1 to 8, for how a camera was held.
int orientationOf(std::span<const unsigned char> jpeg) {
  const Owned<ExifData> exif(
      exif_data_new_from_data(jpeg.data(), static_cast<unsigned>(jpeg.size())), exif_data_unref);
  const ExifEntry *entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  return entry != nullptr && entry->size >= 2
             ? exif_get_short(entry->data, exif_data_get_byte_order(exif.get()))
             : 1;
}

Array turnUpright(Array stored, int orientation) {
  if (orientation < 2 || orientation > 8)
    return stored;
  const bool transposes = orientation >= 5;
  const bool mirrorsRows =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool mirrorsColumns = orientation == 2 || orientation == 3 || orientation >= 7;
  const int64_t height = stored.shape[0], width = stored.shape[1];
  Array upright = transposes ? blankPicture(width, height) : blankPicture(height, width);
  for (int64_t y = 0; y < height; ++y)
    for (int64_t x = 0; x < width; ++x) {
      const int64_t row = mirrorsRows ? height - 1 - y : y,
                    column = mirrorsColumns ? width - 1 - x : x;
      std::copy_n(&stored.data[(y * width + x) * 4], 4,
                  &upright.data[(transposes ? column * height + row : row * width + column) * 4]);
    }
  return upright;
}

Array decodeJpeg(std::span<const char> bytes) {
  const std::span jpeg(reinterpret_cast<const unsigned char *>(bytes.data()), bytes.size());
  const Owned<void> decoder(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  const auto expect = [&](int status) {
    if (status != 0)
      refuse("it is a JPEG that cannot be read: {}", tj3GetErrorStr(decoder.get()));
  };
  expect(tj3DecompressHeader(decoder.get(), jpeg.data(), jpeg.size()));
  Array picture = blankPicture(tj3Get(decoder.get(), TJPARAM_JPEGHEIGHT),
                               tj3Get(decoder.get(), TJPARAM_JPEGWIDTH));
  expect(tj3Decompress8(decoder.get(), jpeg.data(), jpeg.size(),
                        reinterpret_cast<unsigned char *>(picture.data.data()), 0, TJPF_RGBA));
  return turnUpright(std::move(picture), orientationOf(jpeg));
}

} // namespace

Array decodePicture(std::span<const char> bytes) {
  return std::string_view(bytes.data(), bytes.size()).starts_with("\x89") ? decodePng(bytes)
                                                                          : decodeJpeg(bytes);
}

std::string encodePng(const vkpack_tensor_desc &image, const void *pixels) {
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<png_uint_32>(image.shape[1]),
                .height = static_cast<png_uint_32>(image.shape[0]),
                .format = PNG_FORMAT_RGBA};
  png_alloc_size_t byteCount = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string bytes(byteCount, '\0');
  if (png_image_write_to_memory(&png, bytes.data(), &byteCount, 0, pixels, 0, nullptr) == 0)
    refuse("cannot write \"{}\" as a PNG: {}", image.name, +png.message);
  bytes.resize(byteCount);
  return bytes;
}

} // namespace vkpack::tool
