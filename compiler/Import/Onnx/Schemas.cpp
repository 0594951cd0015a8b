#include "compiler/Import/Onnx/Schemas.h"

#include "compiler/Import/Onnx/SchemaTable.h"

#include "onnx/defs/schema.h"

using namespace mlir;

namespace vkmlc {
namespace {

/// Unset for what is not a tensor.
onnx::TypeProto describeType(const Item &item) {
  onnx::TypeProto type;
  if (!item.tensor)
    return type;
  type.mutable_tensor_type()->set_elem_type(static_cast<int>(nn::elementTypeOf(item.tensor)));
  onnx::TensorShapeProto *shape = type.mutable_tensor_type()->mutable_shape();
  for (const Expr &size : nn::shapeOf(item.tensor)) {
    onnx::TensorShapeProto::Dimension *dimension = shape->add_dim();
    if (size.isConstant())
      dimension->set_dim_value(size.constantPart());
  }
  return type;
}

/// The last of `versions` that is no later than `opset`, or 0.
int latestUpTo(const std::vector<int> &versions, int opset) {
  int latest = 0;
  for (const int version : versions)
    if (version <= opset)
      latest = std::max(latest, version);
  return latest;
}

} // namespace

std::string canonicalDomain(const std::string &domain) { return domain == "ai.onnx" ? "" : domain; }

void readOpsets(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto> &imports,
                Opsets &opsets) {
  for (const onnx::OperatorSetIdProto &opset : imports) {
    const std::string domain = canonicalDomain(opset.domain());
    if (domain.empty() && opset.version() > kNewestOpset)
      throw Refusal(llvm::formatv("opset {0} is newer than this compiler knows", opset.version()),
                    llvm::formatv("export the model with opset {0} or lower", kNewestOpset));
    if (domain.empty() && opset.version() < 0)
      refuse("there is no opset {0}", opset.version());
    opsets[domain] = static_cast<int>(std::clamp<int64_t>(opset.version(), 0, INT_MAX));
  }
}

const onnx::OpSchema *registeredSchema(const onnx::NodeProto &node, int opset) {
  return findSchema(canonicalDomain(node.domain()), node.op_type(), opset);
}

int definingOpset(const onnx::NodeProto &node, int opset) {
  // ONNX Runtime has these in every opset, and its optimiser writes the first.
  for (const auto &[opType, since] : {std::pair("LayerNormalization", 17), {"ThresholdedRelu", 10}})
    if (canonicalDomain(node.domain()).empty() && node.op_type() == opType)
      return std::max(opset, since);
  const onnx::OpSchema *schema = registeredSchema(node, opset);
  if (!schema || !schema->Deprecated())
    return opset;
  if (registeredSchema(node, schema->SinceVersion() - 1))
    return schema->SinceVersion() - 1;
  // A first version that was withdrawn is read by the schema of its successor.
  for (int later = opset; later <= kNewestOpset; ++later)
    if (!registeredSchema(node, later)->Deprecated())
      return later;
  throw Refusal("ONNX has withdrawn this operator", "export the model with a later opset");
}

void checkInputTypes(const onnx::OpSchema &schema, const Items &inputs) {
  for (auto [position, input] : llvm::enumerate(inputs)) {
    if (input.kind == Item::Kind::Omitted)
      continue;
    std::string what = "an empty optional", spelling = "optional(";
    if (input.kind == Item::Kind::Sequence) {
      what = "a sequence";
      spelling = "seq(";
    } else if (input.tensor) {
      const ElementType type = nn::elementTypeOf(input.tensor);
      const std::string name(onnx::TensorProto::DataType_Name(static_cast<int>(type)));
      what = info(type).name;
      spelling = "tensor(" + StringRef(name).lower() + ")";
    }
    auto fits = [&](const std::string *allowed) {
      return allowed->starts_with(spelling) || allowed->starts_with("optional(" + spelling);
    };
    const auto &parameter = schema.inputs()[std::min(position, schema.inputs().size() - 1)];
    if (llvm::none_of(parameter.GetTypes(), fits))
      refuse("ONNX does not allow {0} for its input {1}", what, quote(parameter.GetName()));
  }
}

bool hasFunctionBody(const onnx::OpSchema &schema) {
  return schema.HasFunction() || schema.HasContextDependentFunction();
}

const onnx::FunctionProto &functionBody(const onnx::OpSchema &schema, int opset,
                                        const onnx::NodeProto &node, const Attributes &attributes,
                                        const Items &inputs, const ModelFile &file) {
  // A body is read in the opset that it was written for, which may be later than the model's.
  if (schema.HasFunction()) {
    const std::vector<int> versions = schema.function_opset_versions();
    return *schema.GetFunction(std::max(latestUpTo(versions, opset), versions.front()));
  }
  std::vector<onnx::TypeProto> types;
  onnx::NodeProto resolved = node;
  for (auto [position, input] : llvm::enumerate(inputs)) {
    types.push_back(describeType(input));
    if (input.kind == Item::Kind::Omitted)
      resolved.mutable_input(static_cast<int>(position))->clear();
  }
  resolved.clear_attribute();
  for (const auto &[name, attribute] : attributes)
    (*resolved.add_attribute() = *attribute).set_name(name.str());
  const std::vector<int> versions = schema.context_dependent_function_opset_versions();
  onnx::FunctionProto body;
  try {
    if (schema.BuildContextDependentFunction(
            onnx::FunctionBodyBuildContextImpl(resolved, types), body,
            std::max(latestUpTo(versions, opset), versions.front())))
      return file.adopt(std::move(body));
  } catch (const std::exception &error) {
    refuse("it breaks ONNX's rules: {0}", quote(error.what()));
  }
  refuse("ONNX does not define it for these inputs and attributes");
}

} // namespace vkmlc
