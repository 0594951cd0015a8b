#include "compiler/Import/Signature.h"

#include "compiler/Import/Onnx/Node.h"
#include "compiler/Import/SizeFacts.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

namespace vkmlc {
namespace {

bool isFixed(const onnx::TensorShapeProto::Dimension &dimension) {
  return dimension.has_dim_value() && dimension.dim_value() >= 0;
}

GraphInput readDeclaration(const onnx::ValueInfoProto &input, bool hasBoundShape) {
  if (!input.type().has_tensor_type())
    refuse("input {0} is not a tensor", quote(input.name()));
  const onnx::TypeProto::Tensor &type = input.type().tensor_type();
  if (!type.has_shape() && !hasBoundShape)
    throw Refusal("input " + quote(input.name()) + " has no shape",
                  "give it one with --shape NAME=1x3x224x224");
  checkRank(type.shape().dim_size(), "input " + quote(input.name()));
  GraphInput declared{input.name(),
                      elementTypeFromOnnx(type.elem_type(), "input " + quote(input.name()))};
  for (const auto &dimension : type.shape().dim()) {
    std::string name = dimension.dim_param();
    if (llvm::is_contained({"", "?", "-1", "None"}, name))
      name = llvm::formatv("{0}[{1}]", input.name(), declared.shape.size());
    declared.shape.push_back(isFixed(dimension) ? dimension.dim_value() : Expr::symbol(name));
  }
  return declared;
}

/// Also notes what that makes of the input's named dimensions, which other inputs may share.
/// Exporters give one name to unrelated axes, so shapes may disagree on it, though not with --dim.
void bindShape(GraphInput &input, bool hasDeclaredShape, const Extents &extents,
               const InputBindings &bindings, std::map<std::string, Range> &dimensions) {
  auto allows = [&](const Expr &size, int64_t extent) {
    if (size.isConstant())
      return size == extent;
    const std::string &name = size.asAtom()->name;
    const Range fixed{extent, extent};
    if (const auto given = bindings.dimensions.find(name);
        given != bindings.dimensions.end() && !fixed.within(given->second.low, given->second.high))
      refuse("input {0} has {1} for dimension {2}, which --dim rules out", quote(input.name),
             extent, quote(name));
    dimensions.try_emplace(name, fixed);
    return true;
  };
  if (hasDeclaredShape && !llvm::all_of_zip(input.shape, extents, allows))
    refuse("input {0} is declared as {1}, so it cannot have shape {2}", quote(input.name),
           toString(input.shape), toString(toShape(extents)));
  input.shape = toShape(extents);
}

void checkNamesExist(const auto &bound, const llvm::StringSet<> &names, const char *what) {
  for (const std::string &name : llvm::make_first_range(bound)) {
    if (names.contains(name))
      continue;
    auto known = llvm::map_to_vector(names.keys(), quote);
    llvm::sort(known);
    throw Refusal(llvm::formatv("the model has no {0} named {1}", what, quote(name)),
                  known.empty() ? "" : "it has " + llvm::join(known, ", "));
  }
}

/// Reads a name such as "past + 2*length" in terms of the other names. One with a number added is
/// not read: exporters write "past + 1" for a length that is past + 1 only after the first run.
std::optional<Expr> parseSum(llvm::StringRef name, const std::map<std::string, Expr> &plainNames) {
  Expr sum;
  for (const llvm::StringRef term : llvm::split(name, '+')) {
    Expr product = 1;
    bool hasName = false;
    for (const llvm::StringRef factor : llvm::split(term, '*')) {
      uint16_t number = 0;
      const auto named = plainNames.find(factor.trim().str());
      if (named == plainNames.end() &&
          (factor.trim().getAsInteger(10, number) || product.divisor() > UINT16_MAX))
        return std::nullopt;
      hasName |= named != plainNames.end();
      product *= named != plainNames.end() ? named->second : number;
    }
    if (!hasName)
      return std::nullopt;
    sum += product;
  }
  return sum;
}

/// Gives each named dimension its range or its value.
std::vector<nn::SizeRule> resolveDimensions(std::vector<GraphInput> &inputs,
                                            std::map<std::string, Range> ranges,
                                            const llvm::StringSet<> &names) {
  std::map<std::string, Expr> plainNames;
  for (const llvm::StringRef name : names.keys())
    if (name.find_first_of("+*") == llvm::StringRef::npos)
      plainNames[name.str()] = Expr::symbol(name.str(), ranges[name.str()]);
  std::vector<nn::SizeRule> rules;
  for (GraphInput &input : inputs) {
    for (Expr &size : input.shape) {
      if (size.isConstant())
        continue;
      const std::string name = size.asAtom()->name;
      const std::optional<Expr> sum =
          plainNames.contains(name) ? std::nullopt : parseSum(name, plainNames);
      size = sum.value_or(Expr::symbol(name, ranges[name]));
      if (sum)
        llvm::append_range(rules, rulesForRange(*sum, name, ranges[name]));
    }
    if (!nn::hasValidSizes(input.shape))
      refuse("input {0} of shape {1} is too large", quote(input.name), toString(input.shape));
  }
  return rules;
}

} // namespace

Signature readSignature(const onnx::GraphProto &graph, const InputBindings &bindings) {
  llvm::StringSet<> weightNames, inputNames, dimensionNames;
  for (const onnx::TensorProto &weight : graph.initializer())
    weightNames.insert(weight.name());

  std::vector<GraphInput> inputs;
  std::map<std::string, Range> dimensions;
  for (const onnx::ValueInfoProto &declaration : graph.input()) {
    const std::string &name = declaration.name();
    const auto constant = bindings.constants.find(name);
    const bool isConstant = constant != bindings.constants.end();
    if (weightNames.contains(name) && !isConstant)
      continue;
    const bool isShaped = isConstant || bindings.shapes.contains(name);
    if (name.empty() || !inputNames.insert(name).second)
      refuse("input {0} has no name of its own", quote(name));
    if (isConstant && bindings.shapes.contains(name))
      refuse("input {0} has both --const and --shape", quote(name));
    GraphInput &input = inputs.emplace_back(readDeclaration(declaration, isShaped));
    for (const Expr &size : input.shape)
      if (const Atom *symbol = size.asAtom())
        dimensionNames.insert(symbol->name);
    if (isShaped)
      bindShape(input, declaration.type().tensor_type().has_shape(),
                isConstant ? constant->second.extents : bindings.shapes.at(name), bindings,
                dimensions);
    if (!isConstant)
      continue;
    const InputBindings::Constant &value = constant->second;
    if (!isStoredAlike(value.type, input.type))
      refuse("input {0} is {1}, but its constant is {2}", quote(name), info(input.type).name,
             info(value.type).name);
    const auto bytes = std::make_shared<std::vector<char>>(value.bytes);
    input.constant.emplace(input.type, value.extents, *bytes, bytes);
  }
  checkNamesExist(bindings.shapes, inputNames, "input");
  checkNamesExist(bindings.constants, inputNames, "input");
  checkNamesExist(bindings.dimensions, dimensionNames, "symbolic dimension");

  dimensions.insert(bindings.dimensions.begin(), bindings.dimensions.end());
  std::vector<nn::SizeRule> rules = resolveDimensions(inputs, dimensions, dimensionNames);
  return {std::move(inputs), std::move(rules)};
}

} // namespace vkmlc
