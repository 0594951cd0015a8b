#pragma once

#include "compiler/Support/Errors.h"
#include "dialects/NN/Builder.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"

namespace onnx {
class AttributeProto;
class GraphProto;
class NodeProto;
class OpSchema;
} // namespace onnx

namespace vkmlc {

class Flow;
class ModelFile;

using nn::broadcastShapes;

/// By name, with references to a function's attributes resolved.
using Attributes = llvm::StringMap<const onnx::AttributeProto *>;

/// An ONNX node as its importer sees it. Attributes that it lacks take the schema's defaults.
/// Whatever cannot be given throws a Refusal, to which the node's name is added later.
class Node : public nn::Builder {
public:
  Node(const nn::Builder &builder, Flow &flow, const ModelFile &file, const onnx::NodeProto &proto,
       const Attributes &attributes, const onnx::OpSchema &schema, int opset,
       llvm::SmallVector<mlir::Value> inputs)
      : Builder(builder), sharedFlow(flow), file(file), proto(proto), attributes(attributes),
        schema(schema), opsetVersion(opset), inputs(std::move(inputs)) {}

  Flow &flow() const { return sharedFlow; }
  /// Of the operator's own domain.
  int opset() const { return opsetVersion; }
  int64_t outputCount() const;
  bool hasOutput(int position) const;

  mlir::Value input(size_t position) const;
  /// Null if the input is left out.
  mlir::Value optionalInput(size_t position) const {
    return position < inputs.size() ? inputs[position] : mlir::Value();
  }
  llvm::SmallVector<mlir::Value> allInputs() const;

  const onnx::OpSchema &getSchema() const { return schema; }
  /// With nulls for those that are left out.
  llvm::ArrayRef<mlir::Value> givenInputs() const { return inputs; }
  /// The same node with other inputs, for an operator that is another on converted operands.
  Node withInputs(llvm::SmallVector<mlir::Value> others) const {
    Node copy = *this;
    copy.inputs = std::move(others);
    return copy;
  }

  bool has(llvm::StringRef attribute) const { return find(attribute) != nullptr; }
  int64_t integer(llvm::StringRef attribute, std::optional<int64_t> otherwise = {}) const;
  bool flag(llvm::StringRef attribute) const { return integer(attribute, 0) != 0; }
  double real(llvm::StringRef attribute) const;
  llvm::StringRef text(llvm::StringRef attribute) const;
  /// The one of `choices` that the attribute spells. The first stands in where the opset has no
  /// such attribute.
  llvm::StringRef choice(llvm::StringRef attribute, llvm::ArrayRef<llvm::StringRef> choices) const;
  /// Given by its number, or in the oldest opsets by its name.
  ElementType elementType(llvm::StringRef attribute) const;
  /// Empty if the attribute is left out.
  Extents integers(llvm::StringRef attribute) const;
  llvm::SmallVector<double> reals(llvm::StringRef attribute) const;
  llvm::SmallVector<llvm::StringRef> texts(llvm::StringRef attribute) const;
  nn::HostTensor tensor(llvm::StringRef attribute) const;
  const onnx::GraphProto &graph(llvm::StringRef attribute) const;

  /// A list that older opsets give as the attribute `name`, and newer ones as an input, which must
  /// then be known at compile time. Empty if it is left out.
  Shape knownSizes(llvm::StringRef name, size_t position) const;
  Extents knownIntegers(llvm::StringRef name, size_t position) const;
  llvm::SmallVector<double> knownReals(llvm::StringRef name, size_t position) const;

  /// Primitives broadcast both ways, so these guard the operands that may not. They return `value`
  /// with the sizes of `shape`, but for a broadcast's axes of length 1.
  mlir::Value requireShape(llvm::StringRef name, mlir::Value value, const Shape &shape);
  mlir::Value requireBroadcast(llvm::StringRef name, mlir::Value value, const Shape &shape);
  /// A tensor of rank 0, for computing with a size.
  mlir::Value sizeAsScalar(const Expr &size, ElementType type);

  /// Names the graph input or the symbolic size that keeps `value` from being known.
  static Problem whyUnknown(llvm::StringRef name, mlir::Value value);
  [[noreturn]] static void refuseUnknown(llvm::StringRef name, mlir::Value value);
  /// Counts negative axes from the end, and refuses those out of range or repeated.
  static int64_t resolveAxis(int64_t axis, int64_t rank);
  static Extents resolveAxes(Extents axes, int64_t rank);
  /// For what cannot be worked out for a symbolic size.
  static int64_t fixedSize(const Expr &size);

private:
  const onnx::AttributeProto *find(llvm::StringRef attribute) const;
  const onnx::AttributeProto &get(llvm::StringRef attribute) const;

  Flow &sharedFlow;
  const ModelFile &file;
  const onnx::NodeProto &proto;
  const Attributes &attributes;
  const onnx::OpSchema &schema;
  int opsetVersion;
  llvm::SmallVector<mlir::Value> inputs;
};

template <typename... Args>
[[noreturn]] void refuse(const char *format, Args &&...args) {
  throw Refusal(llvm::formatv(format, std::forward<Args>(args)...).str());
}

/// The values of a node's outputs.
struct Results : llvm::SmallVector<mlir::Value, 1> {
  using SmallVector::SmallVector;
  Results(mlir::Value only) { push_back(only); }
};

/// How to expand one operator, in every opset, into primitives.
struct Importer {
  /// Outside the standard domain, the domain comes first: "com.microsoft.Gelu".
  llvm::StringLiteral opType;
  Results (*expand)(Node &);
  /// For the manual: where it falls short of ONNX's text, or decides what that leaves open.
  llvm::StringLiteral limits = "";
  /// For an operator that ONNX does not know. It has had `Finalize` called, and is never freed.
  const onnx::OpSchema &(*schema)() = nullptr;
};

/// Null if there is none.
const Importer *findImporter(llvm::StringRef opType);

/// The node as the operator `opType`, which has the same attributes.
inline mlir::Value expandAs(Node &node, llvm::StringRef opType,
                            llvm::SmallVector<mlir::Value> inputs) {
  Node plain = node.withInputs(std::move(inputs));
  return findImporter(opType)->expand(plain)[0];
}

/// Refuses the ONNX types that the compiler has no ElementType for. `owner` is what has that type.
ElementType elementTypeFromOnnx(int64_t dataType, const std::string &owner);

/// Gives `values` trailing axes of length 1, so that it starts at `axis` of a tensor of `rank`.
mlir::Value alignAt(Node &node, mlir::Value values, int64_t axis, int64_t rank);

} // namespace vkmlc
