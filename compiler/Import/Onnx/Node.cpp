#include "compiler/Import/Onnx/Node.h"

#include "compiler/Import/Onnx/ModelFile.h"
#include "dialects/NN/Fold.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "onnx/defs/schema.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace vkmlc {
namespace {

constexpr const char *kFixSizes =
    "fix the inputs' sizes with --dim or --shape, or with --const the values that give it";

} // namespace

Problem Node::whyUnknown(StringRef name, Value value) {
  const std::string cause = "its " + name.str() + " must be known at compile time";
  llvm::SetVector<Value> sources;
  sources.insert(value);
  for (size_t next = 0; next < sources.size(); ++next) {
    if (auto argument = dyn_cast<BlockArgument>(sources[next])) {
      auto function = dyn_cast_or_null<func::FuncOp>(argument.getOwner()->getParentOp());
      if (!function)
        return {cause + ", but it changes from one step of a loop to the next"};
      const StringRef input =
          function.getArgAttrOfType<StringAttr>(argument.getArgNumber(), nn::kNameAttr);
      return {cause + ", but it depends on graph input " + quote(input),
              "give that input a value with --const NAME=FILE.npy"};
    }
    if (isa<nn::IfOp, nn::LoopOp, nn::SeedOp>(sources[next].getDefiningOp()))
      return {cause + ", but it depends on a branch, a loop or random numbers"};
    if (auto sizes = sources[next].getDefiningOp<nn::SizesOp>())
      return {cause + ", but it depends on " + toString(sizes.getValues()), kFixSizes};
    sources.insert_range(sources[next].getDefiningOp()->getOperands());
  }
  return {cause + ", as a short list"};
}

void Node::refuseUnknown(StringRef name, Value value) {
  throw Refusal(std::vector{whyUnknown(name, value)});
}

int64_t Node::outputCount() const { return proto.output_size(); }

bool Node::hasOutput(int position) const {
  return position < proto.output_size() && !proto.output(position).empty();
}

Value Node::input(size_t position) const {
  if (!optionalInput(position))
    refuse("its input {0} is missing", position);
  return inputs[position];
}

SmallVector<Value> Node::allInputs() const {
  return llvm::map_to_vector(llvm::seq(inputs.size()), [&](size_t i) { return input(i); });
}

const onnx::AttributeProto *Node::find(StringRef attribute) const {
  if (const onnx::AttributeProto *own = attributes.lookup(attribute))
    return own;
  const auto declared = schema.attributes().find(attribute.str());
  if (declared == schema.attributes().end() || !declared->second.default_value.has_type())
    return nullptr;
  return &declared->second.default_value;
}

const onnx::AttributeProto &Node::get(StringRef attribute) const {
  if (!has(attribute))
    refuse("its attribute {0} is missing", attribute);
  return *find(attribute);
}

int64_t Node::integer(StringRef attribute, std::optional<int64_t> otherwise) const {
  return otherwise && !has(attribute) ? *otherwise : get(attribute).i();
}

double Node::real(StringRef attribute) const { return get(attribute).f(); }

StringRef Node::text(StringRef attribute) const { return get(attribute).s(); }

StringRef Node::choice(StringRef attribute, ArrayRef<StringRef> choices) const {
  if (!has(attribute) || get(attribute).s().empty())
    return choices.front();
  const StringRef given = get(attribute).s();
  if (!llvm::is_contained(choices, given))
    refuse("its {0} {1} is none of {2}", attribute, quote(given), llvm::join(choices, ", "));
  return given;
}

ElementType Node::elementType(StringRef attribute) const {
  const onnx::AttributeProto &given = get(attribute);
  onnx::TensorProto::DataType named = onnx::TensorProto::UNDEFINED;
  const bool isNamed = onnx::TensorProto::DataType_Parse(given.s(), &named);
  return elementTypeFromOnnx(isNamed ? int64_t{named} : given.i(), "its result");
}

Extents Node::integers(StringRef attribute) const {
  return has(attribute) ? llvm::to_vector<6>(get(attribute).ints()) : Extents();
}

SmallVector<double> Node::reals(StringRef attribute) const {
  return has(attribute) ? llvm::to_vector_of<double>(get(attribute).floats())
                        : SmallVector<double>();
}

SmallVector<StringRef> Node::texts(StringRef attribute) const {
  return has(attribute) ? llvm::to_vector_of<StringRef>(get(attribute).strings())
                        : SmallVector<StringRef>();
}

nn::HostTensor Node::tensor(StringRef attribute) const {
  return file.readTensor(get(attribute).t());
}

const onnx::GraphProto &Node::graph(StringRef attribute) const { return get(attribute).g(); }

Shape Node::knownSizes(StringRef name, size_t position) const {
  const Value value = optionalInput(position);
  std::optional<Shape> sizes = value ? nn::knownIntegers(value) : toShape(integers(name));
  if (!sizes)
    refuseUnknown(name, value);
  // Exporters write the ends of int64 for "to the end". No axis is longer than this.
  for (Expr &size : *sizes)
    if (size.isConstant())
      size = std::clamp(size.constantPart(), -kMaxExtent - 1, kMaxExtent + 1);
  return *sizes;
}

Extents Node::knownIntegers(StringRef name, size_t position) const {
  return llvm::map_to_vector<6>(knownSizes(name, position), fixedSize);
}

SmallVector<double> Node::knownReals(StringRef name, size_t position) const {
  const Value value = optionalInput(position);
  if (!value)
    return reals(name);
  const std::optional<nn::HostTensor> known = nn::HostTensor::of(value);
  if (!known || known->getElementCount() > nn::kMaxListLength)
    refuseUnknown(name, value);
  return llvm::map_to_vector(llvm::seq(known->getElementCount()), [&](int64_t offset) {
    return known->get(offset).toDouble(known->getType());
  });
}

int64_t Node::resolveAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    refuse("axis {0} is out of range for rank {1}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Extents Node::resolveAxes(Extents axes, int64_t rank) {
  for (int64_t &axis : axes)
    axis = resolveAxis(axis, rank);
  for (const int64_t axis : axes)
    if (llvm::count(axes, axis) > 1)
      refuse("axis {0} is given twice", axis);
  return axes;
}

int64_t Node::fixedSize(const Expr &size) {
  if (!size.isConstant())
    throw Refusal("it needs a fixed size where it has " + size.plain(), kFixSizes);
  return size.constantPart();
}

ElementType elementTypeFromOnnx(int64_t dataType, const std::string &owner) {
  for (const ElementTypeInfo &element : allElementTypes())
    if (static_cast<int64_t>(element.type) == dataType)
      return element.type;
  const std::string name(llvm::isInt<32>(dataType)
                             ? onnx::TensorProto::DataType_Name(static_cast<int>(dataType))
                             : "");
  throw Refusal(owner + " has the unsupported element type " +
                    (name.empty() ? std::to_string(dataType) : name),
                "export the model in float32");
}

Value Node::requireShape(StringRef name, Value value, const Shape &shape) {
  if (!llvm::all_of_zip(nn::shapeOf(value), shape, mayBeEqual))
    refuse("its {0} must have shape {1}, not {2}", name, toString(shape),
           toString(nn::shapeOf(value)));
  return conform(value, shape);
}

Value Node::requireBroadcast(StringRef name, Value value, const Shape &shape) {
  Shape own = nn::shapeOf(value);
  bool fits = own.size() <= shape.size();
  for (auto [size, wanted] : llvm::zip(llvm::reverse(own), llvm::reverse(shape))) {
    fits &= mayBeEqual(size, wanted) || mayBeEqual(size, 1);
    size = size == 1 ? size : wanted;
  }
  if (!fits)
    refuse("its {0} of shape {1} does not broadcast to {2}", name, toString(nn::shapeOf(value)),
           toString(shape));
  return broadcast(value, own);
}

Value Node::sizeAsScalar(const Expr &size, ElementType type) {
  return cast(size.isConstant() ? sizes({size}, {}) : iota(size, {}, ElementType::I32), type);
}

Value alignAt(Node &node, Value values, int64_t axis, int64_t rank) {
  Shape shape = nn::shapeOf(values);
  if (axis + std::ssize(shape) > rank)
    refuse("shape {0} does not fit at axis {1} of a tensor of rank {2}", toString(shape), axis,
           rank);
  shape.resize(rank - axis, 1);
  return node.reshape(values, shape);
}

} // namespace vkmlc
