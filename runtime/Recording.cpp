#include "runtime/Recording.h"

#include "runtime/Tensor.h"

#include <algorithm>

namespace vkpack {
namespace {

/// Has room for a set for each piece.
Owned<VkDescriptorPool> createDescriptorPool(const Model &model, const Plan &plan) {
  VkDescriptorPoolSize size{.type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER};
  uint32_t setCount = 0;
  for (const auto &item : plan.work)
    if (const auto *dispatch = std::get_if<Plan::Dispatch>(&item))
      for (const Piece &piece : dispatch->pieces) {
        size.descriptorCount += countParameters(*model.variant().kernels()->Get(piece.kernel),
                                                format::Reach::Descriptor);
        ++setCount;
      }
  if (size.descriptorCount == 0)
    return {};
  const Device &device = model.device();
  return device.create(device.vk().vkCreateDescriptorPool, device.vk().vkDestroyDescriptorPool,
                       {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                        .maxSets = setCount,
                        .poolSizeCount = 1,
                        .pPoolSizes = &size},
                       "create a descriptor pool");
}

} // namespace

Recording::Recording(const Model &model, const SessionMemory &memory, const Sizes &sizes,
                     const Plan &plan, RecordingKey key, bool profiles)
    : model(model), memory(memory), recordedFor(std::move(key)),
      symbolsAfter(sizes.symbols().begin(), sizes.symbols().end()), measureAfter(plan.measure),
      stepAfter(plan.nextStep), descriptorPool(createDescriptorPool(model, plan)),
      commands(model.device()) {
  if (profiles)
    profiler.emplace(model.device(), model.variant(), plan);
  // The previous submission used the same memory, and its fence made its writes visible to nobody.
  commands.barrier(kKernels | kCopies, kKernels | kCopies);
  if (!recordedFor.resumesAt)
    recordInputs(sizes);
  commands.barrier(kCopies, kKernels);
  recordWork(plan);
  commands.barrier(kKernels | kCopies, kCopies);
  if (measureAfter != nullptr) {
    if (const TensorBuffer &buffer = memory.carried(measureAfter->buffer()); buffer.staging())
      recordCopy(buffer.onDevice(), buffer.staging(),
                 measureAfter->symbols()->size() * sizeof(int32_t));
  }
  if (!stepAfter)
    recordOutputs(sizes);
  commands.barrier(kKernels | kCopies, kHostReads);
  commands.finishRecording();
}

void Recording::runAndWait(std::span<vkpack_profile_desc> totals) {
  commands.runAndWait();
  if (profiler)
    profiler->addTo(totals);
}

void Recording::recordCopy(const Buffer &from, const Buffer &to, uint64_t byteCount) {
  commands.copy(from, to, {.size = storedBytes(byteCount)});
  copied += storedBytes(byteCount);
}

void Recording::recordInputs(const Sizes &sizes) {
  for (size_t i = 0; i < model.metadata().inputs().size(); ++i) {
    const vkpack_tensor_desc &input = sizes.input(i);
    const TensorBuffer &buffer = memory.input(i);
    if (buffer.staging())
      recordCopy(buffer.staging(), buffer.onDevice(), input.byte_count);
    if (input.state != VKPACK_NONE && recordedFor.stateIsZeroed[input.state])
      commands.zero(buffer.onDevice(), storedBytes(input.byte_count));
  }
  if (const TensorBuffer *seed = memory.seed(); seed != nullptr && seed->staging())
    recordCopy(seed->staging(), seed->onDevice(), seed->staging().size());
}

void Recording::recordOutputs(const Sizes &sizes) {
  for (size_t i = 0; i < recordedFor.outputIsStaged.size(); ++i)
    if (recordedFor.outputIsStaged[i])
      recordCopy(memory.output(i).onDevice(), memory.output(i).staging(),
                 sizes.output(i).byte_count);
  for (const vkpack_state_desc *state : model.metadata().states())
    if (state->growth_axis == VKPACK_NONE)
      recordCopy(memory.output(state->output).onDevice(), memory.input(state->input).onDevice(),
                 sizes.output(state->output).byte_count);
}

void Recording::recordWork(const Plan &plan) {
  if (profiler)
    profiler->recordStart(commands);
  bool barrierIsDue = false;
  for (uint32_t i = 0; i < plan.work.size(); ++i) {
    if (std::holds_alternative<Plan::Barrier>(plan.work[i])) {
      commands.barrier(kKernels | kCopies, kKernels | kCopies);
      barrierIsDue = false;
    } else if (const auto *copy = std::get_if<Plan::Copy>(&plan.work[i])) {
      commands.copy(memory.carried(copy->source).onDevice(),
                    memory.carried(copy->target).onDevice(),
                    {.dstOffset = copy->byteOffset, .size = copy->byteCount});
      copied += copy->byteCount;
    } else {
      const auto &dispatch = std::get<Plan::Dispatch>(plan.work[i]);
      if (model.variant().dispatches()->Get(dispatch.number)->barrier_before() || profiler)
        barrierIsDue = true;
      for (const Piece &piece : dispatch.pieces) {
        if (std::exchange(barrierIsDue, false) || &piece != dispatch.pieces.data())
          commands.barrier(kKernels, kKernels);
        recordPiece(piece);
      }
    }
    if (profiler)
      profiler->recordEndOf(commands, i);
  }
}

void Recording::recordPiece(const Piece &piece) const {
  const auto &parameters = *model.variant().kernels()->Get(piece.kernel)->parameters();
  std::vector<VkDescriptorBufferInfo> buffers;
  std::vector<uint32_t> pushed;
  for (uint32_t i = 0; i < parameters.size(); ++i) {
    const Window window = memory.window(piece.places[i], parameters[i]->access());
    if (parameters[i]->reach() == format::Reach::Descriptor)
      buffers.push_back(window.descriptor);
    else
      pushed.insert(pushed.end(), {static_cast<uint32_t>(window.address),
                                   static_cast<uint32_t>(window.address >> 32)});
  }
  pushed.insert(pushed.end(), piece.constants.begin(), piece.constants.end());

  const DeviceFunctions &vk = model.device().vk();
  const Pipeline &pipeline = model.pipeline(piece.kernel);
  vk.vkCmdBindPipeline(commands.handle(), VK_PIPELINE_BIND_POINT_COMPUTE, *pipeline.handle);
  if (!buffers.empty()) {
    VkDescriptorSet set = createSet(pipeline, buffers);
    vk.vkCmdBindDescriptorSets(commands.handle(), VK_PIPELINE_BIND_POINT_COMPUTE, *pipeline.layout,
                               0, 1, &set, 0, nullptr);
  }
  if (!pushed.empty())
    vk.vkCmdPushConstants(commands.handle(), *pipeline.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                          static_cast<uint32_t>(std::span(pushed).size_bytes()), pushed.data());
  vk.vkCmdDispatch(commands.handle(), piece.grid[0], piece.grid[1], piece.grid[2]);
}

VkDescriptorSet Recording::createSet(const Pipeline &pipeline,
                                     std::span<const VkDescriptorBufferInfo> buffers) const {
  const Device &device = model.device();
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

} // namespace vkpack
