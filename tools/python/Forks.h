// A forked child has the memory of a Vulkan driver, but none of its threads.
#pragma once

#include <stdexcept>

namespace vkmlc::python {

class ForkError : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

void watchForks();

/// Lives as long as a Vulkan device, and knows the process that made it.
class DeviceOrigin {
public:
  DeviceOrigin();
  DeviceOrigin(const DeviceOrigin &) = delete;
  DeviceOrigin &operator=(const DeviceOrigin &) = delete;
  ~DeviceOrigin();

  [[nodiscard]] bool isInherited() const;

private:
  unsigned forksBefore;
};

/// Lives while the driver may hold its locks. A child that is forked meanwhile would find them held
/// for ever, so there the constructor throws a ForkError.
class DriverUse {
public:
  DriverUse();
  DriverUse(const DriverUse &) = delete;
  DriverUse &operator=(const DriverUse &) = delete;
  ~DriverUse();
};

} // namespace vkmlc::python
