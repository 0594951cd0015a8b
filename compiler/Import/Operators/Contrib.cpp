#include "compiler/Import/Operators/Contrib.h"

#include "onnx/defs/schema.h"
#include "llvm/ADT/StringExtras.h"

#include <deque>
#include <mutex>

using namespace mlir;

namespace vkmlc {
namespace {

using onnx::AttributeProto;
using onnx::OpSchema;

SmallVector<StringRef> wordsOf(StringRef text) {
  SmallVector<StringRef> words;
  llvm::SplitString(text, words);
  return words;
}

void addAttribute(OpSchema &schema, StringRef word) {
  const auto [name, value] = word.split(word.contains('=') ? '=' : ':');
  int64_t integer = 0;
  double real = 0;
  AttributeProto byDefault;
  if (!value.getAsInteger(10, integer)) {
    byDefault.set_type(AttributeProto::INT);
    byDefault.set_i(integer);
  } else if (!value.getAsDouble(real)) {
    byDefault.set_type(AttributeProto::FLOAT);
    byDefault.set_f(static_cast<float>(real));
  }
  byDefault.set_name(name.str());
  AttributeProto::AttributeType type = AttributeProto::UNDEFINED;
  if (AttributeProto::AttributeType_Parse(value.upper(), &type))
    schema.Attr(name.str(), "", type, /*required=*/type == AttributeProto::INT);
  else
    schema.Attr(OpSchema::Attribute(name.str(), "", byDefault));
}

} // namespace

const OpSchema &makeSchema(const ContribForm &form) {
  static std::mutex mutex;
  static std::deque<OpSchema> schemas;
  const std::scoped_lock lock(mutex);
  OpSchema &schema = schemas.emplace_back();
  auto option = [](StringRef word) {
    return word.ends_with("?")   ? OpSchema::Optional
           : word.ends_with("*") ? OpSchema::Variadic
                                 : OpSchema::Single;
  };
  for (auto [position, word] : llvm::enumerate(wordsOf(form.inputs)))
    schema.Input(static_cast<int>(position), word.rtrim('?').str(), "", "T", option(word));
  for (auto [position, word] : llvm::enumerate(wordsOf(form.outputs)))
    schema.Output(static_cast<int>(position), word.rtrim('?').str(), "", "T", option(word));
  for (const StringRef word : wordsOf(form.attributes))
    addAttribute(schema, word);
  schema.TypeConstraint("T", OpSchema::all_tensor_types_ir10(), "");
  schema.Finalize();
  return schema;
}

void refuseInputs(const Node &node, const ContribForm &form, ArrayRef<size_t> positions) {
  for (const size_t position : positions)
    if (node.optionalInput(position))
      throw Refusal("its input " + quote(wordsOf(form.inputs)[position].rtrim('?')) +
                        " is not supported",
                    "export the model without ONNX Runtime's optimisations");
}

Value addBias(Node &node, Value x, size_t position) {
  const Value bias = node.optionalInput(position);
  if (bias && nn::rankOf(x) == 0)
    refuse("its input has no axis for the bias");
  return bias ? node.apply(Function::Add, x,
                           node.requireShape("bias", bias, {nn::shapeOf(x).back()}))
              : x;
}

Value multiplyToFloat(Node &node, const Quantized &a, const Quantized &b) {
  const Value sums = expandAs(node, "MatMulInteger", {a.codes, b.codes, a.zeroPoint, b.zeroPoint});
  auto scaleOf = [&](const Quantized &operand) {
    return product(nn::shapeOf(operand.scale)) == 1
               ? node.reshape(operand.scale, {})
               : node.requireBroadcast("scale", operand.scale, nn::shapeOf(sums));
  };
  return node.apply(Function::Mul, node.cast(sums, nn::elementTypeOf(a.scale)),
                    node.apply(Function::Mul, scaleOf(a), scaleOf(b)));
}

} // namespace vkmlc
