// record-pack PACK CHUNKS INPUT.npy...: runs a pack as an app would, with a submission for each
// chunk. Writes the bytes of its outputs to 0.bin and so on, and also counts.bin and status.bin.

#include "docs/examples/renderer/Gpu.h"
#include "tools/support/Npy.h"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <iostream>

using namespace example;

int main(int argc, char **argv) try {
  const vkpack::Pack pack(argv[1]);
  const uint32_t chunkCount = std::stoi(argv[2]);
  Gpu gpu(pack);
  const vkpack::Model model(gpu.guest(), pack);
  std::vector<Buffer> buffers;
  const auto makeResource = [&](uint64_t byteCount) {
    buffers.push_back(gpu.createBuffer(byteCount + 4, model.desc().buffer_usage, true));
    std::fill_n(buffers.back().mapped, byteCount, 0x55);
    return vkpack_resource_info{sizeof(vkpack_resource_info), buffers.back().buffer, 0,
                                byteCount + 4};
  };

  std::vector<vkpack_resource_info> inputs, outputs;
  for (size_t i = 0; i < pack.desc().output_count; ++i)
    outputs.push_back(makeResource(std::max<int64_t>(pack.desc().outputs[i]->max_bytes, 0)));
  const vkpack_resource_info counts = makeResource(pack.desc().count_count * sizeof(int32_t));
  const vkpack_resource_info status = makeResource(sizeof(uint32_t));
  std::vector<vkpack::tool::Array> arrays(argc - 3);
  for (size_t i = 0; i < arrays.size(); ++i) {
    std::ifstream file(argv[3 + i], std::ios::binary);
    arrays[i] = vkpack::tool::readNpy(file);
    inputs.push_back(makeResource(arrays[i].data.size()));
    inputs.back().shape = arrays[i].shape.data();
    std::ranges::copy(arrays[i].data, buffers.back().mapped);
  }

  const vkpack::Frame frame(model, {.struct_size = sizeof(vkpack_frame_info),
                                    .input_count = inputs.size(),
                                    .inputs = inputs.data(),
                                    .output_count = outputs.size(),
                                    .outputs = outputs.data(),
                                    .counts = &counts,
                                    .status = &status});
  VkFence fence = VK_NULL_HANDLE;
  for (uint32_t chunk = 0; chunk < chunkCount; ++chunk) {
    VkCommandBuffer commands = gpu.createCommands();
    begin(commands);
    frame.record(commands, chunk, chunkCount);
    end(commands);
    gpu.submit(commands, fence = gpu.createFence());
  }
  gpu.wait(fence);
  check(vkDeviceWaitIdle(gpu.device));
  const auto save = [&](const std::string &name, size_t i) {
    std::ofstream(name + ".bin", std::ios::binary)
        .write(buffers[i].mapped, buffers[i].byteCount - 4);
  };
  for (size_t i = 0; i < outputs.size(); ++i)
    save(std::to_string(i), i);
  save("counts", outputs.size());
  save("status", outputs.size() + 1);
  uint32_t word = 0;
  std::memcpy(&word, buffers[outputs.size() + 1].mapped, sizeof word);
  if (vkpack_model_explain_status(model.get(), word) == VKPACK_BAD_DATA)
    std::cout << "word: " << vkpack_last_error() << '\n';
  frame.checkStatus();
} catch (const vkpack::Error &error) {
  std::cerr << "status " << error.status() << ": " << error.what() << '\n';
  return 1;
}
