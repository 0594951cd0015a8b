// What ONNX says of a node's operator.
#pragma once

#include "compiler/Import/Onnx/Items.h"
#include "compiler/Import/Onnx/ModelFile.h"

namespace vkmlc {

/// By domain; the standard one is "".
using Opsets = llvm::StringMap<int>;

/// "" for either name of the standard domain.
std::string canonicalDomain(const std::string &domain);
/// Adds to `opsets`, and refuses a standard one that ONNX does not have.
void readOpsets(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto> &imports,
                Opsets &opsets);

/// Null if ONNX has no such operator in that opset.
const onnx::OpSchema *registeredSchema(const onnx::NodeProto &node, int opset);
/// Models keep an operator after ONNX retires it, and mean its last definition.
int definingOpset(const onnx::NodeProto &node, int opset);

/// Primitives accept more types than operators do, and would give these some meaning.
void checkInputTypes(const onnx::OpSchema &schema, const Items &inputs);

bool hasFunctionBody(const onnx::OpSchema &schema);
/// The function by which ONNX defines the operator for this node. It lives as long as `file`.
const onnx::FunctionProto &functionBody(const onnx::OpSchema &schema, int opset,
                                        const onnx::NodeProto &node, const Attributes &attributes,
                                        const Items &inputs, const ModelFile &file);

} // namespace vkmlc
