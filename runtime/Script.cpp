#include "runtime/Script.h"

#include <algorithm>
#include <map>

namespace vkpack {
namespace {

/// What even a small dispatch takes, in the time of so many operations.
constexpr double kLaunchFlops = 1e7;

/// Has room for a set for each piece.
Owned<VkDescriptorPool> createDescriptorPool(const Model &model, const Plan &plan) {
  std::map<VkDescriptorType, uint32_t> counts;
  uint32_t setCount = 0;
  for (const auto &item : plan.work)
    if (const auto *dispatch = std::get_if<Plan::Dispatch>(&item))
      for (const Piece &piece : dispatch->pieces) {
        for (const VkDescriptorType type : model.pipeline(piece.kernel).descriptorTypes)
          ++counts[type];
        ++setCount;
      }
  if (counts.empty())
    return {};
  std::vector<VkDescriptorPoolSize> sizes;
  sizes.reserve(counts.size());
  for (const auto [type, count] : counts)
    sizes.push_back({type, count});
  const Device &device = model.device();
  return device.create(device.vk().vkCreateDescriptorPool, device.vk().vkDestroyDescriptorPool,
                       {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                        .maxSets = setCount,
                        .poolSizeCount = static_cast<uint32_t>(sizes.size()),
                        .pPoolSizes = sizes.data()},
                       "create a descriptor pool");
}

} // namespace

Script::Script(const Model &model, const Plan &plan, const Regions &regions, bool isSerial)
    : model(model), descriptorPool(createDescriptorPool(model, plan)),
      itemCount(static_cast<uint32_t>(plan.work.size())) {
  bool barrierIsDue = false;
  for (uint32_t item = 0; item < itemCount; ++item) {
    const auto add = [&](auto command) { lines.push_back({std::move(command), item, cost}); };
    if (std::holds_alternative<Plan::Barrier>(plan.work[item])) {
      add(kKernels | kCopies);
      barrierIsDue = false;
    } else if (const auto *copy = std::get_if<Plan::Copy>(&plan.work[item])) {
      add(Copy{regions.carried[copy->source],
               regions.carried[copy->target].part(copy->byteOffset, copy->byteCount),
               copy->byteCount});
      copied += copy->byteCount;
    } else {
      const auto &dispatch = std::get<Plan::Dispatch>(plan.work[item]);
      if (model.variant().dispatches()->Get(dispatch.number)->barrier_before() || isSerial)
        barrierIsDue = true;
      for (const Piece &piece : dispatch.pieces) {
        if (std::exchange(barrierIsDue, false) || &piece != dispatch.pieces.data())
          add(kKernels);
        add(bind(piece, dispatch.number, regions));
        cost += kLaunchFlops +
                (static_cast<double>(dispatch.flops) / static_cast<double>(dispatch.pieces.size()));
      }
    }
  }
}

Region Script::locate(const Place &place, const format::Parameter &parameter,
                      const Regions &regions) const {
  const auto whole = [&] {
    switch (place.space) {
    case format::Space::Weights:
      return model.weights(place.index).region();
    case format::Space::Input:
      return regions.inputs[place.index];
    case format::Space::Output:
      return regions.outputs[place.index];
    case format::Space::Carried:
      return regions.carried[place.index];
    case format::Space::Arena:
      break;
    }
    return regions.arena[place.index];
  }();
  if (parameter.reach() == format::Reach::Image)
    return whole;
  if (const Region part = whole.part(place.byteOffset, place.byteCount); part.byteCount != 0)
    return part;
  return regions.placeholder.part(
      parameter.access() == format::Access::Read ? 0 : Regions::kEmptyBytes, Regions::kEmptyBytes);
}

Script::Launch Script::bind(const Piece &piece, uint32_t dispatch, const Regions &regions) const {
  const Device &device = model.device();
  const Pipeline &pipeline = model.pipeline(piece.kernel);
  Launch launch{.pipeline = &pipeline, .label = model.label(dispatch), .grid = piece.grid};
  if (!pipeline.descriptorTypes.empty()) {
    const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                           .descriptorPool = *descriptorPool,
                                           .descriptorSetCount = 1,
                                           .pSetLayouts = &*pipeline.setLayout};
    check(device.vk().vkAllocateDescriptorSets(device.handle(), &info, &launch.set),
          "allocate a descriptor set");
  }
  uint32_t binding = 0;
  const auto describeNext = [&](const Region &region) {
    const VkDescriptorImageInfo image{.imageView = region.view, .imageLayout = region.layout};
    const VkDescriptorBufferInfo buffer{region.buffer, region.byteOffset, region.byteCount};
    const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                     .dstSet = launch.set,
                                     .dstBinding = binding,
                                     .descriptorCount = 1,
                                     .descriptorType = pipeline.descriptorTypes[binding],
                                     .pImageInfo = &image,
                                     .pBufferInfo = &buffer,
                                     .pTexelBufferView = &regions.status};
    device.vk().vkUpdateDescriptorSets(device.handle(), 1, &write, 0, nullptr);
    ++binding;
  };
  const format::Kernel &kernel = *model.variant().kernels()->Get(piece.kernel);
  const auto &parameters = *kernel.parameters();
  for (uint32_t i = 0; i < parameters.size(); ++i) {
    const Region region = locate(piece.places[i], *parameters[i], regions);
    if (parameters[i]->reach() == format::Reach::Address) {
      launch.pushed.push_back(static_cast<uint32_t>(region.address));
      launch.pushed.push_back(static_cast<uint32_t>(region.address >> 32));
    } else {
      describeNext(region);
    }
  }
  if (kernel.may_fail())
    describeNext({});
  launch.pushed.insert(launch.pushed.end(), piece.constants.begin(), piece.constants.end());
  return launch;
}

void Script::recordLaunch(const Recorder &commands, const Launch &launch) const {
  const DeviceFunctions &vk = commands.vk();
  const InstanceFunctions &debug = model.device().instanceVk();
  const VkDebugUtilsLabelEXT label{.sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT,
                                   .pLabelName = launch.label};
  if (debug.vkCmdBeginDebugUtilsLabelEXT != nullptr)
    debug.vkCmdBeginDebugUtilsLabelEXT(commands.handle(), &label);
  const Pipeline &pipeline = *launch.pipeline;
  vk.vkCmdBindPipeline(commands.handle(), VK_PIPELINE_BIND_POINT_COMPUTE, *pipeline.handle);
  if (launch.set != VK_NULL_HANDLE)
    vk.vkCmdBindDescriptorSets(commands.handle(), VK_PIPELINE_BIND_POINT_COMPUTE, *pipeline.layout,
                               0, 1, &launch.set, 0, nullptr);
  if (!launch.pushed.empty())
    vk.vkCmdPushConstants(commands.handle(), *pipeline.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                          static_cast<uint32_t>(std::span(launch.pushed).size_bytes()),
                          launch.pushed.data());
  vk.vkCmdDispatch(commands.handle(), launch.grid[0], launch.grid[1], launch.grid[2]);
  if (debug.vkCmdEndDebugUtilsLabelEXT != nullptr)
    debug.vkCmdEndDebugUtilsLabelEXT(commands.handle());
}

void Script::record(const Recorder &commands, uint32_t chunk, uint32_t chunkCount,
                    const Profiler *profiler) const {
  const auto startOf = [&](uint32_t number) {
    if (number == chunkCount)
      return lines.end();
    return std::ranges::lower_bound(lines, cost * number / chunkCount, {}, &Line::costBefore);
  };
  uint32_t timedCount = 0;
  const auto timeUpTo = [&](uint32_t item) {
    for (; profiler != nullptr && timedCount < item; ++timedCount)
      profiler->recordEndOf(commands, timedCount);
  };
  if (profiler != nullptr)
    profiler->recordStart(commands);
  for (const Line &line : std::span(startOf(chunk), startOf(chunk + 1))) {
    timeUpTo(line.item);
    if (const auto *launch = std::get_if<Launch>(&line.command))
      recordLaunch(commands, *launch);
    else if (const auto *copy = std::get_if<Copy>(&line.command))
      commands.copy(copy->from, copy->to, copy->byteCount);
    else
      commands.barrier(std::get<Stage>(line.command), std::get<Stage>(line.command));
  }
  timeUpTo(itemCount);
}

} // namespace vkpack
