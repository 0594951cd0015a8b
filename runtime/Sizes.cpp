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
    : metadata(metadata), symbolValues(countSymbols(root())), sources(symbolValues.size()),
      evaluatedSymbols(symbolValues),
      isComputed(findUsesOfSymbolsFrom(*root().expressions(), metadata.desc().symbol_count)) {
  expressionValues.evaluateRoot(*root().expressions(), symbolValues);
  for (const vkpack_tensor_desc *input : metadata.inputs())
    inputs.push_back({.shape = Shape(input->rank), .desc = *input});
  for (const vkpack_tensor_desc *output : metadata.outputs())
    outputs.push_back({.shape = Shape(output->rank), .desc = *output});
}

void Sizes::bindShapes(std::span<const Shape> inputShapes) {
  takeSymbols(inputShapes);
  resetComputed();
  evaluate();
  checkAxes(inputShapes);
  checkRules();
  sizeTensors(false);
}

void Sizes::bindSymbols(std::span<const int64_t> given) {
  if (given.size() != metadata.desc().symbol_count)
    fail(VKPACK_INVALID_ARGUMENT, "{} values are given for {} symbols", given.size(),
         metadata.desc().symbol_count);
  std::ranges::copy(given, symbolValues.begin());
  std::ranges::fill(sources, Source{});
  resetComputed();
  evaluate();
  checkRules();
  sizeTensors(false);
}

void Sizes::setComputed(uint32_t symbol, int64_t value) {
  symbolValues[symbol] = value;
  checkRange(symbol);
}

void Sizes::restore(std::span<const int64_t> symbols) {
  std::ranges::copy(symbols, symbolValues.begin());
}

void Sizes::completeOutputs() {
  evaluate();
  sizeTensors(true);
}

void Sizes::resetComputed() {
  for (uint32_t i = root().symbols()->size(); i < symbolValues.size(); ++i)
    symbolValues[i] =
        std::clamp<int64_t>(0, symbolAt(root(), i).least(), symbolAt(root(), i).greatest());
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
  for (size_t i = 0; i < metadata.desc().symbol_count; ++i)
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
  for (uint32_t i = 0; i < root().symbols()->size(); ++i)
    checkRange(i);
  checkGuards(*root().guards());
}

void Sizes::checkRange(uint32_t symbol) const {
  const format::Symbol &declared = symbolAt(root(), symbol);
  const auto refuse = [&](const char *side, int64_t bound, const flatbuffers::String *rule) {
    const bool explained = rule != nullptr && !rule->empty();
    const char *otherwise = symbol < root().symbols()->size()
                                ? "the pack was compiled for that range"
                                : "the model computed it from these inputs";
    fail(VKPACK_INVALID_ARGUMENT, "{}, but must be at {} {}: {}", symbolText(symbol), side, bound,
         explained ? rule->c_str() : otherwise);
  };
  if (symbolValues[symbol] < declared.least())
    refuse("least", declared.least(), declared.least_rule());
  if (symbolValues[symbol] > declared.greatest())
    refuse("most", declared.greatest(), declared.greatest_rule());
}

void Sizes::checkGuards(
    const flatbuffers::Vector<flatbuffers::Offset<format::Guard>> &guards) const {
  for (const format::Guard *guard : guards)
    if (expressionValues[guard->holds()] < 0)
      fail(VKPACK_INVALID_ARGUMENT, "the sizes break a rule of the model: {}{}",
           guard->rule()->c_str(), symbolsText(guard->holds()));
}

void Sizes::sizeTensors(bool isComplete) {
  const auto sizeAll = [&](std::vector<BoundTensor> &tensors, const auto &declared) {
    for (uint32_t i = 0; i < tensors.size(); ++i) {
      auto &[shape, desc] = tensors[i];
      bool isKnown = true;
      for (uint32_t axis = 0; axis < shape.size(); ++axis) {
        const uint32_t size = declared[i]->shape()->Get(axis);
        const bool isOpen = !isComplete && isComputed[size];
        shape[axis] = isOpen ? int64_t{VKPACK_SYMBOLIC} : expressionValues[size];
        isKnown = isKnown && !isOpen;
      }
      desc.shape = shape.data();
      desc.byte_count = isKnown ? byteCountOf(desc, shape, VKPACK_INVALID_ARGUMENT) : 0;
    }
  };
  sizeAll(inputs, *root().inputs());
  sizeAll(outputs, *root().outputs());
}

/// As `batch = 2 (axis 0 of input "x")`.
std::string Sizes::symbolText(uint32_t symbol) const {
  std::string text =
      std::format("{} = {}", symbolAt(root(), symbol).name()->c_str(), symbolValues[symbol]);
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
