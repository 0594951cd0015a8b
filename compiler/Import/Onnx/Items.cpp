#include "compiler/Import/Onnx/Items.h"

using namespace mlir;

namespace vkmlc {

Value Item::asTensor(StringRef name) const {
  if (kind != Kind::Tensor)
    refuse("its {0} must be a tensor", name);
  return tensor;
}

const std::vector<Value> &ItemNode::sequence(size_t position) const {
  if (position >= items.size() || items[position].kind != Item::Kind::Sequence)
    refuse("its input {0} must be a sequence", position);
  if (items[position].joined)
    throw Refusal("it needs a sequence whose length is known",
                  "fix the inputs' sizes with --dim or --shape");
  return items[position].elements;
}

Items ItemNode::call(StringRef attribute, const Items &arguments, int64_t resultCount) const {
  Items results = importNested(graph(attribute), arguments);
  if (std::ssize(results) != resultCount)
    refuse("its {0} must have {1} outputs, not {2}", attribute, resultCount, results.size());
  return results;
}

int64_t stepCount(const Expr &length) {
  const int64_t count = Node::fixedSize(length);
  if (count > kMaxUnrolled)
    throw Refusal(llvm::formatv("it has {0} steps or parts, and at most {1} are unrolled", count,
                                kMaxUnrolled),
                  "run the model on shorter pieces, and carry its state from one to the next");
  return count;
}

Value sliceAt(nn::Builder &builder, Value source, int64_t axis, const Expr &position) {
  Shape shape = nn::shapeOf(source);
  shape.erase(shape.begin() + axis);
  Index map = coordinates(std::ssize(shape));
  map.insert(map.begin() + axis, position);
  return builder.view(source, shape, map);
}

Value stack(nn::Builder &builder, ArrayRef<Value> parts, int64_t axis) {
  const int64_t rank = nn::rankOf(parts[0]);
  axis = Node::resolveAxis(axis, rank + 1);
  const auto widened = llvm::map_to_vector(parts, [&](Value part) {
    Shape shape = nn::shapeOf(part);
    if (!llvm::all_of_zip(shape, nn::shapeOf(parts[0]), mayBeEqual))
      refuse("it cannot stack shapes {0} and {1}", toString(nn::shapeOf(parts[0])),
             toString(shape));
    shape.insert(shape.begin() + axis, 1);
    return builder.reshape(part, shape);
  });
  return builder.concat(widened, axis);
}

} // namespace vkmlc
