#include "Renderer.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace example {
namespace {

constexpr VkExtent2D kWindow{160, 120};
constexpr size_t kPixelBytes = 4;

// A slot's fence has been waited for, so what its images held can be dropped.
constexpr Use kUnused{VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, 0, VK_IMAGE_LAYOUT_UNDEFINED};
constexpr Use kDrawn{VK_PIPELINE_STAGE_COLOR_ATTACHMENT_OUTPUT_BIT,
                     VK_ACCESS_COLOR_ATTACHMENT_WRITE_BIT,
                     VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL};
constexpr Use kNetworkInput{VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_READ_BIT,
                            VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL};
constexpr Use kNetworkOutput{VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT,
                             VK_IMAGE_LAYOUT_GENERAL};
constexpr Use kShown{VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_READ_BIT,
                     VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL};

/// The size of the pack's input or output, if each size that is free is the window's.
VkExtent2D sizeOf(const vkpack::Pack &pack, bool ofOutput) {
  const vkpack_pack_desc &desc = pack.desc();
  if (desc.input_count != 1 || desc.inputs[0]->image == VKPACK_IMAGE_NONE ||
      desc.output_count != 1 || desc.outputs[0]->image != VKPACK_IMAGE_RGBA8)
    throw std::runtime_error("the pack must turn one image into another: compile it with --image");
  std::vector<int64_t> symbols(desc.symbol_count, 1);
  for (const vkpack_tensor_desc *image : {desc.outputs[0], desc.inputs[0]})
    for (const int axis : {0, 1})
      if (const int64_t symbol = image->shape_symbols[axis]; symbol != VKPACK_NONE)
        symbols[symbol] = axis == 0 ? kWindow.height : kWindow.width;
  int64_t shape[3];
  vkpack::check(vkpack_pack_get_shape(pack.get(), ofOutput ? desc.outputs[0] : desc.inputs[0],
                                      symbols.size(), symbols.data(), shape));
  return {uint32_t(shape[1]), uint32_t(shape[0])};
}

vkpack_resource_info resourceOf(const Image &image) {
  return {.struct_size = sizeof(vkpack_resource_info),
          .view = image.view,
          .width = image.size.width,
          .height = image.size.height};
}

} // namespace

Renderer::Renderer(const vkpack::Pack &pack, PFN_vkGetInstanceProcAddr lookUp)
    : gpu(pack, lookUp), model(gpu.guest(), pack), drawnSize(sizeOf(pack, false)),
      resultSize(sizeOf(pack, true)),
      screenSize{drawnSize.width + resultSize.width, std::max(drawnSize.height, resultSize.height)},
      scene(gpu, drawnSize) {
  vkpack_resource_info arena{.struct_size = sizeof arena};
  for (int i = 0; i < kFramesInFlight; ++i) {
    const Image drawn = gpu.createImage(drawnSize, VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT |
                                                       VK_IMAGE_USAGE_SAMPLED_BIT |
                                                       VK_IMAGE_USAGE_TRANSFER_SRC_BIT);
    const Image result =
        gpu.createImage(resultSize, VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT);
    const vkpack_resource_info input = resourceOf(drawn), output = resourceOf(result);
    const vkpack_frame_info info{.struct_size = sizeof info,
                                 .input_count = 1,
                                 .inputs = &input,
                                 .output_count = 1,
                                 .outputs = &output,
                                 .arena = &arena};
    // The frames go to one queue, so they can share their scratch memory.
    if (i == 0) {
      vkpack::check(vkpack_frame_get_arena_bytes(model.get(), &info, &arena.byte_count));
      arena.byte_count = std::max<VkDeviceSize>(arena.byte_count, 4);
      arena.buffer = gpu.createBuffer(arena.byte_count, model.desc().buffer_usage, false).buffer;
    }
    const Buffer screen = gpu.createBuffer(kPixelBytes * screenSize.width * screenSize.height,
                                           VK_BUFFER_USAGE_TRANSFER_DST_BIT, true);
    std::memset(screen.mapped, 0, screen.byteCount);
    slots.push_back({drawn, result, vkpack::Frame(model, info), screen, gpu.createCommands(),
                     gpu.createCommands(), gpu.createFence()});
  }
}

void Renderer::draw(int frameNumber) {
  const Slot &slot = slots[frameNumber % kFramesInFlight];
  gpu.wait(slot.finished);

  begin(slot.drawing);
  barrier(slot.drawing, slot.drawn, kUnused, kDrawn);
  scene.draw(slot.drawing, slot.drawn, 0.3F * float(frameNumber));
  check(vkEndCommandBuffer(slot.drawing));

  // Adreno's driver can crash on a dispatch that follows a render pass in one command buffer.
  begin(slot.commands);
  barrier(slot.commands, slot.drawn, kDrawn, kNetworkInput);
  barrier(slot.commands, slot.result, kUnused, kNetworkOutput);
  slot.network.record(slot.commands);
  barrier(slot.commands, slot.drawn, kNetworkInput, kShown);
  barrier(slot.commands, slot.result, kNetworkOutput, kShown);

  show(slot, slot.drawn, 0);
  show(slot, slot.result, drawnSize.width);
  end(slot.commands);
  gpu.submit(std::array{slot.drawing, slot.commands}, slot.finished);
}

void Renderer::show(const Slot &slot, const Image &image, uint32_t left) const {
  const VkBufferImageCopy region{.bufferOffset = kPixelBytes * left,
                                 .bufferRowLength = screenSize.width,
                                 .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                                 .imageExtent = {image.size.width, image.size.height, 1}};
  // Each copy counts as writing the whole of the rows that it spans.
  const VkMemoryBarrier written{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                                .dstAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT};
  vkCmdPipelineBarrier(slot.commands, kShown.stages, kShown.stages, 0, 1, &written, 0, nullptr, 0,
                       nullptr);
  vkCmdCopyImageToBuffer(slot.commands, image.image, kShown.layout, slot.screen.buffer, 1, &region);
}

void Renderer::save(int frameNumber, std::ostream &file) const {
  const Slot &slot = slots[frameNumber % kFramesInFlight];
  gpu.wait(slot.finished);
  file << "P6\n" << screenSize.width << ' ' << screenSize.height << "\n255\n";
  for (size_t at = 0; at < slot.screen.byteCount; at += kPixelBytes)
    file.write(slot.screen.mapped + at, 3);
}

} // namespace example
