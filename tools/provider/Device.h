#pragma once

#include "tools/provider/Ort.h"

#include <vkpack.hpp>

#include <map>
#include <memory>
#include <mutex>
#include <optional>

namespace vkmlc::provider {

/// One Vulkan device, which is opened when it is first used, and the tensors that lie on it.
class Device : public OrtAllocator {
public:
  /// `index` is its place in libvkpack's list.
  explicit Device(uint32_t index);

  [[nodiscard]] const vkpack::Device &open();
  [[nodiscard]] const OrtMemoryInfo *memoryInfo() const { return memory; }
  [[nodiscard]] bool holds(const OrtMemoryDevice *where) const;

  /// ONNX Runtime may put several tensors in one allocation.
  [[nodiscard]] vkpack_buffer_range locate(const void *address);

private:
  void *allocate(size_t byteCount);
  void release(void *address);

  uint32_t index;
  Ort::MemoryInfo memory;
  std::mutex mutex;
  std::optional<vkpack::Device> device;
  /// By addresses that no memory has, so that the host cannot read a tensor by mistake.
  std::map<uintptr_t, std::pair<vkpack::Buffer, size_t>> used;
  /// By size. A run's tensors find those of the run before.
  std::multimap<size_t, vkpack::Buffer> spare;
  size_t usedBytes = 0, spareBytes = 0, mostUsedBytes = 0;
};

using Devices = std::vector<std::shared_ptr<Device>>;

/// Copies tensors to, from and on the devices. ONNX Runtime releases it.
OrtDataTransferImpl *makeDataTransfer(Devices devices);

} // namespace vkmlc::provider
