// Imports any bytes as a model, and plans it. Anything but a plan or a refusal is a fault.

#include "compiler/Compile.h"
#include "compiler/Import/Onnx/ModelFile.h"

#include "onnx/onnx_pb.h"

#include <array>
#include <random>

namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

struct Field {
  Message *message;
  const FieldDescriptor *descriptor;
  int index; ///< -1 unless it is repeated.
};

void listFields(Message &message, std::vector<Field> &fields) {
  const auto &reflection = *message.GetReflection();
  std::vector<const FieldDescriptor *> present;
  reflection.ListFields(message, &present);
  for (const FieldDescriptor *field : present) {
    const bool isMessage = field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE;
    if (!field->is_repeated()) {
      fields.push_back({&message, field, -1});
      if (isMessage)
        listFields(*reflection.MutableMessage(&message, field), fields);
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
      fields.push_back({&message, field, i});
      if (isMessage)
        listFields(*reflection.MutableRepeatedMessage(&message, field, i), fields);
    }
  }
}

/// Drops a field, repeats it, or gives it an awkward number or the text of another.
void mutate(Message &model, std::minstd_rand &random) {
  static constexpr std::array<int64_t, 16> kNumbers = {
      0, 1, 2, 3, 4, 5, 7, 9, 11, -1, -2, -5, 1 << 16, INT32_MAX, INT64_MAX, INT64_MIN};
  std::vector<Field> fields;
  listFields(model, fields);
  if (fields.empty())
    return;
  const auto [message, field, index] = fields[random() % fields.size()];
  const auto &edit = *message->GetReflection();
  const int64_t number = kNumbers[random() % kNumbers.size()];
  const bool isRepeated = index >= 0, repeats = isRepeated && random() % 4 == 0;
  if (random() % 5 == 0) {
    if (!isRepeated)
      return edit.ClearField(message, field);
    edit.SwapElements(message, field, index, edit.FieldSize(*message, field) - 1);
    return edit.RemoveLast(message, field);
  }
  const FieldDescriptor::CppType type = field->cpp_type();
  if (type == FieldDescriptor::CPPTYPE_INT64) {
    repeats      ? edit.AddInt64(message, field, number)
    : isRepeated ? edit.SetRepeatedInt64(message, field, index, number)
                 : edit.SetInt64(message, field, number);
  } else if (type == FieldDescriptor::CPPTYPE_INT32 && !isRepeated) {
    edit.SetInt32(message, field, static_cast<int32_t>(random() % 27));
  } else if (type == FieldDescriptor::CPPTYPE_FLOAT && !isRepeated) {
    edit.SetFloat(message, field, static_cast<float>(number));
  } else if (type == FieldDescriptor::CPPTYPE_MESSAGE && isRepeated) {
    edit.AddMessage(message, field)->CopyFrom(edit.GetRepeatedMessage(*message, field, index));
  } else if (type == FieldDescriptor::CPPTYPE_STRING) {
    std::erase_if(fields, [&](const Field &other) { return other.descriptor != field; });
    const Field &other = fields[random() % fields.size()];
    if (!isRepeated)
      return edit.SetString(message, field, edit.GetString(*other.message, field));
    const std::string text =
        random() % 4 == 0 ? "" : edit.GetRepeatedString(*other.message, field, other.index);
    repeats ? edit.AddString(message, field, text)
            : edit.SetRepeatedString(message, field, index, text);
  }
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(char *data, size_t size, size_t maxSize);

/// Most changes to the bytes give no protobuf message, so three in four are made to the message.
extern "C" size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t maxSize, unsigned seed) {
  std::minstd_rand random(seed);
  onnx::ModelProto model;
  if (random() % 4 == 0 || !model.ParseFromString({data, size}))
    return LLVMFuzzerMutate(data, size, maxSize);
  mutate(model, random);
  return model.SerializeAsString().copy(data, maxSize);
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  try {
    vkmlc::compile(vkmlc::ModelFile({.bytes = std::string_view(data, size)}),
                   {.targets = {"portable"}, .stage = vkmlc::Stage::Plan}, [](const auto &...) {});
  } catch (const vkmlc::Refusal &) {
    return 0;
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
