// What ONNX Runtime finds in the library: one factory, which offers each Vulkan device.

#include "tools/provider/Provider.h"
#include "tools/provider/Subgraphs.h"

#include <algorithm>
#include <format>

#ifdef _WIN32
#define VKMLC_EXPORT extern "C" __declspec(dllexport)
#else
#define VKMLC_EXPORT extern "C" __attribute__((visibility("default")))
#endif

namespace vkmlc::provider {
namespace {

constexpr const char *kIndexKey = "vulkan_device_index";

class Factory : public OrtEpFactory {
public:
  explicit Factory(const OrtLogger *logger)
      : OrtEpFactory{.ort_version_supported = ORT_API_VERSION} {
    listDevices(logger);
    GetName = [](const OrtEpFactory *) noexcept { return kName; };
    GetVendor = [](const OrtEpFactory *) noexcept { return "vkmlc"; };
    GetVendorId = [](const OrtEpFactory *) noexcept { return uint32_t{0}; };
    GetVersion = [](const OrtEpFactory *) noexcept { return vkpack_version(); };
    IsStreamAware = [](const OrtEpFactory *) noexcept { return false; };
    GetSupportedDevices = [](OrtEpFactory *self, const OrtHardwareDevice *const *, size_t,
                             OrtEpDevice **offered, size_t most, size_t *count) noexcept {
      return guard([&] {
        auto &own = *static_cast<Factory *>(self);
        for (*count = 0; *count < std::min(most, own.devices.size()); ++*count)
          offered[*count] = own.offer(*count);
      });
    };
    CreateEp = [](OrtEpFactory *self, const OrtHardwareDevice *const *,
                  const OrtKeyValuePairs *const *metadata, size_t, const OrtSessionOptions *session,
                  const OrtLogger *logger, OrtEp **provider) noexcept {
      // A model runs on one device, which is the first that the session names.
      return guard([&] {
        const size_t index = std::stoul(Ort::ConstKeyValuePairs(metadata[0]).GetValue(kIndexKey));
        *provider = std::make_unique<Provider>(static_cast<Factory *>(self)->devices.at(index),
                                               *session, logger)
                        .release();
      });
    };
    ReleaseEp = [](OrtEpFactory *, OrtEp *provider) noexcept {
      delete static_cast<Provider *>(provider);
    };
    CreateAllocator = [](OrtEpFactory *self, const OrtMemoryInfo *memory, const OrtKeyValuePairs *,
                         OrtAllocator **allocator) noexcept {
      return guard([&] {
        *allocator = static_cast<Factory *>(self)
                         ->devices.at(Ort::ConstMemoryInfo(memory).GetDeviceId())
                         .get();
      });
    };
    ReleaseAllocator = [](OrtEpFactory *, OrtAllocator *) noexcept {};
    CreateDataTransfer = [](OrtEpFactory *self, OrtDataTransferImpl **transfer) noexcept {
      return guard([&] { *transfer = makeDataTransfer(static_cast<Factory *>(self)->devices); });
    };
  }

private:
  using Hardware = std::unique_ptr<OrtHardwareDevice, void (*)(OrtHardwareDevice *)>;

  /// ONNX Runtime's own list of hardware knows nothing of Vulkan, and lacks its CPU drivers.
  void listDevices(const OrtLogger *logger) {
    vkpack_device_list *found = nullptr;
    if (vkpack_device_list_create(nullptr, &found) != VKPACK_OK)
      return log(logger, ORT_LOGGING_LEVEL_WARNING,
                 std::format("{} offers no device: {}", kName, vkpack_last_error()));
    const std::unique_ptr<vkpack_device_list, decltype(&vkpack_device_list_destroy)> list(
        found, vkpack_device_list_destroy);
    for (uint32_t index = 0; const vkpack_device_desc *desc = vkpack_device_list_get(found, index);
         ++index) {
      Ort::KeyValuePairs &facts = metadata.emplace_back();
      facts.Add(kIndexKey, std::to_string(index).c_str());
      facts.Add("name", desc->name);
      facts.Add("driver", desc->driver);
      facts.Add("Discrete", desc->kind == VKPACK_DEVICE_DISCRETE_GPU ? "1" : "0");
      OrtHardwareDevice *made = nullptr;
      Ort::ThrowOnError(Ort::GetEpApi().CreateHardwareDevice(
          desc->kind == VKPACK_DEVICE_CPU ? OrtHardwareDeviceType_CPU : OrtHardwareDeviceType_GPU,
          desc->vendor_id, desc->device_id, desc->driver, facts, &made));
      hardware.emplace_back(
          made, [](OrtHardwareDevice *device) { Ort::GetEpApi().ReleaseHardwareDevice(device); });
      devices.push_back(std::make_shared<Device>(index));
    }
  }

  OrtEpDevice *offer(size_t index) {
    OrtEpDevice *offered = nullptr;
    Ort::ThrowOnError(Ort::GetEpApi().CreateEpDevice(this, hardware[index].get(), metadata[index],
                                                     nullptr, &offered));
    Ort::ThrowOnError(
        Ort::GetEpApi().EpDevice_AddAllocatorInfo(offered, devices[index]->memoryInfo()));
    return offered;
  }

  Devices devices;
  std::vector<Ort::KeyValuePairs> metadata;
  std::vector<Hardware> hardware;
};

} // namespace
} // namespace vkmlc::provider

// NOLINTBEGIN(readability-identifier-naming): ONNX Runtime looks for these names.
VKMLC_EXPORT OrtStatus *CreateEpFactories(const char *, const OrtApiBase *base,
                                          const OrtLogger *logger, OrtEpFactory **factories, size_t,
                                          size_t *count) {
  const OrtApi *api = base->GetApi(ORT_API_VERSION);
  if (api == nullptr)
    return base->GetApi(1)->CreateStatus(ORT_FAIL,
                                         "vkmlc's provider needs ONNX Runtime 1.24 or later");
  Ort::InitApi(api);
  const std::string_view version = base->GetVersionString();
  vkmlc::provider::hostDropsOuterValues = version >= "1.24" && version < "1.27";
  return vkmlc::provider::guard([&] {
    factories[0] = new vkmlc::provider::Factory(logger);
    *count = 1;
  });
}

VKMLC_EXPORT OrtStatus *ReleaseEpFactory(OrtEpFactory *factory) {
  delete static_cast<vkmlc::provider::Factory *>(factory);
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)
