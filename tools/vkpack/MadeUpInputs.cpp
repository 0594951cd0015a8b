#include "tools/vkpack/MadeUpInputs.h"

#include "tools/support/Text.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>
#include <random>

namespace vkpack::tool {
namespace {

constexpr size_t kNearCount = 5;
/// Far enough to reach the next multiple of any usual stride.
constexpr int64_t kNearDistance = 256;

/// The symbol that `NAME=N` names, and its value.
std::pair<size_t, int64_t> parseDim(const std::string &argument, const vkpack_pack_desc &pack) {
  const size_t equals = argument.rfind('=');
  const char *end = argument.data() + argument.size();
  int64_t value = -1;
  if (equals == std::string::npos ||
      std::from_chars(argument.data() + equals + 1, end, value).ptr != end || value < 0)
    refuse("--dim {} is not of the form NAME=N", argument);
  const std::string name = argument.substr(0, equals);
  const std::span symbols(pack.symbols, pack.symbol_count);
  for (size_t i = 0; i < symbols.size(); ++i)
    if (name == symbols[i]->name)
      return {i, value};
  refuse("the pack has no symbolic dimension \"{}\": {}", name,
         symbols.empty() ? "its sizes were fixed when it was compiled"
                         : "it has " + commaList(symbols, [](auto *each) { return each->name; }));
}

vkpack_status getShape(const vkpack_pack &pack, const vkpack_tensor_desc &tensor, const Dims &dims,
                       std::vector<int64_t> &shape) {
  shape.resize(tensor.rank);
  return vkpack_pack_get_shape(&pack, &tensor, dims.size(), dims.data(), shape.data());
}

/// Only float32 is random: integers may be indices, and zero is valid.
void makeUpData(Array &array) {
  size_t byteCount = vkpack_type_size(array.type);
  for (const int64_t size : array.shape)
    byteCount *= static_cast<size_t>(size);
  array.data.resize(byteCount);
  if (array.type != VKPACK_FLOAT32)
    return;
  std::minstd_rand random(byteCount);
  std::uniform_real_distribution<float> uniform;
  for (size_t offset = 0; offset < byteCount; offset += sizeof(float)) {
    const float value = uniform(random);
    std::memcpy(&array.data[offset], &value, sizeof value);
  }
}

} // namespace

Dims chooseDims(const std::vector<std::string> &arguments, const std::vector<Input> &inputs,
                const vkpack_pack_desc &pack) {
  std::vector<std::optional<int64_t>> given(pack.symbol_count);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::vector<int64_t> &shape = inputs[i].array.shape;
    for (size_t axis = 0; axis < std::min(shape.size(), pack.inputs[i]->rank); ++axis)
      if (const int64_t symbol = pack.inputs[i]->shape_symbols[axis];
          symbol != VKPACK_NONE && !given[symbol])
        given[symbol] = shape[axis];
  }
  for (const std::string &argument : arguments) {
    const auto [symbol, value] = parseDim(argument, pack);
    if (given[symbol].value_or(value) != value)
      refuse("--dim {} contradicts an input or another --dim, which makes it {}", argument,
             *given[symbol]);
    given[symbol] = value;
  }
  Dims dims;
  for (size_t i = 0; i < given.size(); ++i) {
    const vkpack_symbol_desc &symbol = *pack.symbols[i];
    dims.push_back(given[i].value_or(symbol.max == 0 ? 0 : std::max<int64_t>(symbol.min, 1)));
  }
  return dims;
}

std::vector<Dims> dimsNear(const vkpack_pack &pack, const Dims &dims) {
  const TensorDescs inputs = inputsOf(*vkpack_pack_describe(&pack));
  std::vector<Dims> found;
  std::vector<int64_t> shape;
  // Smaller sizes come first, since they need no more memory.
  for (const int64_t direction : {-1, 1})
    for (int64_t distance = 1; distance <= kNearDistance; ++distance)
      for (size_t i = 0; i < dims.size() && found.size() < kNearCount; ++i) {
        Dims other = dims;
        other[i] += direction * distance;
        // An empty tensor would skip dispatches, and flatter the time.
        if (other[i] > 0 && !inputs.empty() &&
            getShape(pack, *inputs[0], other, shape) == VKPACK_OK)
          found.push_back(std::move(other));
      }
  return found;
}

void makeUpInputs(std::vector<Input> &inputs, const vkpack_pack &pack, const Dims &dims) {
  const TensorDescs tensors = inputsOf(*vkpack_pack_describe(&pack));
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].hasArray())
      continue;
    Array &array = inputs[i].array;
    array.type = tensors[i]->type;
    check(getShape(pack, *tensors[i], dims, array.shape));
    makeUpData(array);
  }
}

} // namespace vkpack::tool
