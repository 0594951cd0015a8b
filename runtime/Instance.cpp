#include "runtime/Instance.h"

#include "runtime/Error.h"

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

  // The loader hides MoltenVK from those who do not ask for portability drivers.
  const char *portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
  const auto extensions = enumerate<VkExtensionProperties>([&](auto *count, auto items) {
    check(listExtensions(nullptr, count, items), "list Vulkan's extensions");
  });
  if (hasExtension(extensions, portability)) {
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    info.enabledExtensionCount = 1;
    info.ppEnabledExtensionNames = &portability;
  }

  VkInstance created = VK_NULL_HANDLE;
  check(create(&info, nullptr, &created), "start Vulkan");
  handle = created;
  functions.load(lookUp, handle);
}

Instance::~Instance() {
  if (functions.vkDestroyInstance != nullptr)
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
