#include "tools/support/Npy.h"

#include <gmock/gmock.h>

#include <sstream>

namespace vkpack::tool {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

std::string npy(const std::string &dictionary, const std::string &data, char version = 1) {
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(dictionary.size()) +
         std::string(version == 1 ? 1 : 3, '\0') + dictionary + data;
}

std::string dictionary(const std::string &descr, const std::string &shape,
                       const std::string &fortran = "False") {
  return "{'descr': " + descr + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
}

Array read(const std::string &bytes) {
  std::istringstream stream(bytes);
  return readNpy(stream);
}

std::string dataOf(const Array &array) { return {array.data.begin(), array.data.end()}; }

std::string errorOf(const std::string &bytes) {
  try {
    read(bytes);
  } catch (const std::runtime_error &error) {
    return error.what();
  }
  return "";
}

TEST(Npy, ReadsEveryHeaderVersion) {
  for (const char version : {'\1', '\2', '\3'}) {
    const Array array = read(npy(dictionary("'<i2'", "(1, 2)"), "abcd", version));
    EXPECT_EQ(array.type, VKPACK_INT16);
    EXPECT_THAT(array.shape, ElementsAre(1, 2));
    EXPECT_EQ(dataOf(array), "abcd");
  }
}

TEST(Npy, ReadsOtherSpellingsOfTheHeader) {
  EXPECT_THAT(read(npy(R"({"shape":(2L,),"fortran_order":False,"descr":"u1"})", "ab")).shape,
              ElementsAre(2));
}

TEST(Npy, SwapsBigEndianElements) {
  EXPECT_EQ(dataOf(read(npy(dictionary("'>f4'", "(2,)"), "abcdefgh"))), "dcbahgfe");
}

TEST(Npy, ReordersFortranArrays) {
  EXPECT_EQ(dataOf(read(npy(dictionary("'|u1'", "(2, 3, 2)", "True"), "agciekbhdjfl"))),
            "abcdefghijkl");
  EXPECT_EQ(dataOf(read(npy(dictionary("'|u1'", "(1, 2, 1, 3)", "True"), "adbecf"))), "abcdef");
}

TEST(Npy, WritesWhatNumPyWrites) {
  const std::string header = npyHeader(VKPACK_FLOAT32, std::array<int64_t, 1>{5});
  EXPECT_EQ(header.size(), 128);
  EXPECT_THAT(header,
              testing::StartsWith(
                  "\x93NUMPY\1\0v\0{'descr': '<f4', 'fortran_order': False, 'shape': (5,), } "s));
  EXPECT_EQ(header.back(), '\n');
  EXPECT_THAT(npyHeader(VKPACK_BFLOAT16, {}), HasSubstr("'|V2'"));
}

TEST(Npy, EveryTypeAndOddShapeComesBack) {
  for (vkpack_type type = 0; type < 64; ++type) {
    if (vkpack_type_size(type) == 0)
      continue;
    const Array scalar = read(npyHeader(type, {}) + std::string(vkpack_type_size(type), '\1'));
    // The types that NumPy lacks are told apart only by their sizes.
    EXPECT_EQ(npyHeader(scalar.type, {}), npyHeader(type, {}));
    if (npyHeader(type, {}).find("|V1") == std::string::npos)
      EXPECT_EQ(scalar.type, type);
    EXPECT_TRUE(scalar.shape.empty());
    EXPECT_THAT(read(npyHeader(type, std::array<int64_t, 2>{3, 0})).shape, ElementsAre(3, 0));
  }
}

TEST(Npy, BadFilesAreExplained) {
  EXPECT_THAT(errorOf("PK\3\4"), HasSubstr("not a .npy file"));
  EXPECT_THAT(errorOf(npy("", "", 4)), HasSubstr("unknown version 4"));
  EXPECT_THAT(errorOf(npy(dictionary("'<c8'", "()"), "")), HasSubstr("dtype '<c8'"));
  EXPECT_THAT(errorOf(npy(dictionary("[('a', '<f4')]", "()"), "")), HasSubstr("structured"));
  EXPECT_THAT(errorOf(npy(dictionary("'<f4'", "(-1,)"), "")), HasSubstr("malformed"));
  EXPECT_THAT(errorOf(npy("{'descr': '<f4'}", "abcd")), HasSubstr("malformed"));
  EXPECT_THAT(errorOf(npy(dictionary("'<f4'", "(4294967296, 4294967296)"), "")),
              HasSubstr("too large"));
  EXPECT_THAT(errorOf(npy(dictionary("'<f4'", "(1000000000,)"), "abc")),
              HasSubstr("truncated: its data has 3 of 4000000000 bytes"));
  const std::string whole = npy(dictionary("'<f4'", "(1,)"), "abcd");
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_NE(errorOf(whole.substr(0, size)), "") << size;
}

} // namespace
} // namespace vkpack::tool
