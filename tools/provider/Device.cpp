#include "tools/provider/Device.h"

#include <algorithm>
#include <bit>

namespace vkmlc::provider {
namespace {

/// No chip's vendor, since ONNX Runtime takes some of those for CUDA's or DirectML's memory.
constexpr uint32_t kMemoryVendor = 0x564B;
constexpr size_t kAlignment = 256;
/// Beyond what any 64-bit system maps for a process.
constexpr uintptr_t kFirstAddress = uintptr_t{1} << 62;

/// Within a quarter of the need, so that sizes that differ a little share buffers.
size_t sizeClassOf(size_t byteCount) {
  const size_t step = std::max(std::bit_floor(byteCount) / 4, kAlignment);
  return std::max((byteCount + step - 1) / step * step, step);
}

struct DataTransfer : OrtDataTransferImpl {
  explicit DataTransfer(Devices all)
      : OrtDataTransferImpl{.ort_version_supported = ORT_API_VERSION}, devices(std::move(all)) {
    Release = [](OrtDataTransferImpl *self) noexcept { delete static_cast<DataTransfer *>(self); };
    CanCopy = [](const OrtDataTransferImpl *self, const OrtMemoryDevice *from,
                 const OrtMemoryDevice *to) noexcept {
      const auto &transfer = *static_cast<const DataTransfer *>(self);
      const bool leaves = transfer.find(from) != nullptr, arrives = transfer.find(to) != nullptr;
      return (leaves || arrives) && (leaves || isHost(from)) && (arrives || isHost(to));
    };
    CopyTensors = [](OrtDataTransferImpl *self, const OrtValue **from, OrtValue **to,
                     OrtSyncStream **, size_t count) noexcept {
      return guard([&] {
        for (size_t i = 0; i < count; ++i)
          static_cast<DataTransfer *>(self)->copy(Ort::ConstValue(from[i]),
                                                  Ort::UnownedValue(to[i]));
      });
    };
  }

  static bool isHost(const OrtMemoryDevice *where) {
    return Ort::GetEpApi().MemoryDevice_GetDeviceType(where) == OrtMemoryInfoDeviceType_CPU;
  }

  [[nodiscard]] Device *find(const OrtMemoryDevice *where) const {
    const auto found =
        std::ranges::find_if(devices, [&](const auto &device) { return device->holds(where); });
    return found == devices.end() ? nullptr : found->get();
  }

  void copy(Ort::ConstValue from, Ort::UnownedValue to) const {
    const size_t byteCount = from.GetTensorSizeInBytes();
    if (byteCount != to.GetTensorSizeInBytes())
      throw std::invalid_argument("a tensor cannot be copied to one of another size");
    if (byteCount == 0)
      return;
    Device *source = find(Ort::GetEpApi().Value_GetMemoryDevice(from)),
           *target = find(Ort::GetEpApi().Value_GetMemoryDevice(to));
    const void *data = from.GetTensorRawData();
    void *place = to.GetTensorMutableRawData();
    if (source == target)
      return vkpack::check(
          vkpack_buffer_copy(source->locate(data), target->locate(place), byteCount));
    if (target == nullptr)
      return vkpack::check(vkpack_buffer_read(source->locate(data), place, byteCount));
    std::vector<std::byte> between(source != nullptr ? byteCount : 0);
    if (source != nullptr)
      vkpack::check(vkpack_buffer_read(source->locate(data), between.data(), byteCount));
    vkpack::check(vkpack_buffer_write(target->locate(place),
                                      source != nullptr ? between.data() : data, byteCount));
  }

  Devices devices;
};

} // namespace

Device::Device(uint32_t index)
    : OrtAllocator{.version = ORT_API_VERSION}, index(index),
      memory("Vulkan", OrtMemoryInfoDeviceType_GPU, kMemoryVendor, index,
             OrtDeviceMemoryType_DEFAULT, kAlignment, OrtDeviceAllocator) {
  Alloc = Reserve = [](OrtAllocator *self, size_t byteCount) noexcept -> void * {
    try {
      return static_cast<Device *>(self)->allocate(byteCount);
    } catch (const std::exception &) {
      return nullptr;
    }
  };
  Free = [](OrtAllocator *self, void *address) noexcept {
    static_cast<Device *>(self)->release(address);
  };
  Info = [](const OrtAllocator *self) noexcept {
    return static_cast<const Device *>(self)->memoryInfo();
  };
}

const vkpack::Device &Device::open() {
  const std::scoped_lock lock(mutex);
  if (!device) {
    auto info = vkpack::blank<vkpack_device_info>();
    info.index = index;
    device.emplace(info);
  }
  return *device;
}

bool Device::holds(const OrtMemoryDevice *where) const {
  const OrtEpApi &api = Ort::GetEpApi();
  return api.MemoryDevice_GetDeviceType(where) == OrtMemoryInfoDeviceType_GPU &&
         api.MemoryDevice_GetVendorId(where) == kMemoryVendor &&
         api.MemoryDevice_GetDeviceId(where) == index;
}

void *Device::allocate(size_t byteCount) {
  const vkpack::Device &opened = open();
  const std::scoped_lock lock(mutex);
  const size_t size = sizeClassOf(byteCount);
  auto kept = spare.extract(size);
  spareBytes -= kept ? size : 0;
  const uintptr_t address =
      used.empty() ? kFirstAddress : used.rbegin()->first + used.rbegin()->second.second;
  used.try_emplace(address, kept ? kept.mapped() : vkpack::Buffer(opened, size), size);
  mostUsedBytes = std::max(mostUsedBytes, usedBytes += size);
  return std::bit_cast<void *>(address);
}

void Device::release(void *address) {
  const std::scoped_lock lock(mutex);
  auto entry = used.extract(std::bit_cast<uintptr_t>(address));
  if (!entry)
    return;
  auto &[buffer, size] = entry.mapped();
  usedBytes -= size;
  spareBytes += size;
  const auto latest = spare.emplace(size, std::move(buffer));
  for (auto old = spare.begin(); old != spare.end() && spareBytes > mostUsedBytes;) {
    spareBytes -= old != latest ? old->first : 0;
    old = old != latest ? spare.erase(old) : std::next(old);
  }
}

vkpack_buffer_range Device::locate(const void *address) {
  const std::scoped_lock lock(mutex);
  const auto wanted = std::bit_cast<uintptr_t>(address);
  const auto after = used.upper_bound(wanted);
  if (after == used.begin())
    throw std::invalid_argument(
        "a tensor is said to be on the Vulkan device, but was not allocated there");
  const auto &[start, allocation] = *std::prev(after);
  return {allocation.first.get(), wanted - start};
}

OrtDataTransferImpl *makeDataTransfer(Devices devices) {
  return new DataTransfer(std::move(devices));
}

} // namespace vkmlc::provider
