#include "compiler/Pack/PackWeights.h"

#include "compiler/Lower/Dispatches.h"
#include "compiler/Lower/StoredTensors.h"
#include "compiler/Pack/PackSignature.h"

using namespace mlir;

namespace vkmlc {
namespace {

namespace format = vkpack::format;

uint64_t padded(uint64_t byteCount) { return llvm::alignTo(byteCount, plan::kBufferAlignment); }

/// Weights that are neighbours both in the pack and in the block are one part.
void addPart(std::vector<format::WeightPart> &parts, format::WeightPart part) {
  if (!parts.empty())
    if (const format::WeightPart last = parts.back();
        last.pack_offset() + last.byte_count() == part.pack_offset() &&
        last.block_offset() + last.byte_count() == part.block_offset()) {
      part = {last.pack_offset(), last.block_offset(), last.byte_count() + part.byte_count()};
      parts.pop_back();
    }
  parts.push_back(part);
}

} // namespace

std::vector<char> storeWeights(ModuleOp allPlans, int64_t zeroPageBytes, format::RootT &root) {
  // By block and offset, since a plan's functions share them.
  std::map<std::pair<uint64_t, uint64_t>, plan::WeightOp> places;
  allPlans.walk([&](plan::WeightOp weight) {
    places.try_emplace({weight.getBlock(), *weight.getByteOffset()}, weight);
  });
  DenseMap<plan::WeightContents, uint64_t> packOffsets;
  SmallVector<plan::WeightOp> stored;
  uint64_t end = 0;
  for (auto [place, weight] : places) {
    while (root.weight_blocks.size() <= place.first)
      append(root.weight_blocks).is_assembled = true;
    format::WeightBlockT &block = *root.weight_blocks.back();
    const uint64_t byteCount = padded(weight.getByteCount());
    block.byte_count = place.second + byteCount;
    if (weight.getPrepared())
      continue;
    const auto [entry, isNew] = packOffsets.try_emplace(plan::contentsOf(weight), end);
    if (isNew) {
      stored.push_back(weight);
      end += byteCount;
    }
    addPart(block.parts, {entry->second, place.second, byteCount});
  }
  if (zeroPageBytes > 0)
    append(root.weight_blocks) = {.byte_count = padded(zeroPageBytes), .is_assembled = true};

  std::vector<char> weights(end);
  for (plan::WeightOp weight : stored) {
    const nn::HostTensor tensor = nn::HostTensor::from(weight.getValueAttr());
    storeTensor(tensor, storageIn(weight, tensor.getType(), plan::layoutOf(weight)),
                weights.data() + packOffsets.at(plan::contentsOf(weight)));
  }
  return weights;
}

} // namespace vkmlc
