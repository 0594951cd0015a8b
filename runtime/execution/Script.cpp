#include "runtime/execution/Script.h"

#include "runtime/format/FileHeader.h"
#include "runtime/vulkan/Work.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace vkpack {
namespace {

/// Hours of work, so that a bad pack cannot have the host make command buffers for ever.
constexpr double kMaxChunks = 1 << 16;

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

void forEachBuffered(const Model &model, const Plan &plan, const auto &visit) {
  for (const auto &item : plan.work)
    if (const auto *dispatch = std::get_if<Plan::Dispatch>(&item))
      for (const Piece &piece : dispatch->pieces)
        if (model.variant().kernels()->Get(piece.kernel)->buffers_constants())
          visit(piece);
}

} // namespace

void Script::setConstants(const Plan &plan) const {
  if (!constants.onDevice())
    return;
  std::byte *next = constants.hostSide().data();
  forEachBuffered(model, plan, [&](const Piece &piece) {
    std::ranges::copy(std::as_bytes(std::span(piece.constants)), next);
    next += format::kConstantsBytes;
  });
  constants.hostSide().flush();
}

Script::Script(const Model &model, const Plan &plan, const Regions &regions, bool isSerial)
    : model(model), descriptorPool(createDescriptorPool(model, plan)),
      constants(model.device(), TensorBuffer::Role::Input, "sizes", VKPACK_UNBOUNDED) {
  uint64_t constantsBytes = 0;
  forEachBuffered(model, plan, [&](const Piece &) { constantsBytes += format::kConstantsBytes; });
  if (constantsBytes != 0)
    constants.grow(constantsBytes, 0, 0);
  setConstants(plan);
  if (constants.staging()) {
    lines.push_back(
        {Copy{constants.staging().region(), constants.onDevice().region(), constantsBytes}, 0, 0, 0,
         1});
    lines.push_back({kKernels | kCopies, 0, 0, 0, 1});
  }

  bool barrierIsDue = false;
  for (uint32_t item = 0; item < plan.work.size(); ++item) {
    const auto add = [&](auto command, double work = 0, uint64_t grainCount = 1) {
      lines.push_back({std::move(command), item, totalWork, work, grainCount});
      totalWork += work;
    };
    if (std::holds_alternative<Plan::Barrier>(plan.work[item])) {
      add(kKernels | kCopies);
      barrierIsDue = false;
    } else if (const auto *copy = std::get_if<Plan::Copy>(&plan.work[item])) {
      add(Copy{regions.carried[copy->source],
               regions.carried[copy->target].part(copy->byteOffset, copy->byteCount),
               copy->byteCount},
          workOfCopy(copy->byteCount), std::max<uint64_t>(copy->byteCount / kCopyBlockBytes, 1));
      copied += copy->byteCount;
    } else {
      const auto &dispatch = std::get<Plan::Dispatch>(plan.work[item]);
      if (dispatchAt(model.variant(), dispatch.number).barrier_before() || isSerial)
        barrierIsDue = true;
      for (const Piece &piece : dispatch.pieces) {
        if (std::exchange(barrierIsDue, false) || &piece != dispatch.pieces.data())
          add(kKernels);
        add(bind(piece, dispatch.number, regions), kLaunchWork + piece.work, piece.grainCount());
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

Script::Launch Script::bind(const Piece &piece, uint32_t dispatch, const Regions &regions) {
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
  if (kernel.buffers_constants()) {
    describeNext(constants.onDevice().region().part(boundConstantsBytes, format::kConstantsBytes));
    boundConstantsBytes += format::kConstantsBytes;
  }
  if (kernel.may_fail())
    describeNext({});
  if (piece.firstGroupConstant >= 0)
    launch.firstGroupWord = static_cast<uint32_t>(launch.pushed.size() + piece.firstGroupConstant);
  launch.pushed.insert(launch.pushed.end(), piece.constants.begin(), piece.constants.end());
  return launch;
}

void Script::recordLaunch(const Recorder &commands, const Launch &launch,
                          const std::array<uint32_t, 3> &grid, uint32_t firstGroup) const {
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
  if (firstGroup != 0)
    vk.vkCmdPushConstants(commands.handle(), *pipeline.layout, VK_SHADER_STAGE_COMPUTE_BIT,
                          launch.firstGroupWord * sizeof firstGroup, sizeof firstGroup,
                          &firstGroup);
  vk.vkCmdDispatch(commands.handle(), grid[0], grid[1], grid[2]);
  if (debug.vkCmdEndDebugUtilsLabelEXT != nullptr)
    debug.vkCmdEndDebugUtilsLabelEXT(commands.handle());
}

void Script::recordLine(const Recorder &commands, const Line &line, uint64_t first, uint64_t end,
                        Profiler *profiler) const {
  if (const auto *stage = std::get_if<Stage>(&line.command))
    return commands.barrier(*stage, *stage);
  if (const auto *copy = std::get_if<Copy>(&line.command)) {
    const uint64_t offset = first * kCopyBlockBytes;
    const uint64_t byteCount =
        (end == line.grainCount ? copy->byteCount : end * kCopyBlockBytes) - offset;
    return commands.copy(copy->from.part(offset, byteCount), copy->to.part(offset, byteCount),
                         byteCount);
  }
  const auto &launch = std::get<Launch>(line.command);
  const auto launchFrom = [&](uint64_t group, const std::array<uint32_t, 3> &grid) {
    // Slices write different elements, but the validation layer sees only that they share a
    // binding.
    if (group != 0)
      commands.barrier(kKernels, kKernels);
    recordLaunch(commands, launch, grid, static_cast<uint32_t>(group));
    if (profiler != nullptr)
      profiler->countLaunch(line.item, launch.grid);
  };
  if (end - first == line.grainCount)
    return launchFrom(0, launch.grid);
  const uint64_t most = model.device().physical().limits.maxComputeWorkGroupCount[0];
  for (uint64_t group = first; group < end; group += most)
    launchFrom(group, {static_cast<uint32_t>(std::min(end - group, most)), 1, 1});
}

uint32_t Script::leastChunkCount() const {
  const auto bound = static_cast<double>(model.device().physical().maxSubmissionWork);
  if (totalWork <= bound)
    return 1;
  // A chunk can exceed its share by its last grain.
  const double slack = std::ranges::max_element(lines, {}, &Line::grainWork)->grainWork();
  return static_cast<uint32_t>(
      std::min(std::ceil(totalWork / (bound - std::min(slack, bound / 2))), kMaxChunks));
}

/// The first grain that starts at or after the chunk's share of the work does.
Script::Position Script::startOf(uint32_t chunk, uint32_t chunkCount) const {
  if (chunk == chunkCount)
    return {lines.size(), 0};
  const double work = totalWork * chunk / chunkCount;
  const size_t next = std::ranges::lower_bound(lines, work, {}, &Line::workBefore) - lines.begin();
  if (next != 0) {
    const Line &line = lines[next - 1];
    if (const double grain = std::ceil((work - line.workBefore) / line.grainWork());
        grain < static_cast<double>(line.grainCount))
      return {next - 1, static_cast<uint64_t>(grain)};
  }
  return {next, 0};
}

double Script::workOf(uint32_t chunk, uint32_t chunkCount) const {
  const auto workBefore = [&](uint32_t number) {
    const auto [line, grain] = startOf(number, chunkCount);
    if (line == lines.size())
      return totalWork;
    return lines[line].workBefore + (lines[line].grainWork() * static_cast<double>(grain));
  };
  return workBefore(chunk + 1) - workBefore(chunk);
}

void Script::recordAll(Commands &commands, Profiler *profiler) const {
  for (uint32_t chunk = 0, chunkCount = leastChunkCount(); chunk < chunkCount; ++chunk) {
    commands.makeRoom(workOf(chunk, chunkCount));
    record(commands, chunk, chunkCount, profiler);
  }
}

void Script::record(const Recorder &commands, uint32_t chunk, uint32_t chunkCount,
                    Profiler *profiler) const {
  const Position start = startOf(chunk, chunkCount), stop = startOf(chunk + 1, chunkCount);
  const size_t endLine = stop.line + (stop.grain != 0 ? 1 : 0);
  if (profiler != nullptr)
    profiler->recordStart(commands);
  for (size_t i = start.line; i < endLine; ++i) {
    const Line &line = lines[i];
    recordLine(commands, line, i == start.line ? start.grain : 0,
               i == stop.line ? stop.grain : line.grainCount, profiler);
    if (profiler != nullptr && (i + 1 == endLine || lines[i + 1].item != line.item))
      profiler->recordEndOf(commands, line.item);
  }
}

} // namespace vkpack
