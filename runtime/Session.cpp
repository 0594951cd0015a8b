#include "runtime/Session.h"

#include "runtime/Error.h"
#include "runtime/Tensor.h"

#include <algorithm>
#include <cstring>

namespace vkpack {
namespace {

/// Has room for a set for each dispatch.
Owned<VkDescriptorPool> createDescriptorPool(const Device &device, const format::Variant &variant) {
  VkDescriptorPoolSize size{.type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER};
  for (const format::Dispatch *dispatch : *variant.dispatches())
    size.descriptorCount +=
        countParameters(*variant.kernels()->Get(dispatch->kernel()), format::Reach::Descriptor);
  if (size.descriptorCount == 0)
    return {};
  return device.create(device.vk().vkCreateDescriptorPool, device.vk().vkDestroyDescriptorPool,
                       {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                        .maxSets = variant.dispatches()->size(),
                        .poolSizeCount = 1,
                        .pPoolSizes = &size},
                       "create a descriptor pool");
}

void checkInput(const vkpack_input_info &given, const vkpack_tensor_desc &wanted) {
  if ((given.shape == nullptr && given.rank != 0) ||
      (given.data == nullptr && given.byte_count != 0))
    fail(VKPACK_INVALID_ARGUMENT, "input \"{}\" was given no shape or no data", wanted.name);
  const std::span givenShape(given.shape, given.rank);
  const std::span wantedShape(wanted.shape, wanted.rank);
  if (given.type != wanted.type || !std::ranges::equal(givenShape, wantedShape))
    fail(VKPACK_INVALID_ARGUMENT, "input \"{}\" has the wrong {}: it is {}, but {} is expected",
         wanted.name, given.type != wanted.type ? "type" : "shape",
         tensorTypeText(given.type, givenShape), tensorTypeText(wanted.type, wantedShape));
  if (given.byte_count != wanted.byte_count)
    fail(VKPACK_INVALID_ARGUMENT, "input \"{}\" has {} bytes, but {} takes {}", wanted.name,
         given.byte_count, tensorTypeText(wanted.type, wantedShape), wanted.byte_count);
}

} // namespace

Session::Session(const Model &model, bool profile)
    : model(model), device(model.device()),
      arena(device, model.variant().arena_bytes(), MemoryUse::Device, "the arena"),
      inputs(device, model.metadata().inputs(), TensorBank::Role::Inputs),
      outputs(device, model.metadata().outputs(), TensorBank::Role::Outputs),
      descriptorPool(createDescriptorPool(device, model.variant())), commands(device),
      inputIsSet(model.metadata().inputs().size()) {
  if (profile)
    profiler.emplace(device, model.variant().dispatches()->size());
  record();
}

void Session::record() const {
  // The previous run used the same memory, and its fence made its writes visible to nobody.
  commands.barrier(kKernels | kCopies, kKernels | kCopies);
  inputs.recordTransfer(commands);
  if (profiler)
    profiler->recordStart(commands);

  const auto &dispatches = *model.variant().dispatches();
  for (uint32_t i = 0; i < dispatches.size(); ++i) {
    if (dispatches[i]->barrier_before() || profiler)
      commands.barrier(kKernels, kKernels);
    recordDispatch(*dispatches[i]);
    if (profiler)
      profiler->recordEndOf(commands, i);
  }

  outputs.recordTransfer(commands);
  commands.barrier(kKernels | kCopies, kHostReads);
  commands.finishRecording();
}

void Session::recordDispatch(const format::Dispatch &dispatch) const {
  const auto &parameters = *model.variant().kernels()->Get(dispatch.kernel())->parameters();
  std::vector<VkDescriptorBufferInfo> buffers;
  std::vector<VkDeviceAddress> addresses;
  for (uint32_t i = 0; i < parameters.size(); ++i) {
    const Window window = windowOf(*dispatch.bindings()->Get(i));
    if (parameters[i]->reach() == format::Reach::Descriptor)
      buffers.push_back(window.descriptor);
    else
      addresses.push_back(window.address);
  }

  const DeviceFunctions &vk = device.vk();
  const Pipeline &pipeline = model.pipeline(dispatch.kernel());
  vk.vkCmdBindPipeline(commands.handle(), VK_PIPELINE_BIND_POINT_COMPUTE, *pipeline.handle);
  if (!buffers.empty()) {
    VkDescriptorSet set = createSet(pipeline, buffers);
    vk.vkCmdBindDescriptorSets(commands.handle(), VK_PIPELINE_BIND_POINT_COMPUTE, *pipeline.layout,
                               0, 1, &set, 0, nullptr);
  }
  if (!addresses.empty())
    vk.vkCmdPushConstants(commands.handle(), *pipeline.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                          static_cast<uint32_t>(std::span(addresses).size_bytes()),
                          addresses.data());
  const format::Grid &grid = *dispatch.grid();
  vk.vkCmdDispatch(commands.handle(), grid.x(), grid.y(), grid.z());
}

Window Session::windowOf(const format::Binding &binding) const {
  const uint64_t offset = binding.byte_offset();
  const uint64_t count = binding.byte_count();
  switch (binding.space()) {
  case format::Space::Weights:
    return model.weights().window(offset, count);
  case format::Space::Input:
    return inputs.window(binding.index(), offset, count);
  case format::Space::Output:
    return outputs.window(binding.index(), offset, count);
  case format::Space::Arena:
    break;
  }
  return arena.window(offset, count);
}

VkDescriptorSet Session::createSet(const Pipeline &pipeline,
                                   std::span<const VkDescriptorBufferInfo> buffers) const {
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = *descriptorPool,
                                         .descriptorSetCount = 1,
                                         .pSetLayouts = &*pipeline.setLayout};
  VkDescriptorSet set = VK_NULL_HANDLE;
  check(device.vk().vkAllocateDescriptorSets(device.handle(), &info, &set),
        "allocate a descriptor set");
  for (uint32_t i = 0; i < buffers.size(); ++i) {
    const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                     .dstSet = set,
                                     .dstBinding = i,
                                     .descriptorCount = 1,
                                     .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                     .pBufferInfo = &buffers[i]};
    device.vk().vkUpdateDescriptorSets(device.handle(), 1, &write, 0, nullptr);
  }
  return set;
}

void Session::setInput(const vkpack_input_info &input) {
  const auto wanted = model.metadata().inputs();
  if (input.index >= wanted.size())
    fail(VKPACK_INVALID_ARGUMENT, "there is no input {}: the model has {}", input.index,
         wanted.size());
  checkInput(input, *wanted[input.index]);
  if (input.byte_count != 0)
    std::memcpy(inputs.hostData(input.index), input.data, input.byte_count);
  inputIsSet[input.index] = true;
}

void Session::run() {
  hasRun = false;
  for (size_t i = 0; i < inputIsSet.size(); ++i)
    if (!inputIsSet[i])
      fail(VKPACK_INVALID_ARGUMENT, "input \"{}\" has not been set",
           model.metadata().inputs()[i]->name);
  inputs.hostSide().flush();
  commands.runAndWait();
  outputs.hostSide().invalidate();
  hasRun = true;
}

void Session::checkHasRun() const {
  if (!hasRun)
    fail(VKPACK_INVALID_ARGUMENT, "the session has not run, or its latest run failed");
}

Session::Output Session::output(size_t index) const {
  const auto all = model.metadata().outputs();
  if (index >= all.size())
    fail(VKPACK_INVALID_ARGUMENT, "there is no output {}: the model has {}", index, all.size());
  checkHasRun();
  return {.desc = all[index], .data = outputs.hostData(index)};
}

void Session::readProfile(std::span<double> nanoseconds) {
  if (!profiler)
    fail(VKPACK_INVALID_ARGUMENT, "the session was created without VKPACK_SESSION_PROFILE");
  checkHasRun();
  profiler->read(nanoseconds);
}

} // namespace vkpack
