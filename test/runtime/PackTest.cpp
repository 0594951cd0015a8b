#include "runtime/format/FileHeader.h"
#include "test/runtime/TestPack.h"

#include <xxhash.h>

#include <cstring>

namespace vkpack::test {
namespace {

vkpack_status open(const vkpack_pack_info &info) {
  vkpack_pack *pack = nullptr;
  const vkpack_status status = vkpack_pack_open(&info, &pack);
  EXPECT_EQ(pack != nullptr, status == VKPACK_OK);
  vkpack_pack_destroy(pack);
  return status;
}

vkpack_status open(std::string_view bytes) {
  return open(vkpack_pack_info{
      .struct_size = sizeof(vkpack_pack_info), .bytes = bytes.data(), .byte_count = bytes.size()});
}

auto isBad(const char *text) { return failsWith(VKPACK_BAD_PACK, text); }

template <typename Change>
vkpack_status openWithHeader(Change change, std::string bytes = TestPack().bytes()) {
  format::FileHeader header;
  std::memcpy(&header, bytes.data(), sizeof header);
  change(header);
  std::memcpy(bytes.data(), &header, sizeof header);
  return open(bytes);
}

TEST(Pack, IsDescribedWithoutADeviceAtAnyAlignment) {
  const TestPack source;
  const std::string shifted = " " + source.bytes();
  const vkpack_pack_info info{
      .struct_size = sizeof info, .bytes = shifted.data() + 1, .byte_count = shifted.size() - 1};
  vkpack_pack *pack = nullptr;
  ASSERT_OK(vkpack_pack_open(&info, &pack));
  const vkpack_pack_desc &desc = *vkpack_pack_describe(pack);
  EXPECT_EQ(desc.weight_bytes, source.weights.size());
  ASSERT_EQ(desc.input_count, 1);
  EXPECT_STREQ(desc.inputs[0]->name, "x");
  EXPECT_EQ(desc.inputs[0]->shape[1], 7);
  EXPECT_EQ(desc.inputs[0]->byte_count, 84);
  ASSERT_EQ(desc.variant_count, 2);
  EXPECT_STREQ(desc.variants[0]->features[1], "shaderInt64");
  ASSERT_EQ(desc.variants[1]->dispatch_count, 3);
  EXPECT_STREQ(desc.variants[1]->dispatches[2]->kernel, "add");
  EXPECT_STREQ(desc.variants[1]->dispatches[2]->nodes[0], "/third/Add");
  vkpack_pack_destroy(pack);
}

TEST(Pack, EveryTruncationIsCalledOne) {
  const std::string bytes = TestPack().bytes();
  EXPECT_THAT(open(""), isBad("empty"));
  for (size_t size = 1; size < bytes.size(); ++size)
    ASSERT_THAT(open(std::string_view(bytes).substr(0, size)), isBad("truncated")) << size;
  EXPECT_THAT(open(bytes + '\0'), isBad("damaged"));
}

TEST(Pack, EveryFlippedByteIsNoticed) {
  std::string bytes = TestPack().bytes();
  for (char &byte : bytes) {
    byte ^= 1;
    ASSERT_EQ(open(bytes), VKPACK_BAD_PACK) << &byte - bytes.data();
    byte ^= 1;
  }
}

TEST(Pack, MetadataIsCheckedEvenIfItsChecksumFits) {
  std::string bytes = TestPack().bytes();
  char *metadata = bytes.data() + sizeof(format::FileHeader);
  std::memset(metadata, 0x7f, 4);
  const auto mend = [&](format::FileHeader &header) {
    header.metadataChecksum = XXH3_64bits(metadata, header.metadataBytes);
  };
  EXPECT_THAT(openWithHeader(mend, bytes), isBad("malformed"));
}

TEST(Pack, OtherFilesAndVersionsAreNamed) {
  EXPECT_THAT(open("<!DOCTYPE html>"), isBad("not a pack"));
  EXPECT_THAT(openWithHeader([](auto &header) { ++header.version; }), isBad("newer format"));
  EXPECT_THAT(openWithHeader([](auto &header) { header.flags = 4; }), isBad("flags"));
  EXPECT_THAT(openWithHeader([](auto &header) { header.metadataBytes = UINT64_MAX; }),
              isBad("inconsistent"));
  EXPECT_THAT(open(vkpack_pack_info{.struct_size = sizeof(vkpack_pack_info), .path = "absent"}),
              failsWith(VKPACK_IO_ERROR, "absent: cannot read it: No such file"));
}

TEST(Pack, EachUnsoundFieldIsNamed) {
  using namespace format;
  const auto expectBad = [](const char *text, void (*change)(TestPack &)) {
    TestPack pack;
    change(pack);
    EXPECT_THAT(open(pack.bytes()), isBad(text));
  };
  expectBad("no variant", [](TestPack &p) { p.root.variants.clear(); });
  expectBad("unknown element type", [](TestPack &p) { p.root.inputs[0]->type = ElementType{8}; });
  expectBad("too large", [](TestPack &p) { p.root.inputs[0]->shape = {1ULL << 32, 1ULL << 32}; });
  expectBad("too large", [](TestPack &p) { p.root.inputs[0]->shape = {0, UINT64_MAX}; });
  expectBad("too large an arena", [](TestPack &p) { p.cpu().arena_bytes = UINT64_MAX; });
  expectBad("power of two", [](TestPack &p) { p.cpu().subgroup_size = 6; });
  expectBad("not SPIR-V", [](TestPack &p) { p.cpu().kernels[0]->spirv.clear(); });
  expectBad("unknown kind",
            [](TestPack &p) { p.cpu().kernels[0]->parameters[0]->reach = Reach{2}; });
  expectBad("dispatch 1: it runs kernel 1", [](TestPack &p) { p.cpu().dispatches[1]->kernel = 1; });
  expectBad("2 bindings for 3", [](TestPack &p) { p.cpu().dispatches[0]->bindings.pop_back(); });
  expectBad("binds input 1", [](TestPack &p) { p.binding(0).index = 1; });
  expectBad("binds output 2", [](TestPack &p) { p.binding(2).index = 2; });
  expectBad("unknown space", [](TestPack &p) { p.binding(0).space = Space{4}; });
  expectBad("is empty", [](TestPack &p) { p.binding(0).byte_count = 0; });
  expectBad("multiple of 256", [](TestPack &p) { p.binding(1).byte_offset = 16; });
  expectBad("of its Input", [](TestPack &p) { ++p.binding(0).byte_count; });
  expectBad("of its Weights", [](TestPack &p) { p.binding(1).byte_count = UINT64_MAX; });
  expectBad("of its Arena", [](TestPack &p) { --p.cpu().arena_bytes; });
  expectBad("read-only Weights", [](TestPack &p) { p.binding(2).space = Space::Weights; });
}

TEST(Info, MayBeOfAnOlderOrANewerHeader) {
  const std::string bytes = TestPack().bytes();
  struct {
    vkpack_pack_info known;
    size_t added;
  } newer{
      .known = {.struct_size = sizeof newer, .bytes = bytes.data(), .byte_count = bytes.size()}};
  EXPECT_EQ(open(newer.known), VKPACK_OK);
  newer.added = 1;
  EXPECT_THAT(open(newer.known), failsWith(VKPACK_INVALID_ARGUMENT, "does not know"));
  newer.known.struct_size = offsetof(vkpack_pack_info, bytes);
  EXPECT_THAT(open(newer.known), failsWith(VKPACK_INVALID_ARGUMENT, "either a path or bytes"));
  newer.known.struct_size = 0;
  EXPECT_THAT(open(newer.known), failsWith(VKPACK_INVALID_ARGUMENT, "struct_size"));
}

} // namespace
} // namespace vkpack::test
