// What the library must do for devices that differ from lavapipe in small ways.

#include "runtime/api/ApiSupport.h"
#include "test/runtime/support/SessionFixture.h"

#include <vkpack.hpp>

namespace vkpack::test {
namespace {

using testing::Contains;

/// How the device differs, and what it has been given.
struct Pose {
  bool isPortabilitySubset = false;
  bool hasShortTimestamps = false;
  bool exportsPartOfItsCache = false;
  bool refusesCaches = false;
  bool hasNoSubgroupSize = false;

  VkInstance instance = VK_NULL_HANDLE;
  VkInstanceCreateFlags instanceFlags = 0;
  std::vector<std::string> extensions;
  VkPipelineStageFlags lastBarrierStages = 0;
  VkMemoryBarrier lastBarrier{};
  std::vector<VkDeviceSize> longFillOffsets;
  bool isQueueLocked = false;
  std::vector<bool> submissionsWereLocked;
} pose;

template <auto Hook>
decltype(Hook) real = nullptr;

/// The subset takes the place of an extension that the library does not use.
VkResult VKAPI_CALL listExtensions(VkPhysicalDevice device, const char *layer, uint32_t *count,
                                   VkExtensionProperties *list) {
  const VkResult result = real<listExtensions>(device, layer, count, list);
  for (uint32_t i = 0; pose.isPortabilitySubset && list != nullptr && i < *count; ++i)
    if (std::string_view(list[i].extensionName) == "VK_KHR_maintenance1")
      list[i] = {"VK_KHR_portability_subset", 1};
  return result;
}

VkResult VKAPI_CALL createInstance(const VkInstanceCreateInfo *info,
                                   const VkAllocationCallbacks *allocator, VkInstance *instance) {
  pose.instanceFlags = info->flags;
  pose.extensions.assign(info->ppEnabledExtensionNames,
                         info->ppEnabledExtensionNames + info->enabledExtensionCount);
  const VkResult result = real<createInstance>(info, allocator, instance);
  pose.instance = *instance;
  return result;
}

VkResult VKAPI_CALL createDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                                 const VkAllocationCallbacks *allocator, VkDevice *device) {
  std::vector<const char *> names(info->ppEnabledExtensionNames,
                                  info->ppEnabledExtensionNames + info->enabledExtensionCount);
  pose.extensions.insert(pose.extensions.end(), names.begin(), names.end());
  if (pose.isPortabilitySubset)
    std::erase(names, std::string_view(kPortabilitySubset));
  VkDeviceCreateInfo plain = *info;
  plain.enabledExtensionCount = names.size();
  plain.ppEnabledExtensionNames = names.data();
  return real<createDevice>(physical, &plain, allocator, device);
}

void VKAPI_CALL getProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties *properties) {
  real<getProperties>(device, properties);
  if (pose.hasShortTimestamps)
    properties->limits.timestampPeriod = 52.5;
}

void VKAPI_CALL getProperties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2 *properties) {
  real<getProperties2>(device, properties);
  for (auto *link = static_cast<VkBaseOutStructure *>(properties->pNext); link; link = link->pNext)
    if (pose.hasNoSubgroupSize &&
        link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES)
      reinterpret_cast<VkPhysicalDeviceSubgroupProperties *>(link)->subgroupSize = 0;
}

void VKAPI_CALL getFamilies(VkPhysicalDevice device, uint32_t *count,
                            VkQueueFamilyProperties *families) {
  real<getFamilies>(device, count, families);
  for (uint32_t i = 0; pose.hasShortTimestamps && families != nullptr && i < *count; ++i)
    families[i].timestampValidBits = 36;
}

/// They are 10 ticks apart, and wrap after the first.
VkResult VKAPI_CALL getTimestamps(VkDevice /*device*/, VkQueryPool /*pool*/, uint32_t first,
                                  uint32_t count, size_t /*byteCount*/, void *data,
                                  VkDeviceSize /*stride*/, VkQueryResultFlags /*flags*/) {
  for (uint64_t i = 0; i < count; ++i)
    static_cast<uint64_t *>(data)[i] = (10 * (first + i) - 3) % (uint64_t{1} << 36);
  return VK_SUCCESS;
}

VkResult VKAPI_CALL exportCache(VkDevice device, VkPipelineCache cache, size_t *byteCount,
                                void *data) {
  const VkResult result = real<exportCache>(device, cache, byteCount, data);
  return pose.exportsPartOfItsCache && data != nullptr ? VK_INCOMPLETE : result;
}

VkResult VKAPI_CALL createCache(VkDevice device, const VkPipelineCacheCreateInfo *info,
                                const VkAllocationCallbacks *allocator, VkPipelineCache *cache) {
  if (pose.refusesCaches && info->initialDataSize != 0)
    return VK_ERROR_INITIALIZATION_FAILED;
  return real<createCache>(device, info, allocator, cache);
}

void VKAPI_CALL barrier(VkCommandBuffer commands, VkPipelineStageFlags before,
                        VkPipelineStageFlags after, VkDependencyFlags flags, uint32_t count,
                        const VkMemoryBarrier *memory, uint32_t bufferCount,
                        const VkBufferMemoryBarrier *buffers, uint32_t imageCount,
                        const VkImageMemoryBarrier *images) {
  pose.lastBarrierStages = after;
  pose.lastBarrier = count != 0 ? *memory : VkMemoryBarrier{};
  real<barrier>(commands, before, after, flags, count, memory, bufferCount, buffers, imageCount,
                images);
}

void VKAPI_CALL fill(VkCommandBuffer commands, VkBuffer buffer, VkDeviceSize offset,
                     VkDeviceSize byteCount, uint32_t word) {
  if (byteCount >= 4096)
    pose.longFillOffsets.push_back(offset);
  real<fill>(commands, buffer, offset, byteCount, word);
}

VkResult VKAPI_CALL submit(VkQueue queue, uint32_t count, const VkSubmitInfo *info, VkFence fence) {
  pose.submissionsWereLocked.push_back(pose.isQueueLocked);
  return real<submit>(queue, count, info, fence);
}

PFN_vkVoidFunction VKAPI_CALL lookUpInDevice(VkDevice device, const char *name);

PFN_vkVoidFunction withHooks(std::string_view name, PFN_vkVoidFunction function) {
#define HOOK(entry, hook)                                                                          \
  if (name == #entry) {                                                                            \
    real<hook> = reinterpret_cast<PFN_##entry>(function);                                          \
    return reinterpret_cast<PFN_vkVoidFunction>(hook);                                             \
  }
  HOOK(vkCmdFillBuffer, fill)
  HOOK(vkCmdPipelineBarrier, barrier)
  HOOK(vkCreateDevice, createDevice)
  HOOK(vkCreateInstance, createInstance)
  HOOK(vkCreatePipelineCache, createCache)
  HOOK(vkEnumerateDeviceExtensionProperties, listExtensions)
  HOOK(vkGetDeviceProcAddr, lookUpInDevice)
  HOOK(vkGetPhysicalDeviceProperties, getProperties)
  HOOK(vkGetPhysicalDeviceProperties2, getProperties2)
  HOOK(vkGetPhysicalDeviceQueueFamilyProperties, getFamilies)
  HOOK(vkGetPipelineCacheData, exportCache)
  HOOK(vkGetQueryPoolResults, getTimestamps)
  HOOK(vkQueueSubmit, submit)
#undef HOOK
  return function;
}

PFN_vkVoidFunction VKAPI_CALL lookUpInDevice(VkDevice device, const char *name) {
  return withHooks(name, real<lookUpInDevice>(device, name));
}

PFN_vkVoidFunction VKAPI_CALL lookUp(VkInstance instance, const char *name) {
  return withHooks(
      name, reinterpret_cast<PFN_vkGetInstanceProcAddr>(Driver::entryPoint())(instance, name));
}

class Hardware : public SessionFixture {
protected:
  Hardware() {
    pose = {};
    deviceInfo.get_instance_proc_addr = reinterpret_cast<PFN_vkVoidFunction>(lookUp);
  }

  void expectRightAnswer() {
    ASSERT_OK(start(TestPack()));
    ASSERT_OK(runWith(0, {3, 7}, ramp(1)));
    EXPECT_EQ(output(0).values, expectedSum(ramp(1)));
  }

  /// Saves a cache, and loads the model with it.
  bool usesSavedCache() {
    modelInfo.cache_bytes = 0;
    expectRightAnswer();
    const void *bytes = nullptr;
    EXPECT_EQ(vkpack_model_get_cache(model, &bytes, &modelInfo.cache_bytes), VKPACK_OK);
    cache.assign(static_cast<const char *>(bytes), modelInfo.cache_bytes);
    modelInfo.cache = cache.data();
    expectRightAnswer();
    return vkpack_model_describe(model)->used_cache != 0;
  }

  std::string cache;
};

TEST_F(Hardware, APortabilitySubsetIsAskedForAndEnabledAndGetsNoEvents) {
  pose.isPortabilitySubset = true;
  expectRightAnswer();
  EXPECT_EQ(pose.instanceFlags, VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR);
  EXPECT_THAT(pose.extensions, Contains(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME));
  EXPECT_THAT(pose.extensions, Contains(kPortabilitySubset));
  EXPECT_EQ(driver.takeCalls()["vkCreateEvent"], 0);
}

TEST_F(Hardware, TimestampsMayWrapAndHaveAnyPeriod) {
  pose.hasShortTimestamps = true;
  sessionInfo.flags = VKPACK_SESSION_PROFILE;
  expectRightAnswer();
  for (const size_t dispatch : {0, 1, 2})
    EXPECT_EQ(profile(dispatch).nanoseconds, 525);
}

TEST_F(Hardware, ACacheThatWasExportedInPartIsNeverGivenBack) {
  EXPECT_TRUE(usesSavedCache());
  pose.exportsPartOfItsCache = true;
  EXPECT_FALSE(usesSavedCache());
}

TEST_F(Hardware, ACacheThatTheDriverRefusesIsDropped) {
  pose.refusesCaches = true;
  EXPECT_FALSE(usesSavedCache());
}

TEST_F(Hardware, ASubgroupSizeOfZeroDoesNoHarm) {
  pose.hasNoSubgroupSize = true;
  expectRightAnswer();
  EXPECT_EQ(device->desc().subgroup_size, 0);
}

TEST_F(Hardware, ARunEndsByShowingItsWritesToTheHost) {
  expectRightAnswer();
  EXPECT_EQ(pose.lastBarrierStages, VK_PIPELINE_STAGE_HOST_BIT);
  EXPECT_EQ(pose.lastBarrier.srcAccessMask,
            VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT);
  EXPECT_EQ(pose.lastBarrier.dstAccessMask, VK_ACCESS_HOST_READ_BIT);
}

TEST_F(Hardware, ALongFillStartsAtAMultipleOf16) {
  ASSERT_OK(start(RecurrentPack()));
  ASSERT_OK(runWith(1, {1025}, ramp(1, 1025)));
  ASSERT_EQ(pose.longFillOffsets.size(), 1);
  EXPECT_EQ(pose.longFillOffsets[0] % 16, 0);
}

TEST_F(Hardware, AnAppsDeviceIsUsedWithItsLockAndOnlyTheFeaturesThatItNames) {
  ASSERT_OK(vkpack_device_create(&deviceInfo, &device));
  const VkDeviceCreateInfo noFeatures{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO};
  vkpack_wrap_info app{.struct_size = sizeof app,
                       .get_instance_proc_addr = lookUp,
                       .instance = pose.instance,
                       .api_version = VK_API_VERSION_1_3,
                       .physical_device = device->physical().handle,
                       .device = device->handle(),
                       .create_info = &noFeatures,
                       .queue_family = device->physical().queueFamily,
                       .lock_queue = [](void *) { pose.isQueueLocked = true; },
                       .unlock_queue = [](void *) { pose.isQueueLocked = false; }};
  device->vk().vkGetDeviceQueue(app.device, app.queue_family, 0, &app.queue);
  const std::string bytes = TestPack().bytes();
  const api1::Model guest(api1::Device(app), api1::Pack(bytes.data(), bytes.size()),
                          {.struct_size = sizeof(vkpack_model_info)});
  EXPECT_STREQ(guest.desc().variant->target, "portable");
  api1::Session running(guest);
  running.setInput(0, {3, 7}, ramp(1));
  running.run();
  EXPECT_THAT(pose.submissionsWereLocked, testing::AllOf(Contains(true), testing::Each(true)));
  EXPECT_FALSE(pose.isQueueLocked);
}

TEST_F(Hardware, OnlyMatricesOfHalvesWithFloatSumsAreTaken) {
  deviceInfo.name = "llvmpipe";
  expectRightAnswer();
  if (!device->physical().features.contains("cooperativeMatrix"))
    GTEST_SKIP() << "this lavapipe has no matrices";
  // It has that one shape for four sets of types.
  EXPECT_EQ(device->physical().matrices.size(), 1);
}

} // namespace
} // namespace vkpack::test
