#include "compiler/Import/GraphCut.h"

#include "compiler/Import/Import.h"
#include "compiler/Import/Onnx/ModelFile.h"
#include "compiler/Import/Onnx/Node.h"
#include "compiler/Import/Onnx/NodeOrder.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/ScopeExit.h"

using namespace mlir;

namespace vkmlc {
namespace {

using Declaration = onnx::ValueInfoProto;
using TensorType = onnx::TypeProto::Tensor;

void eraseIf(auto &field, auto isErased) {
  field.erase(std::remove_if(field.begin(), field.end(), isErased), field.end());
}

void checkExists(const onnx::GraphProto &graph, const std::string &name) {
  if (hasTensor(graph, name))
    return;
  const auto node = std::ranges::find(graph.node(), name, &onnx::NodeProto::name);
  throw Refusal("the model's main graph has no tensor named " + quote(name),
                node == graph.node().end() || node->output().empty()
                    ? ""
                    : "that is a node, whose first output is " + quote(node->output(0)));
}

/// As the nodes before it give it. Empty if they cannot be imported.
std::optional<TensorType> deriveType(ModelFile &file, const std::string &name) try {
  google::protobuf::RepeatedPtrField<Declaration> outputs;
  outputs.Add()->set_name(name);
  auto swapOutputs = [&] { file.editProto().mutable_graph()->mutable_output()->Swap(&outputs); };
  swapOutputs();
  const auto restore = llvm::make_scope_exit(swapOutputs);
  MLIRContext context(MLIRContext::Threading::DISABLED);
  const OwningOpRef<ModuleOp> module = importModel(context, file, {});
  const auto derived =
      cast<nn::TensorType>(cast<func::FuncOp>(module.get().front()).getResultTypes()[0]);
  TensorType type;
  type.set_elem_type(static_cast<int>(derived.getElementType()));
  onnx::TensorShapeProto &shape = *type.mutable_shape();
  for (const Expr &size : derived.getShape()) {
    onnx::TensorShapeProto::Dimension &dimension = *shape.add_dim();
    if (size.isConstant())
      dimension.set_dim_value(size.constantPart());
    else if (size.asAtom() && size.asAtom()->isLeaf())
      dimension.set_dim_param(size.asAtom()->name);
  }
  return type;
} catch (const Refusal &) {
  return std::nullopt;
}

Declaration declare(ModelFile &file, const std::string &name, StringRef typeName) {
  Declaration declared;
  const onnx::GraphProto &graph = file.getProto().graph();
  for (const auto *list : {&graph.value_info(), &graph.output(), &graph.input()})
    if (const auto found = std::ranges::find(*list, name, &Declaration::name); found != list->end())
      declared = *found;
  declared.set_name(name);
  TensorType &type = *declared.mutable_type()->mutable_tensor_type();
  // What a file notes of its inner tensors is often stale.
  type = deriveType(file, name).value_or(type);
  if (!typeName.empty()) {
    const auto *named =
        llvm::find_if(allElementTypes(), [&](auto &one) { return one.name == typeName; });
    if (named == allElementTypes().end())
      refuse("{0} is no element type, such as float32 or int64", quote(typeName));
    type.set_elem_type(static_cast<int>(named->type));
  }
  if (type.elem_type() == onnx::TensorProto::UNDEFINED)
    throw Refusal("the file does not tell the type of tensor " + quote(name),
                  "give it as --input-tensor NAME=float32, and its shape with --shape");
  return declared;
}

} // namespace

bool hasTensor(const onnx::GraphProto &graph, const std::string &name) {
  auto isNamed = [&](const auto &each) { return each.name() == name; };
  auto gives = [&](const onnx::NodeProto &node) { return llvm::is_contained(node.output(), name); };
  return !name.empty() &&
         (llvm::any_of(graph.input(), isNamed) || llvm::any_of(graph.initializer(), isNamed) ||
          llvm::any_of(graph.node(), gives));
}

void cutGraph(ModelFile &file, const GraphCut &cut) {
  if (cut.inputs.empty() && cut.outputs.empty())
    return;
  onnx::GraphProto &graph = *file.editProto().mutable_graph();
  std::vector<Declaration> added;
  for (const auto &[name, typeName] : cut.inputs) {
    checkExists(graph, name);
    added.push_back(declare(file, name, typeName));
  }
  if (!cut.outputs.empty())
    graph.clear_output();
  for (const std::string &name : cut.outputs) {
    checkExists(graph, name);
    if (llvm::count(cut.outputs, name) > 1)
      refuse("output {0} is named twice", quote(name));
    graph.add_output()->set_name(name);
  }

  auto isCut = [&](const auto &each) { return cut.inputs.contains(each.name()); };
  eraseIf(*graph.mutable_input(), isCut);
  eraseIf(*graph.mutable_initializer(), isCut);
  // A node may still be needed for its other outputs.
  for (onnx::NodeProto &node : *graph.mutable_node())
    for (std::string &name : *node.mutable_output())
      if (cut.inputs.contains(name))
        name += " (cut off)";

  llvm::StringSet<> needed;
  for (const Declaration &output : graph.output())
    needed.insert(output.name());
  NodeOrder().sort(graph.node(), needed);
  eraseIf(*graph.mutable_input(), [&](auto &input) { return !needed.contains(input.name()); });
  for (Declaration &input : added) {
    if (!needed.contains(input.name()))
      refuse("no output depends on tensor {0}", quote(input.name()));
    *graph.add_input() = std::move(input);
  }
}

} // namespace vkmlc
