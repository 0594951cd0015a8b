// Choosing a dispatch's launch, and cutting it into pieces.

#include "test/runtime/support/SessionFixture.h"

#include <span>

namespace vkpack::test {
namespace {

using testing::ElementsAre;

class Launch : public SessionFixture {
protected:
  Launch() { sessionInfo.flags = VKPACK_SESSION_PROFILE; }

  MatrixPack pack;
  Size rows = pack.symbol("rows");
  Size columns = pack.symbol("columns");
  MatrixPack::Matrix x{.buffer = pack.input("x", {rows, columns}), .rowStride = columns};
  MatrixPack::Matrix y{.buffer = pack.output("y", {rows, columns}), .rowStride = columns};
};

auto isUnsupported(const char *text) { return failsWith(VKPACK_UNSUPPORTED_DEVICE, text); }

TEST_F(Launch, TheFirstWhoseConditionHoldsIsUsed) {
  pack.dispatch("/Mul", rows * columns);
  pack.launchScale(x, y, rows, columns, 10, /*condition=*/rows + -3);
  pack.launchScale(x, y, rows, columns, 20, /*condition=*/rows + -2);
  ASSERT_OK(start(pack));
  expectScaled(3, 5, 10);
  expectScaled(2, 5, 20);
  EXPECT_THAT(prepare({{1, 5}}), failsWith(VKPACK_BAD_PACK, "no alternative for these sizes"));
}

TEST_F(Launch, OneThatCannotBeMadeToFitGivesWayToTheNext) {
  pack.dispatch("/Mul", rows * columns);
  pack.launchScale(x, y, rows, columns, 10).axes[0] = {pack.numberOf(rows), UINT32_MAX};
  pack.launchScale(x, y, rows, columns, 20);
  limitBindings("512");
  ASSERT_OK(start(pack));
  expectScaled(2, 64, 10);
  expectScaled(3, 64, 20);
}

TEST_F(Launch, PiecesCoverRaggedSizesThroughTheArena) {
  limitBindings("512");
  sessionInfo.flags = 0;
  ASSERT_OK(start(SymbolicPack()));
  for (const Shape &shape : std::vector<Shape>{{1, 1001}, {37, 13}, {5, 301}, {300, 1}, {2, 2}})
    expectScaled(shape[0], shape[1]);
}

TEST_F(Launch, TheAxisThatShrinksTheWindowsMostIsHalved) {
  pack.scale(x, y, rows, columns, 6);
  limitBindings("1024");
  ASSERT_OK(start(pack));
  driver.takeCalls();
  expectScaled(16, 64);
  EXPECT_EQ(profile(0).piece_count, 4);
  EXPECT_THAT(profile(0).grid, ElementsAre(8, 4, 1));
  EXPECT_EQ(profile(0).flops, 1024);
  const int barriersAmongFour = driver.takeCalls()["vkCmdPipelineBarrier"];
  expectScaled(2, 1024);
  EXPECT_EQ(profile(0).piece_count, 8);
  EXPECT_THAT(profile(0).grid, ElementsAre(32, 1, 1));
  EXPECT_EQ(driver.takeCalls()["vkCmdPipelineBarrier"], barriersAmongFour + 4);
}

TEST_F(Launch, TheLowerHalfRunsFirst) {
  // Every row is written to the same place, so the last piece leaves its own there.
  y.rowStride = 0;
  pack.scale(x, y, rows, columns, 1);
  limitBindings("256");
  ASSERT_OK(start(pack));
  ASSERT_OK(runWith(0, {5, 64}, ramp(0, 320)));
  EXPECT_EQ(output(0).values[0], 256);
}

TEST_F(Launch, AnAddressNeedsNoCutAndTheConstantsFollowIt) {
  pack.allowAddresses();
  x.columnStride = 100;
  pack.dispatch("/Slice", 3);
  pack.launchScale(x, y, 1, 3, 2, 0, MatrixPack::ScaleByAddress);
  limitBindings("256");
  const vkpack_status status = start(pack);
  if (status == VKPACK_UNSUPPORTED_DEVICE)
    GTEST_SKIP() << vkpack_last_error();
  ASSERT_OK(status);
  ASSERT_OK(runWith(0, {1, 300}, ramp(1, 300)));
  EXPECT_THAT(std::span(output(0).values.data(), 3), ElementsAre(2, 202, 402));
  EXPECT_STREQ(profile(0).kernel, "scale_by_address");
}

TEST_F(Launch, AGridBeyondTheDeviceIsCut) {
  pack.scale(x, y, rows, columns, 6);
  ASSERT_OK(start(pack));
  expectScaled(70'000, 1);
  EXPECT_GE(profile(0).piece_count * profile(0).grid[1], 70'000);
}

TEST_F(Launch, WhatNoCutCanMendNamesTheNodeAndTheLimit) {
  pack.scale(x, y, rows, columns, 6);
  limitBindings("16");
  ASSERT_OK(start(pack));
  EXPECT_THAT(prepare({{4, 64}}), isUnsupported("dispatch 0 (node \"/Mul\"): it needs a "
                                                "maxStorageBufferRange of 32 (the limit is 16)"));
  expectScaled(1, 4);

  limitBindings("");
  pack.scale(x, y, rows, columns, rows * (1 << 30));
  pack.grid(1, (columns + -1) * (int64_t{1} << 32));
  ASSERT_OK(start(pack));
  EXPECT_THAT(prepare({{1, 2}}), isUnsupported("maxComputeWorkGroupCount of 4294967296"));
  pack.grid(1);
  ASSERT_OK(start(pack));
  EXPECT_THAT(prepare({{2, 1}}), isUnsupported("32-bit constant with a magnitude of 2147483648"));
}

TEST_F(Launch, WindowsAreClampedToTheirBuffer) {
  for (const auto &binding : pack.scale(x, y, rows, columns, 6).bindings)
    binding->byte_count = pack.numberOf(INT64_MAX);
  ASSERT_OK(start(pack));
  expectScaled(3, 50);
  EXPECT_EQ(profile(0).piece_count, 1);
}

TEST_F(Launch, AnEmptyBindingCanStillBeRead) {
  const BufferId nothing = pack.input("nothing", {0});
  const BufferId unused = pack.output("unused", {1});
  pack.scale(x, y, rows, columns, 6);
  pack.scale({.buffer = nothing, .rowStride = 0}, {.buffer = unused, .rowStride = 0}, 1, 1, 0);
  ASSERT_OK(start(pack));
  ASSERT_OK(setInput(1, {0}, {}));
  expectScaled(2, 2);
  EXPECT_EQ(profile(1).piece_count, 1);
}

TEST_F(Launch, ADispatchThatStoresNothingIsSkippedButKeepsItsBarrier) {
  pack.scale(x, y, rows, columns, 6);
  pack.scale(x, y, rows, columns, 7);
  pack.scale(x, y, rows, columns, 8);
  auto &dispatches = pack.root.variants[0]->dispatches;
  dispatches[1]->stored_bytes = pack.numberOf(0);
  dispatches[2]->barrier_before = false;
  ASSERT_OK(start(pack));
  expectScaled(2, 2, 8);
  EXPECT_EQ(profile(1).kernel, nullptr);

  sessionInfo.flags = 0;
  const auto barrierCount = [&] {
    EXPECT_EQ(start(pack), VKPACK_OK);
    driver.takeCalls();
    EXPECT_EQ(prepare({{2, 2}}), VKPACK_OK);
    return driver.takeCalls()["vkCmdPipelineBarrier"];
  };
  const int withIt = barrierCount();
  dispatches[1]->barrier_before = false;
  EXPECT_EQ(barrierCount(), withIt - 1);
}

TEST_F(Launch, UnsoundValuesAreABadPack) {
  format::BindingT &binding = *pack.scale(x, y, rows, columns, 6).bindings[0];
  const auto prepareWithOffset = [&](int64_t byteOffset) {
    binding.byte_offset = pack.numberOf(byteOffset);
    EXPECT_EQ(start(pack), VKPACK_OK);
    return prepare({{2, 2}});
  };
  EXPECT_THAT(prepareWithOffset(16), failsWith(VKPACK_BAD_PACK, "not a multiple of 256"));
  EXPECT_THAT(prepareWithOffset(-256), failsWith(VKPACK_BAD_PACK, "offset negative"));
}

TEST_F(Launch, AMistypedLimitIsRefused) {
  limitBindings("1M");
  EXPECT_THAT(start(SymbolicPack()), isInvalid("VKPACK_MAX_BINDING_BYTES is \"1M\""));
}

} // namespace
} // namespace vkpack::test
