#include "tools/support/Npy.h"

#include "tools/support/Text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <istream>
#include <utility>

namespace vkpack::tool {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

struct TypeCode {
  std::string_view code;
  vkpack_type type;
};

// A type that NumPy lacks is stored as void of its size.
constexpr auto kTypeCodes = std::to_array<TypeCode>({
    {"f2", VKPACK_FLOAT16},    {"f4", VKPACK_FLOAT32},        {"f8", VKPACK_FLOAT64},
    {"i1", VKPACK_INT8},       {"i2", VKPACK_INT16},          {"i4", VKPACK_INT32},
    {"i8", VKPACK_INT64},      {"u1", VKPACK_UINT8},          {"u2", VKPACK_UINT16},
    {"u4", VKPACK_UINT32},     {"u8", VKPACK_UINT64},         {"b1", VKPACK_BOOL},
    {"V2", VKPACK_BFLOAT16},   {"V1", VKPACK_FLOAT8E4M3FN},   {"V1", VKPACK_FLOAT8E4M3FNUZ},
    {"V1", VKPACK_FLOAT8E5M2}, {"V1", VKPACK_FLOAT8E5M2FNUZ}, {"V1", VKPACK_UINT4},
    {"V1", VKPACK_INT4},       {"V1", VKPACK_FLOAT4E2M1},     {"V1", VKPACK_FLOAT8E8M0},
    {"V1", VKPACK_UINT2},      {"V1", VKPACK_INT2},
});

struct Header {
  vkpack_type type = 0;
  bool bigEndian = false;
  bool fortranOrder = false;
  std::vector<int64_t> shape;
};

/// Parses the Python literal {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
public:
  explicit HeaderParser(std::string_view text) : rest(text) {}

  Header parse() {
    bool hasShape = false;
    expect("{");
    parseList("}", [&] {
      const std::string_view key = parseString();
      expect(":");
      if (key == "descr") {
        parseType();
      } else if (key == "fortran_order") {
        header.fortranOrder = accept("True");
        require(header.fortranOrder || accept("False"));
      } else {
        require(key == "shape" && !std::exchange(hasShape, true));
        expect("(");
        parseList(")", [&] { header.shape.push_back(parseSize()); });
      }
    });
    require(hasShape && header.type != 0);
    return header;
  }

private:
  static void require(bool condition) {
    if (!condition)
      refuse("the .npy header is malformed");
  }

  void skipSpace() { rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r\n"), rest.size())); }

  bool accept(std::string_view token) {
    skipSpace();
    const bool found = rest.starts_with(token);
    if (found)
      rest.remove_prefix(token.size());
    return found;
  }

  void expect(std::string_view token) { require(accept(token)); }

  template <typename ParseItem>
  void parseList(std::string_view close, ParseItem parseItem) {
    while (!accept(close)) {
      parseItem();
      if (!accept(","))
        return expect(close);
    }
  }

  std::string_view parseString() {
    const char quote = accept("\"") ? '"' : '\'';
    require(quote == '"' || accept("'"));
    const size_t end = rest.find(quote);
    require(end != std::string_view::npos);
    return std::exchange(rest, rest.substr(end + 1)).substr(0, end);
  }

  int64_t parseSize() {
    skipSpace();
    int64_t size = 0;
    const auto parsed = std::from_chars(rest.data(), rest.data() + rest.size(), size);
    require(parsed.ec == std::errc() && size >= 0);
    rest.remove_prefix(parsed.ptr - rest.data());
    accept("L"); // Python 2 wrote long integers so.
    return size;
  }

  void parseType() {
    if (accept("["))
      refuse("the array has a structured dtype, which is not supported");
    const std::string_view descr = parseString();
    const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    header.bigEndian = descr.starts_with('>');
    const auto row = std::ranges::find(kTypeCodes, code, &TypeCode::code);
    if (row == kTypeCodes.end())
      refuse("the array has the dtype '{}', which is not supported", descr);
    header.type = row->type;
  }

  std::string_view rest;
  Header header;
};

/// Reads in pieces, so that a size from a bad header cannot claim memory that no data fills.
std::vector<char> readUpTo(std::istream &stream, size_t byteCount) {
  constexpr size_t kPieceBytes = size_t{16} << 20;
  std::vector<char> bytes;
  while (stream && bytes.size() < byteCount) {
    const size_t start = bytes.size();
    bytes.resize(start + std::min(kPieceBytes, byteCount - start));
    stream.read(bytes.data() + start, static_cast<std::streamsize>(bytes.size() - start));
    bytes.resize(start + static_cast<size_t>(stream.gcount()));
  }
  if (stream.bad())
    refuse("cannot read it: {}", systemErrorText());
  return bytes;
}

std::vector<char> readPart(std::istream &stream, size_t byteCount, const char *part) {
  std::vector<char> bytes = readUpTo(stream, byteCount);
  if (bytes.size() != byteCount)
    refuse("the .npy file is truncated: its {} has {} of {} bytes", part, bytes.size(), byteCount);
  return bytes;
}

Header readHeader(std::istream &stream) {
  if (!std::ranges::equal(readUpTo(stream, kMagic.size()), kMagic))
    refuse("not a .npy file; numpy.save() writes one");
  const int version = static_cast<unsigned char>(readPart(stream, 2, "version")[0]);
  if (version < 1 || version > 3)
    refuse("the .npy file has the unknown version {}", version);
  const std::vector<char> lengthField = readPart(stream, version == 1 ? 2 : 4, "header length");
  uint32_t length = 0;
  std::memcpy(&length, lengthField.data(), lengthField.size());
  const std::vector<char> text = readPart(stream, length, "header");
  return HeaderParser({text.data(), text.size()}).parse();
}

size_t byteCountOf(const Header &header) {
  if (std::ranges::count(header.shape, 0) != 0)
    return 0;
  size_t byteCount = vkpack_type_size(header.type);
  for (const int64_t size : header.shape) {
    if (std::cmp_greater(size, SIZE_MAX / byteCount))
      refuse("the array's shape is too large");
    byteCount *= static_cast<size_t>(size);
  }
  return byteCount;
}

/// In Fortran order the first axis varies fastest.
std::vector<char> toRowMajor(const Array &array) {
  const size_t elementBytes = vkpack_type_size(array.type);
  std::vector<char> result(array.data.size());
  // A header can list any number of axes of length 1.
  std::vector<int64_t> shape = array.shape;
  std::erase(shape, 1);
  for (size_t from = 0; from < result.size() / elementBytes; ++from) {
    size_t rest = from;
    size_t to = 0;
    for (const int64_t signedSize : shape) {
      const auto size = static_cast<size_t>(signedSize);
      to = (to * size) + (rest % size);
      rest /= size;
    }
    std::memcpy(&result[to * elementBytes], &array.data[from * elementBytes], elementBytes);
  }
  return result;
}

} // namespace

Array readNpy(std::istream &stream) {
  const Header header = readHeader(stream);
  Array array{.type = header.type,
              .shape = header.shape,
              .data = readPart(stream, byteCountOf(header), "data")};
  if (header.bigEndian) {
    const size_t elementBytes = vkpack_type_size(array.type);
    for (size_t offset = 0; offset < array.data.size(); offset += elementBytes)
      std::ranges::reverse(std::span(array.data).subspan(offset, elementBytes));
  }
  if (header.fortranOrder)
    array.data = toRowMajor(array);
  return array;
}

bool isStoredAlike(vkpack_type a, vkpack_type b) {
  const auto first = std::ranges::find(kTypeCodes, a, &TypeCode::type);
  const auto second = std::ranges::find(kTypeCodes, b, &TypeCode::type);
  return first != kTypeCodes.end() && second != kTypeCodes.end() && first->code == second->code;
}

std::string npyHeader(vkpack_type type, std::span<const int64_t> shape) {
  const auto row = std::ranges::find(kTypeCodes, type, &TypeCode::type);
  if (row == kTypeCodes.end())
    refuse("a .npy file cannot hold {}", vkpack_type_name(type));
  const bool hasByteOrder = vkpack_type_size(type) > 1 && !row->code.starts_with('V');
  std::string text = std::format(
      "{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}", hasByteOrder ? '<' : '|',
      row->code, commaList(shape, [](int64_t size) { return std::to_string(size); }),
      shape.size() == 1 ? "," : "");

  // Version 1.0: the magic, two bytes of version and two of length. The data starts at 64 bytes'
  // alignment.
  constexpr size_t kPrefixBytes = kMagic.size() + 4;
  text.append(63 - ((kPrefixBytes + text.size()) % 64), ' ').push_back('\n');
  if (text.size() > UINT16_MAX)
    refuse("a .npy file cannot hold {} axes", shape.size());
  return std::string(kMagic) + '\1' + '\0' + static_cast<char>(text.size() & 0xff) +
         static_cast<char>(text.size() >> 8) + text;
}

} // namespace vkpack::tool
