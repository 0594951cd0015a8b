#include "runtime/Sizes.h"

#include "runtime/Error.h"
#include "runtime/Tensor.h"

#include <algorithm>

namespace vkpack {
namespace {

std::string axisText(const vkpack_tensor_desc &input, size_t axis) {
  return std::format("axis {} of {}input \"{}\"", axis, input.state != VKPACK_NONE ? "state " : "",
                     input.name);
}

} // namespace

Sizes::Sizes(const Metadata &metadata)
    : metadata(metadata), symbolValues(metadata.desc().symbol_count), sources(symbolValues.size()),
      evaluatedSymbols(symbolValues) {
  expressionValues.evaluateRoot(*root().expressions(), symbolValues);
  for (const vkpack_tensor_desc *input : metadata.inputs())
    inputs.push_back({.shape = Shape(input->rank), .desc = *input});
  for (const vkpack_tensor_desc *output : metadata.outputs())
    outputs.push_back({.shape = Shape(output->rank), .desc = *output});
}

void Sizes::bindShapes(std::span<const Shape> inputShapes) {
  takeSymbols(inputShapes);
  evaluate();
  checkAxes(inputShapes);
  checkRules();
  sizeTensors();
}

void Sizes::bindSymbols(std::span<const int64_t> given) {
  if (given.size() != symbolValues.size())
    fail(VKPACK_INVALID_ARGUMENT, "{} values are given for {} symbols", given.size(),
         symbolValues.size());
  std::ranges::copy(given, symbolValues.begin());
  std::ranges::fill(sources, Source{});
  evaluate();
  checkRules();
  sizeTensors();
}

const vkpack_tensor_desc &Sizes::find(const vkpack_tensor_desc &declared) const {
  for (size_t i = 0; i < inputs.size(); ++i)
    if (metadata.inputs()[i] == &declared)
      return input(i);
  for (size_t i = 0; i < outputs.size(); ++i)
    if (metadata.outputs()[i] == &declared)
      return output(i);
  fail(VKPACK_INVALID_ARGUMENT, "the tensor's description is not one of this pack's");
}

void Sizes::takeSymbols(std::span<const Shape> inputShapes) {
  std::ranges::fill(sources, Source{});
  for (size_t i = 0; i < symbolValues.size(); ++i)
    symbolValues[i] = metadata.desc().symbols[i]->min;
  for (size_t i = 0; i < inputShapes.size(); ++i) {
    const vkpack_tensor_desc *declared = metadata.inputs()[i];
    for (size_t axis = 0; axis < declared->rank; ++axis) {
      const int64_t symbol = declared->shape_symbols[axis];
      if (symbol != VKPACK_NONE && inputShapes[i][axis] != VKPACK_SYMBOLIC &&
          sources[symbol].input == nullptr) {
        symbolValues[symbol] = inputShapes[i][axis];
        sources[symbol] = {.input = declared, .axis = axis};
      }
    }
  }
}

void Sizes::evaluate() {
  if (symbolValues == evaluatedSymbols)
    return;
  expressionValues.evaluateRoot(*root().expressions(), symbolValues);
  evaluatedSymbols = symbolValues;
}

void Sizes::checkAxes(std::span<const Shape> inputShapes) const {
  for (uint32_t i = 0; i < inputShapes.size(); ++i) {
    const vkpack_tensor_desc &declared = *metadata.inputs()[i];
    for (uint32_t axis = 0; axis < declared.rank; ++axis) {
      const int64_t size = inputShapes[i][axis];
      const uint32_t expression = root().inputs()->Get(i)->shape()->Get(axis);
      if (size != VKPACK_SYMBOLIC && size != expressionValues[expression])
        fail(VKPACK_INVALID_ARGUMENT, "{} is {}, but must be {}, which is {}{}",
             axisText(declared, axis), size, declared.shape_text[axis],
             expressionValues[expression], symbolsText(expression));
    }
  }
}

void Sizes::checkRules() const {
  for (uint32_t i = 0; i < symbolValues.size(); ++i) {
    const format::Symbol &symbol = *root().symbols()->Get(i);
    const auto refuse = [&](const char *side, int64_t bound, const flatbuffers::String *rule) {
      const bool explained = rule != nullptr && !rule->empty();
      fail(VKPACK_INVALID_ARGUMENT, "{}, but must be at {} {}: {}", symbolText(i), side, bound,
           explained ? rule->c_str() : "the pack was compiled for that range");
    };
    if (symbolValues[i] < symbol.least())
      refuse("least", symbol.least(), symbol.least_rule());
    if (symbolValues[i] > symbol.greatest())
      refuse("most", symbol.greatest(), symbol.greatest_rule());
  }
  for (const format::Guard *guard : *root().guards())
    if (expressionValues[guard->holds()] < 0)
      fail(VKPACK_INVALID_ARGUMENT, "the sizes break a rule of the model: {}{}",
           guard->rule()->c_str(), symbolsText(guard->holds()));
}

void Sizes::sizeTensors() {
  const auto sizeAll = [&](std::vector<BoundTensor> &tensors, const auto &declared) {
    for (uint32_t i = 0; i < tensors.size(); ++i) {
      auto &[shape, desc] = tensors[i];
      for (uint32_t axis = 0; axis < shape.size(); ++axis)
        shape[axis] = expressionValues[declared[i]->shape()->Get(axis)];
      desc.shape = shape.data();
      desc.byte_count = byteCountOf(desc, shape, VKPACK_INVALID_ARGUMENT);
    }
  };
  sizeAll(inputs, *root().inputs());
  sizeAll(outputs, *root().outputs());
}

/// As `batch = 2 (axis 0 of input "x")`.
std::string Sizes::symbolText(uint32_t symbol) const {
  std::string text =
      std::format("{} = {}", metadata.desc().symbols[symbol]->name, symbolValues[symbol]);
  if (const Source &source = sources[symbol]; source.input != nullptr)
    text += std::format(" ({})", axisText(*source.input, source.axis));
  return text;
}

/// The end of a sentence that says where the expression's symbols come from.
std::string Sizes::symbolsText(uint32_t expression) const {
  std::string list;
  for (const uint32_t symbol : symbolsUsedBy(*root().expressions(), expression))
    appendItem(list, symbolText(symbol));
  return list.empty() ? "" : ", where " + list;
}

} // namespace vkpack
