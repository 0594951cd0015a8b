#include "tools/provider/SubgraphModel.h"

#include <onnx/onnx_pb.h>

#include <algorithm>

namespace vkmlc::provider {
namespace {

/// ONNX's shape inference reads small tensors, and only from the model itself.
constexpr size_t kLeastExternalBytes = 1024;

/// Packs give an element of under 8 bits a byte of its own, and ONNX Runtime does not.
bool sharesBytes(ONNXTensorElementDataType type) {
  using Type = onnx::TensorProto;
  return std::ranges::count(
             std::array{Type::UINT4, Type::INT4, Type::FLOAT4E2M1, Type::UINT2, Type::INT2},
             static_cast<Type::DataType>(type)) != 0;
}

void describeType(Ort::ConstTypeInfo type, onnx::TypeProto &described) {
  if (type == nullptr)
    return;
  if (type.GetONNXType() == ONNX_TYPE_SEQUENCE)
    return describeType(type.GetSequenceTypeInfo().GetSequenceElementType().GetConst(),
                        *described.mutable_sequence_type()->mutable_elem_type());
  if (type.GetONNXType() == ONNX_TYPE_OPTIONAL)
    return describeType(type.GetOptionalTypeInfo().GetOptionalElementType().GetConst(),
                        *described.mutable_optional_type()->mutable_elem_type());
  if (type.GetONNXType() != ONNX_TYPE_TENSOR)
    return;
  const Ort::ConstTensorTypeAndShapeInfo tensor = type.GetTensorTypeAndShapeInfo();
  described.mutable_tensor_type()->set_elem_type(tensor.GetElementType());
  if (!tensor.HasShape())
    return;
  onnx::TensorShapeProto &shape = *described.mutable_tensor_type()->mutable_shape();
  const std::vector<const char *> names = tensor.GetSymbolicDimensions();
  for (const int64_t size : tensor.GetShape()) {
    const std::string name = names[shape.dim_size()];
    onnx::TensorShapeProto::Dimension &dimension = *shape.add_dim();
    if (size >= 0)
      dimension.set_dim_value(size);
    else if (!name.empty())
      dimension.set_dim_param(name);
  }
}

void describeValue(Ort::ConstValueInfo value, onnx::ValueInfoProto &described) {
  described.set_name(value.GetName());
  describeType(value.TypeInfo(), *described.mutable_type());
}

/// The compiler refuses a string, and names the node that meets it.
void describePort(Ort::ConstValueInfo value, onnx::ValueInfoProto &described) {
  describeValue(value, described);
  if (sharesBytes(
          static_cast<ONNXTensorElementDataType>(described.type().tensor_type().elem_type())))
    throw std::runtime_error("\"" + value.GetName() +
                             "\" has elements of under 8 bits, and would cross to ONNX Runtime");
}

template <typename Value>
Value valueOf(Ort::ConstOpAttr attribute) {
  Value value{};
  Ort::ThrowOnError(attribute.GetValue(value));
  return value;
}

template <typename Value>
void addValues(Ort::ConstOpAttr attribute, auto &list) {
  std::vector<Value> values;
  Ort::ThrowOnError(attribute.GetValueArray(values));
  list.Assign(values.begin(), values.end());
}

class Writer {
public:
  explicit Writer(std::map<std::string, std::string_view> &weights) : weights(weights) {}

  void addWeight(Ort::ConstValueInfo weight, onnx::GraphProto &graph) {
    Ort::ConstValue value;
    Ort::ThrowOnError(weight.GetInitializer(value));
    onnx::TensorProto &tensor = *graph.add_initializer();
    tensor.set_name(weight.GetName());
    describeTensor(value, tensor, /*outlivesModel=*/true);
  }

  void addNode(Ort::ConstNode node, onnx::GraphProto &graph) {
    onnx::NodeProto &described = *graph.add_node();
    described.set_name(node.GetName());
    described.set_domain(node.GetDomain());
    described.set_op_type(node.GetOperatorType());
    for (const Ort::ConstValueInfo input : node.GetInputs())
      described.add_input(input != nullptr ? input.GetName() : "");
    for (const Ort::ConstValueInfo output : node.GetOutputs()) {
      described.add_output(output != nullptr ? output.GetName() : "");
      if (output != nullptr)
        describeValue(output, *graph.add_value_info());
    }
    for (const Ort::ConstOpAttr attribute : node.GetAttributes())
      if (attribute.GetType() != ORT_OP_ATTR_GRAPH)
        describeAttribute(attribute, *described.add_attribute());
    for (const auto &[name, inner] : node.GetSubgraphs()) {
      onnx::AttributeProto &attribute = *described.add_attribute();
      attribute.set_name(name);
      attribute.set_type(onnx::AttributeProto::GRAPH);
      describeInner(inner, *attribute.mutable_g());
    }
    // ONNX Runtime keeps them in a hash table, and the cache needs the same bytes each time.
    std::sort(described.mutable_attribute()->pointer_begin(),
              described.mutable_attribute()->pointer_end(),
              [](const onnx::AttributeProto *a, const onnx::AttributeProto *b) {
                return a->name() < b->name();
              });
  }

private:
  void describeTensor(Ort::ConstValue value, onnx::TensorProto &tensor, bool outlivesModel) {
    const Ort::TensorTypeAndShapeInfo type = value.GetTensorTypeAndShapeInfo();
    tensor.set_data_type(type.GetElementType());
    for (const int64_t size : type.GetShape())
      tensor.add_dims(size);
    if (type.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) {
      for (size_t i = 0; i < type.GetElementCount(); ++i)
        tensor.add_string_data(value.GetStringTensorElement(i));
      return;
    }
    const std::string_view data(static_cast<const char *>(value.GetTensorRawData()),
                                value.GetTensorSizeInBytes());
    if (!outlivesModel || data.size() < kLeastExternalBytes)
      return tensor.set_raw_data(data);
    tensor.set_data_location(onnx::TensorProto::EXTERNAL);
    onnx::StringStringEntryProto &entry = *tensor.add_external_data();
    entry.set_key("location");
    entry.set_value(weights.try_emplace(std::to_string(weights.size()), data).first->first);
  }

  void describeAttribute(Ort::ConstOpAttr attribute, onnx::AttributeProto &described) {
    using Kind = onnx::AttributeProto;
    described.set_name(attribute.GetName());
    switch (attribute.GetType()) {
    case ORT_OP_ATTR_INT:
      described.set_type(Kind::INT);
      return described.set_i(valueOf<int64_t>(attribute));
    case ORT_OP_ATTR_FLOAT:
      described.set_type(Kind::FLOAT);
      return described.set_f(valueOf<float>(attribute));
    case ORT_OP_ATTR_STRING:
      described.set_type(Kind::STRING);
      return described.set_s(valueOf<std::string>(attribute));
    case ORT_OP_ATTR_INTS:
      described.set_type(Kind::INTS);
      return addValues<int64_t>(attribute, *described.mutable_ints());
    case ORT_OP_ATTR_FLOATS:
      described.set_type(Kind::FLOATS);
      return addValues<float>(attribute, *described.mutable_floats());
    case ORT_OP_ATTR_STRINGS:
      described.set_type(Kind::STRINGS);
      return addValues<std::string>(attribute, *described.mutable_strings());
    default:
      Ort::Value tensor;
      Ort::ThrowOnError(attribute.GetTensorAttributeAsOrtValue(tensor));
      described.set_type(Kind::TENSOR);
      describeTensor(tensor.GetConst(), *described.mutable_t(), /*outlivesModel=*/false);
    }
  }

  void describeInner(Ort::ConstGraph inner, onnx::GraphProto &described) {
    described.set_name(inner.GetName());
    for (const Ort::ConstValueInfo input : inner.GetInputs())
      describeValue(input, *described.add_input());
    for (const Ort::ConstValueInfo output : inner.GetOutputs())
      describeValue(output, *described.add_output());
    std::vector<Ort::ConstValueInfo> own = inner.GetInitializers();
    std::ranges::sort(own, {}, [](Ort::ConstValueInfo weight) { return weight.GetName(); });
    for (const Ort::ConstValueInfo weight : own)
      if (!weight.IsFromOuterScope())
        addWeight(weight, described);
    for (const Ort::ConstNode node : inner.GetNodes())
      addNode(node, described);
  }

  std::map<std::string, std::string_view> &weights;
};

} // namespace

std::vector<Ort::ConstValueInfo> valuesReadBy(Ort::ConstNode node) {
  std::vector<Ort::ConstValueInfo> values = node.GetInputs(), implicit = node.GetImplicitInputs();
  std::erase_if(values, [](Ort::ConstValueInfo value) { return value == nullptr; });
  std::ranges::sort(implicit, {}, [](Ort::ConstValueInfo value) { return value.GetName(); });
  values.insert(values.end(), implicit.begin(), implicit.end());
  return values;
}

SubgraphModel::SubgraphModel(std::set<std::string> names) : sizeNames(std::move(names)) {
  constexpr int kOpset = 17;
  onnx::ModelProto model;
  model.set_ir_version(onnx::IR_VERSION_2021_7_30);
  model.add_opset_import()->set_version(kOpset);
  onnx::GraphProto &graph = *model.mutable_graph();
  auto addPort = [&]() -> onnx::TensorShapeProto & {
    onnx::ValueInfoProto &port = *graph.add_input();
    port.set_name(std::to_string(graph.input_size()));
    graph.add_output()->set_name(port.name());
    port.mutable_type()->mutable_tensor_type()->set_elem_type(onnx::TensorProto::FLOAT);
    return *port.mutable_type()->mutable_tensor_type()->mutable_shape();
  };
  addPort();
  for (const std::string &name : sizeNames)
    addPort().add_dim()->set_dim_param(name);
  bytes = model.SerializeAsString();
}

SubgraphModel::SubgraphModel(Ort::ConstGraph graph, const Nodes &nodes) {
  onnx::ModelProto model;
  model.set_ir_version(graph.GetOnnxIRVersion());
  std::vector<Ort::OperatorSet> opsets = graph.GetOperatorSets();
  std::ranges::sort(opsets, {}, &Ort::OperatorSet::domain);
  for (const auto &[domain, version] : opsets) {
    onnx::OperatorSetIdProto &opset = *model.add_opset_import();
    opset.set_domain(domain);
    opset.set_version(version);
  }

  onnx::GraphProto &own = *model.mutable_graph();
  own.set_name("subgraph");
  Writer writer(weights);
  std::set<size_t> members;
  for (const Ort::ConstNode node : nodes)
    members.insert(node.GetId());
  std::set<std::string> known;
  for (const Ort::ConstNode node : nodes) {
    // An initializer that a run may override is an input like any other.
    for (const Ort::ConstValueInfo input : valuesReadBy(node))
      if (known.insert(input.GetName()).second)
        input.IsConstantInitializer() ? writer.addWeight(input, own)
                                      : describePort(input, *own.add_input());
    writer.addNode(node, own);
    for (const Ort::ConstValueInfo output : node.GetOutputs()) {
      if (output == nullptr)
        continue;
      known.insert(output.GetName());
      if (output.IsGraphOutput() ||
          std::ranges::any_of(output.GetConsumers(), [&](const auto &reader) {
            return !members.contains(reader.node.GetId());
          }))
        describePort(output, *own.add_output());
    }
  }
  for (const onnx::ValueInfoProto &input : own.input())
    for (const onnx::TensorShapeProto::Dimension &size : input.type().tensor_type().shape().dim())
      sizeNames.insert(size.dim_param());
  bytes = model.SerializeAsString();
}

} // namespace vkmlc::provider
