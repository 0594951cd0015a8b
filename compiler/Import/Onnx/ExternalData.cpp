#include "compiler/Import/Onnx/ExternalData.h"

namespace vkmlc {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

/// By reflection, since tensors lie in a dozen fields of graphs, attributes and functions.
void collect(const Message &message, std::set<std::string> &locations) {
  if (message.GetDescriptor() == onnx::TensorProto::descriptor()) {
    const auto &tensor = static_cast<const onnx::TensorProto &>(message);
    for (const auto &entry : tensor.external_data())
      if (entry.key() == "location" && tensor.data_location() == onnx::TensorProto::EXTERNAL)
        locations.insert(entry.value());
    return;
  }
  const auto &reflection = *message.GetReflection();
  std::vector<const FieldDescriptor *> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor *field : fields) {
    if (field->cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE)
      continue;
    if (!field->is_repeated())
      collect(reflection.GetMessage(message, field), locations);
    else
      for (int i = 0; i < reflection.FieldSize(message, field); ++i)
        collect(reflection.GetRepeatedMessage(message, field, i), locations);
  }
}

} // namespace

std::set<std::string> findExternalData(const onnx::ModelProto &model) {
  std::set<std::string> locations;
  collect(model, locations);
  return locations;
}

} // namespace vkmlc
