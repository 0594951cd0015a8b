#pragma once

#include "runtime/Commands.h"
#include "runtime/Model.h"
#include "runtime/Profiler.h"
#include "runtime/TensorBank.h"

#include <optional>
#include <span>
#include <vector>

namespace vkpack {

/// The memory for one run of a model at a time, and the commands that each run replays.
class Session {
public:
  struct Output {
    const vkpack_tensor_desc *desc;
    const void *data;
  };

  Session(const Model &model, bool profile);

  void setInput(const vkpack_input_info &input);
  void run();
  [[nodiscard]] Output output(size_t index) const;
  void readProfile(std::span<double> nanoseconds);

private:
  void record() const;
  void recordDispatch(const format::Dispatch &dispatch) const;
  [[nodiscard]] Window windowOf(const format::Binding &binding) const;
  [[nodiscard]] VkDescriptorSet createSet(const Pipeline &pipeline,
                                          std::span<const VkDescriptorBufferInfo> buffers) const;
  void checkHasRun() const;

  const Model &model;
  const Device &device;
  Buffer arena;
  TensorBank inputs;
  TensorBank outputs;
  Owned<VkDescriptorPool> descriptorPool;
  std::optional<Profiler> profiler;
  Commands commands;
  std::vector<bool> inputIsSet;
  bool hasRun = false;
};

} // namespace vkpack
