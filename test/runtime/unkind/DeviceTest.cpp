#include "runtime/api/ApiSupport.h"
#include "runtime/vulkan/Commands.h"
#include "runtime/vulkan/Transfer.h"
#include "test/runtime/unkind/Fixture.h"

namespace vkpack::test {
namespace {

constexpr uint32_t kGarbage = 0x7ff97ff9;

class UnkindDevice : public UnkindFixture {
protected:
  void open(const std::string &modes) {
    stop();
    useModes(modes);
    ASSERT_OK(vkpack_device_create(&deviceInfo, &device));
  }

  static uint32_t &firstWord(const Buffer &buffer) {
    return *reinterpret_cast<uint32_t *>(buffer.data());
  }

  /// As the device sees it.
  uint32_t readFirstWord(const Buffer &buffer) {
    uint32_t word = 0;
    download(*device, buffer, 4,
             [&](uint64_t, std::span<std::byte> bytes) { std::memcpy(&word, bytes.data(), 4); });
    return word;
  }

  /// In the local heap.
  VkResult tryAllocating(uint64_t byteCount, Owned<VkDeviceMemory> &owner) {
    const VkMemoryAllocateInfo info{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                    .allocationSize = byteCount};
    VkDeviceMemory memory = VK_NULL_HANDLE;
    const VkResult result =
        device->vk().vkAllocateMemory(device->handle(), &info, nullptr, &memory);
    owner = {device->handle(), memory, device->vk().vkFreeMemory};
    return result;
  }
};

TEST_F(UnkindDevice, FreshMemoryIsGarbage) {
  open("garbage");
  EXPECT_EQ(readFirstWord(Buffer(*device, 64, MemoryUse::Device, "a test")), kGarbage);
}

TEST_F(UnkindDevice, FiniteHidesThatSpecialFloatsCanBePreserved) {
  open("garbage");
  const FloatMode keeps{FloatMode::KeepSpecials, 32};
  EXPECT_EQ(std::ranges::count(device->physical().floatModes, keeps), 1);
  open("finite");
  EXPECT_EQ(std::ranges::count(device->physical().floatModes, keeps), 0);
}

TEST_F(UnkindDevice, DiscreteMemoryCannotBeMapped) {
  open("discrete");
  Owned<VkDeviceMemory> memory;
  ASSERT_EQ(tryAllocating(64, memory), VK_SUCCESS);
  void *data = nullptr;
  EXPECT_EQ(device->vk().vkMapMemory(device->handle(), *memory, 0, 64, 0, &data),
            VK_ERROR_MEMORY_MAP_FAILED);
}

TEST_F(UnkindDevice, NoncoherentMemoryNeedsFlushingAndInvalidating) {
  open("noncoherent,garbage");
  const Buffer written(*device, 64, MemoryUse::DirectUpload, "a test");
  firstWord(written) = 7;
  EXPECT_EQ(readFirstWord(written), kGarbage);
  written.flush();

  const Buffer read(*device, 64, MemoryUse::StagedReadback, "a test");
  copyOnDevice(*device, written.region(), read.region(), 4);
  EXPECT_EQ(firstWord(read), kGarbage);
  read.invalidate();
  EXPECT_EQ(firstWord(read), 7);
}

TEST_F(UnkindDevice, TheLocalHeapFillsUp) {
  open("heap=1000");
  EXPECT_EQ(device->physical().memory.memoryHeaps[0].size, 1000);
  Owned<VkDeviceMemory> first, second;
  EXPECT_EQ(tryAllocating(600, first), VK_SUCCESS);
  EXPECT_EQ(tryAllocating(600, second), VK_ERROR_OUT_OF_DEVICE_MEMORY);
  first = {};
  EXPECT_EQ(tryAllocating(600, second), VK_SUCCESS);
}

TEST_F(UnkindDevice, AllocationsRunOut) {
  open("allocations=1");
  Owned<VkDeviceMemory> first, second;
  EXPECT_EQ(tryAllocating(4, first), VK_SUCCESS);
  EXPECT_EQ(tryAllocating(4, second), VK_ERROR_TOO_MANY_OBJECTS);
}

TEST_F(UnkindDevice, ALongFillAtAnOddOffsetMissesItsRange) {
  open("faults,garbage");
  for (const uint32_t byteCount : {4092, 4096}) {
    const Buffer buffer(*device, 8192, MemoryUse::Device, "a test");
    Commands commands(*device);
    commands.vk().vkCmdFillBuffer(commands.handle(), buffer.handle(), 4, byteCount, 7);
    commands.finishRecording();
    commands.submit();
    commands.wait();
    EXPECT_EQ(readFirstWord(buffer), byteCount < 4096 ? kGarbage : 7);
  }
}

TEST_F(UnkindDevice, ADispatchAfterARenderPassFails) {
  open("faults");
  VkDevice handle = device->handle();
#define FIND(name)                                                                                 \
  reinterpret_cast<PFN_##name>(device->instanceVk().vkGetDeviceProcAddr(handle, #name))
  const VkSubpassDescription subpass{};
  const auto pass = device->create(FIND(vkCreateRenderPass), FIND(vkDestroyRenderPass),
                                   {.sType = VK_STRUCTURE_TYPE_RENDER_PASS_CREATE_INFO,
                                    .subpassCount = 1,
                                    .pSubpasses = &subpass},
                                   "create a render pass");
  const auto target = device->create(FIND(vkCreateFramebuffer), FIND(vkDestroyFramebuffer),
                                     {.sType = VK_STRUCTURE_TYPE_FRAMEBUFFER_CREATE_INFO,
                                      .renderPass = *pass,
                                      .width = 1,
                                      .height = 1,
                                      .layers = 1},
                                     "create a framebuffer");
  const VkRenderPassBeginInfo info{.sType = VK_STRUCTURE_TYPE_RENDER_PASS_BEGIN_INFO,
                                   .renderPass = *pass,
                                   .framebuffer = *target,
                                   .renderArea = {.extent = {1, 1}}};
  const Commands commands(*device);
  FIND(vkCmdBeginRenderPass)(commands.handle(), &info, VK_SUBPASS_CONTENTS_INLINE);
  FIND(vkCmdEndRenderPass)(commands.handle());
#undef FIND
  commands.vk().vkCmdDispatch(commands.handle(), 1, 1, 1);
  EXPECT_THROW(commands.finishRecording(), Error);
}

TEST_F(UnkindDevice, PipelinesFailByTheirCapabilities) {
  useModes("failing=5347"); // PhysicalStorageBufferAddresses
  modelInfo.variant = "cpu";
  EXPECT_THAT(start(TestPack()), failsWith(VKPACK_DEVICE_ERROR, "cannot compile kernel \"add\""));
  modelInfo.variant = "portable";
  ASSERT_OK(start(TestPack()));
}

} // namespace
} // namespace vkpack::test
