#include "runtime/vulkan/Instance.h"

#include "runtime/support/Error.h"

namespace vkpack {

Instance::Instance(PFN_vkGetInstanceProcAddr lookUp) : Instance() {
  if (lookUp == nullptr)
    lookUp = loader.emplace().entryPoint();
  const auto create = reinterpret_cast<PFN_vkCreateInstance>(lookUp(nullptr, "vkCreateInstance"));
  const auto listExtensions = reinterpret_cast<PFN_vkEnumerateInstanceExtensionProperties>(
      lookUp(nullptr, "vkEnumerateInstanceExtensionProperties"));
  if (create == nullptr || listExtensions == nullptr ||
      lookUp(nullptr, "vkEnumerateInstanceVersion") == nullptr)
    fail(VKPACK_NO_DEVICE, "the Vulkan loader is older than version 1.1");

  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "vkpack",
                                      .apiVersion = kApiVersion};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                            .pApplicationInfo = &application};

  const auto offered = enumerate<VkExtensionProperties>([&](auto *count, auto items) {
    check(listExtensions(nullptr, count, items), "list Vulkan's extensions");
  });
  std::vector<const char *> extensions;
  // The loader hides MoltenVK from those who do not ask for portability drivers.
  if (hasExtension(offered, VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME)) {
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
  }
  const bool hasLabels = hasExtension(offered, VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
  if (hasLabels)
    extensions.push_back(VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
  info.enabledExtensionCount = static_cast<uint32_t>(extensions.size());
  info.ppEnabledExtensionNames = extensions.data();

  VkInstance created = VK_NULL_HANDLE;
  check(create(&info, nullptr, &created), "start Vulkan");
  handle = created;
  functions.load(lookUp, handle, hasLabels);
}

Instance::Instance(PFN_vkGetInstanceProcAddr lookUp, VkInstance borrowed, bool hasLabels)
    : handle(borrowed), isOwned(false) {
  functions.load(lookUp, handle, hasLabels);
}

Instance::~Instance() {
  if (isOwned && functions.vkDestroyInstance != nullptr)
    functions.vkDestroyInstance(handle, nullptr);
}

std::vector<VkPhysicalDevice> Instance::physicalDevices() const {
  return enumerate<VkPhysicalDevice>([&](auto *count, auto items) {
    const VkResult result = functions.vkEnumeratePhysicalDevices(handle, count, items);
    // That is how the loader says that drivers are installed but none has hardware.
    if (result == VK_ERROR_INITIALIZATION_FAILED)
      *count = 0;
    else
      check(result, "list Vulkan's devices");
  });
}

} // namespace vkpack
