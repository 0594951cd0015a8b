#pragma once

#include <vkpack.h>

#include <cstdint>
#include <iosfwd>
#include <span>
#include <string>
#include <vector>

namespace vkpack::tool {

/// A tensor on the host: dense, row-major and little-endian.
struct Array {
  vkpack_type type = 0;
  std::vector<int64_t> shape;
  std::vector<char> data;
};

/// Reads NumPy's .npy format in any version, byte order and axis order. Throws if it is bad.
Array readNpy(std::istream &stream);

/// What precedes the data in a .npy file.
std::string npyHeader(vkpack_type type, std::span<const int64_t> shape);

/// A file does not say which of the one-byte types that NumPy lacks it holds.
bool isStoredAlike(vkpack_type a, vkpack_type b);

} // namespace vkpack::tool
