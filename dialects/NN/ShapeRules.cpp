// Each primitive's result type. A message here may reach the user as the fault of a model's node.

#include "dialects/NN/Cells.h"
#include "dialects/NN/NN.h"

#include "llvm/Support/FormatVariadic.h"

#include <map>

using namespace mlir;
using llvm::Expected;

namespace vkmlc::nn {
namespace {

template <typename... Args>
llvm::Error misfit(const char *format, Args &&...args) {
  return llvm::createStringError(llvm::formatv(format, std::forward<Args>(args)...).str());
}

std::string shapeText(Value value) { return toString(shapeOf(value)); }

llvm::Error checkOneElementType(ValueRange values) {
  for (const Value value : values)
    if (elementTypeOf(value) != elementTypeOf(values[0]))
      return misfit("its operands mix {0} and {1}", info(elementTypeOf(values[0])).name,
                    info(elementTypeOf(value)).name);
  return llvm::Error::success();
}

llvm::Error checkAxes(ArrayRef<int64_t> axes, int64_t rank) {
  for (const int64_t axis : axes)
    if (axis < 0 || axis >= rank || llvm::count(axes, axis) > 1)
      return misfit("axis {0} is repeated or out of range for rank {1}", axis, rank);
  return llvm::Error::success();
}

llvm::Error checkDomain(Function function, Value operand) {
  if (!info(function).accepts(elementTypeOf(operand)))
    return misfit("{0} is not defined on {1}", info(function).name,
                  info(elementTypeOf(operand)).name);
  return llvm::Error::success();
}

/// Positions along `axis` for each line of `lines`.
llvm::Error checkPositions(Value positions, Value lines, int64_t axis) {
  if (llvm::Error error = checkAxes(axis, rankOf(lines)))
    return error;
  if (elementTypeOf(positions) != ElementType::I32)
    return misfit("its positions must be int32");
  const Extents others = otherAxes(rankOf(lines), axis);
  if (rankOf(positions) != rankOf(lines) ||
      !llvm::all_of_zip(select(shapeOf(positions), others), select(shapeOf(lines), others),
                        [](const Expr &from, const Expr &to) { return from == to || from == 1; }))
    return misfit("positions of shape {0} do not fit shape {1}", shapeText(positions),
                  shapeText(lines));
  return llvm::Error::success();
}

bool usesCoordinatesPast(const Expr &expr, int64_t rank) {
  return expr.anyLeaf([&](const Atom &leaf) {
    return leaf.kind == Atom::Kind::Coordinate && leaf.position >= rank;
  });
}

} // namespace

Expected<TensorType> SizesOp::inferType() {
  const ElementType element = getType().getElementType();
  if (product(getType().getShape()) != static_cast<int64_t>(getValues().size()))
    return misfit("it needs one value for each element");
  if (element != ElementType::I64 && element != ElementType::I32)
    return misfit("its elements must be int32 or int64");
  return getType();
}

Expected<TensorType> IotaOp::inferType() {
  if (!llvm::is_contained({ElementType::I32, ElementType::I64, ElementType::F32},
                          getType().getElementType()))
    return misfit("its elements must be int32, int64 or float32");
  if (usesCoordinatesPast(getValue(), getType().getRank()))
    return misfit("its value may use only {0} coordinates", getType().getRank());
  return getType();
}

Expected<TensorType> ReshapeOp::inferType() {
  if (!mayBeEqual(product(shapeOf(getSource())), product(getType().getShape())))
    return misfit("shape {0} cannot become {1}: the numbers of elements differ",
                  shapeText(getSource()), shapeText(getResult()));
  return typeOf(getSource()).withShape(getType().getShape());
}

Expected<TensorType> TransposeOp::inferType() {
  const int64_t rank = rankOf(getSource());
  if (std::ssize(getPermutation()) != rank)
    return misfit("its permutation must have {0} axes", rank);
  if (llvm::Error error = checkAxes(getPermutation(), rank))
    return error;
  return typeOf(getSource()).withShape(select(shapeOf(getSource()), getPermutation()));
}

Expected<TensorType> BroadcastOp::inferType() {
  auto stretches = [](const Expr &from, const Expr &to) { return from == to || from == 1; };
  if (!llvm::all_of_zip(shapeOf(getSource()), getType().getShape(), stretches))
    return misfit("shape {0} does not broadcast to {1}", shapeText(getSource()),
                  shapeText(getResult()));
  return typeOf(getSource()).withShape(getType().getShape());
}

Expected<TensorType> ViewOp::inferType() {
  const TensorType source = typeOf(getSource()), result = source.withShape(getType().getShape());
  if (std::ssize(getMap()) != source.getRank() || llvm::any_of(getMap(), [&](const Expr &expr) {
        return usesCoordinatesPast(expr, result.getRank());
      }))
    return misfit("its map must lead from {0} coordinates to {1}", result.getRank(),
                  source.getRank());
  if (getFill())
    return getFill().getType() == source.withShape({})
               ? Expected<TensorType>(result)
               : misfit("its fill must be one element of the source's type");
  if (product(result.getShape()).range().low <= 0)
    return result;

  // A range is exact only for a linear map. In others, most mistakes show at a corner.
  const Index first(result.getRank(), 0);
  const Index last = llvm::map_to_vector<4>(result.getShape(), [](auto &size) { return size - 1; });
  for (auto [position, size] : llvm::zip_equal(getMap(), source.getShape())) {
    bool leaves = llvm::any_of(std::array{position.at(first), position.at(last)}, [&](auto &at) {
      return at.range().high < 0 || (at - size).range().low >= 0;
    });
    auto isLinear = [](const Term &term) {
      return term.factors.size() == 1 && term.factors[0]->kind == Atom::Kind::Coordinate;
    };
    if (result.isStatic() && llvm::all_of(position.getTerms(), isLinear))
      leaves |= !position.at(anyIndex(result.getShape())).range().within(0, size.range().high - 1);
    if (leaves)
      return misfit("it reads outside its source of shape {0}", shapeText(getSource()));
  }
  return result;
}

Expected<TensorType> GatherOp::inferType() {
  const auto axis = static_cast<int64_t>(getAxis());
  if (llvm::Error error = checkAxes(axis, rankOf(getSource())))
    return error;
  if (!llvm::is_contained({ElementType::I32, ElementType::I64}, elementTypeOf(getIndices())))
    return misfit("its indices must be int32 or int64");
  Shape shape = shapeOf(getSource());
  if (shape[axis] == 0 && !typeOf(getIndices()).isEmpty())
    return misfit("it picks from an axis of length 0");
  const Shape &picked = shapeOf(getIndices());
  shape.insert(shape.erase(shape.begin() + axis), picked.begin(), picked.end());
  return typeOf(getSource()).withShape(shape);
}

Expected<TensorType> ConcatOp::inferType() {
  if (getParts().empty())
    return misfit("it needs an operand");
  const Value first = getParts()[0];
  const auto axis = static_cast<int64_t>(getAxis());
  if (llvm::Error error = checkAxes(axis, rankOf(first)))
    return error;
  if (llvm::Error error = checkOneElementType(getParts()))
    return error;
  const Extents others = otherAxes(rankOf(first), axis);
  Shape shape = shapeOf(first);
  for (const Value part : getParts().drop_front()) {
    if (rankOf(part) != rankOf(first) || select(shapeOf(part), others) != select(shape, others))
      return misfit("shapes {0} and {1} may differ only on axis {2}", shapeText(first),
                    shapeText(part), axis);
    shape[axis] += shapeOf(part)[axis];
  }
  return typeOf(first).withShape(shape);
}

Expected<TensorType> ElementwiseOp::inferType() {
  const FunctionInfo &function = info(getFunction());
  if (getInputs().size() != function.arity)
    return misfit("{0} takes {1} operands", function.name, function.arity);
  const bool hasCondition = getFunction() == Function::Select || getFunction() == Function::Require;
  if (hasCondition && elementTypeOf(getInputs()[0]) != ElementType::Bool)
    return misfit("its condition must be bool");
  const Value last = getInputs().back();
  if (llvm::Error error = checkOneElementType(getInputs().drop_front(hasCondition ? 1 : 0)))
    return error;
  if (llvm::Error error = checkDomain(getFunction(), last))
    return error;

  Shape shape = shapeOf(getInputs()[0]);
  auto agree = [](const Expr &a, const Expr &b) { return a == b || a == 1 || b == 1; };
  for (const Value input : getInputs().drop_front()) {
    if (!llvm::all_of_zip(shape, shapeOf(input), agree))
      return misfit("shapes {0} and {1} do not broadcast", toString(shape), shapeText(input));
    for (auto [size, other] : llvm::zip_equal(shape, shapeOf(input)))
      if (size == 1)
        size = other;
  }
  ElementType element = function.isComparison ? ElementType::Bool : elementTypeOf(last);
  if (isConversion(getFunction()))
    element = getType().getElementType();
  return TensorType::get(getContext(), shape, element);
}

Expected<TensorType> ReduceOp::inferType() {
  using enum Function;
  if (!llvm::is_contained({Add, Mul, Min, Max}, getCombiner()))
    return misfit("it cannot reduce by {0}", info(getCombiner()).name);
  if (llvm::Error error = checkDomain(getCombiner(), getSource()))
    return error;
  const TensorType source = typeOf(getSource());
  if (llvm::Error error = checkAxes(getAxes(), source.getRank()))
    return error;
  return source.withShape(select(source.getShape(), otherAxes(source.getRank(), getAxes())));
}

Expected<TensorType> SoftmaxOp::inferType() {
  if (llvm::Error error = checkDomain(Function::Exp, getSource()))
    return error;
  if (llvm::Error error = checkAxes(getAxes(), rankOf(getSource())))
    return error;
  return typeOf(getSource());
}

Expected<TensorType> ContractOp::inferType() {
  if (llvm::Error error = checkOneElementType(getOperands()))
    return error;
  if (llvm::Error error = checkDomain(Function::Mul, getLhs()))
    return error;
  const Labels labels = getLabels();
  const std::string all = labels[0] + labels[1] + labels[2];
  for (const std::string &list : labels)
    for (const char label : list)
      if (llvm::count(list, label) > 1 || llvm::count(all, label) < 2)
        return misfit("label '{0}' must stand once in at least two lists", label);

  std::map<char, Expr> sizes;
  for (auto [list, operand] : llvm::zip(labels, getOperands())) {
    if (std::ssize(list) != rankOf(operand))
      return misfit("it needs a label for each axis of {0}", shapeText(operand));
    for (auto [label, size] : llvm::zip_equal(list, shapeOf(operand)))
      if (const Expr &known = sizes.try_emplace(label, size).first->second; known != size)
        return misfit("shapes {0} and {1} cannot be multiplied: {2} is not {3}",
                      shapeText(getLhs()), shapeText(getRhs()), known.plain(), size.plain());
  }
  return typeOf(getLhs()).withShape(
      llvm::map_to_vector<4>(labels[2], [&](char label) { return sizes[label]; }));
}

Expected<TensorType> ConvOp::inferType() {
  if (llvm::Error error = checkOneElementType(getOperands()))
    return error;
  if (llvm::Error error = checkDomain(Function::Mul, getInput()))
    return error;
  const Shape &input = shapeOf(getInput()), &filter = shapeOf(getFilter());
  const size_t axisCount = getStrides().size();
  if (input.size() != axisCount + 2 || filter.size() != axisCount + 2 ||
      getDilations().size() != axisCount || getPads().size() != 2 * axisCount)
    return misfit("input {0}, filter {1}, strides, dilations and pads disagree on the number of "
                  "spatial axes",
                  toString(input), toString(filter));
  const auto groups = static_cast<int64_t>(getGroups());
  auto isPositive = [](int64_t value) { return value > 0; };
  if (groups <= 0 || !llvm::all_of(getStrides(), isPositive) ||
      !llvm::all_of(getDilations(), isPositive))
    return misfit("its groups, strides and dilations must be positive");
  if (filter[1] * groups != input[1] || mod(filter[0], groups) != 0)
    return misfit("filter {0} in {1} groups does not fit the channels of input {2}",
                  toString(filter), groups, toString(input));

  Shape shape = {input[0], filter[0]};
  for (size_t axis = 0; axis < axisCount; ++axis) {
    const Expr padded = input[axis + 2] + getPads()[axis] + getPads()[axis + axisCount];
    const Expr slack = padded - (filter[axis + 2] - 1) * getDilations()[axis] - 1;
    if (slack.range().high < 0)
      return misfit("filter {0} is larger than the padded input {1}", toString(filter),
                    toString(input));
    shape.push_back(floorDiv(slack, getStrides()[axis]) + 1);
  }
  return typeOf(getInput()).withShape(shape);
}

Expected<TensorType> TransformOp::inferType() {
  Shape shape = shapeOf(getSource());
  if (llvm::Error error = checkAxes(getAxes(), std::ssize(shape)))
    return error;
  const auto rows = static_cast<int64_t>(getRows()), step = static_cast<int64_t>(getStep());
  if (elementTypeOf(getSource()) != ElementType::F32 || rows < 1 || step < 1 ||
      getMatrix().empty() || std::ssize(getMatrix()) % rows != 0)
    return misfit("it needs float32, a matrix of whole rows, and a positive step");
  for (const int64_t axis : getAxes()) {
    const Expr rest = shape[axis] - getWindow();
    if (rest.range().high < 0 || mod(rest, step) != 0)
      return misfit("its windows do not fill axis {0} of shape {1}", axis, shapeText(getSource()));
    shape[axis] = (floorDiv(rest, step) + 1) * rows;
  }
  return typeOf(getSource()).withShape(shape);
}

Expected<TensorType> MergeOp::inferType() {
  const auto axis = static_cast<int64_t>(getAxis());
  if (llvm::Error error = checkPositions(getOrder(), getKeys(), axis))
    return error;
  if (llvm::Error error = checkDomain(Function::Less, getKeys()))
    return error;
  if (getRun().range().low < 1 || getKept().range().low < 1 ||
      (getRun() * 2 - getKept()).range().high < 0)
    return misfit("it must keep from one element to two runs");
  Shape shape = shapeOf(getKeys());
  if (getType().getRank() == std::ssize(shape))
    shape[axis] = getType().getShape()[axis];
  return typeOf(getOrder()).withShape(shape);
}

Expected<TensorType> ScatterOp::inferType() {
  using enum Function;
  const auto axis = static_cast<int64_t>(getAxis());
  if (!llvm::is_contained({Copy, Add, Mul, Min, Max, And, Or}, getCombiner()))
    return misfit("it cannot combine by {0}", info(getCombiner()).name);
  if (llvm::Error error = checkDomain(getCombiner(), getBase()))
    return error;
  if (llvm::Error error = checkOneElementType({getBase(), getUpdates()}))
    return error;
  if (llvm::Error error = checkPositions(getTargets(), getBase(), axis))
    return error;
  Shape counts = shapeOf(getBase());
  counts[axis] = shapeOf(getTargets())[axis];
  if (shapeOf(getUpdates()) != counts)
    return misfit("its updates must have shape {0}", toString(counts));
  return typeOf(getBase());
}

Expected<TensorType> InvertOp::inferType() {
  const auto axis = static_cast<int64_t>(getAxis());
  if (llvm::Error error = checkPositions(getTargets(), getTargets(), axis))
    return error;
  Shape shape = shapeOf(getTargets());
  if (getType().getRank() == std::ssize(shape))
    shape[axis] = getType().getShape()[axis];
  return typeOf(getTargets()).withShape(shape);
}

Expected<TensorType> AppendOp::inferType() {
  const auto axis = static_cast<int64_t>(getAxis());
  if (llvm::Error error = checkOneElementType({getPast(), getFresh()}))
    return error;
  if (llvm::Error error = checkPositions(getStarts(), getPast(), axis))
    return error;
  Shape shape = shapeOf(getPast());
  const Extents others = otherAxes(std::ssize(shape), axis);
  if (rankOf(getFresh()) != std::ssize(shape) || getType().getRank() != std::ssize(shape) ||
      select(shapeOf(getFresh()), others) != select(shape, others) ||
      shapeOf(getStarts())[axis] != 1)
    return misfit("it cannot append {0} to {1}", toString(shapeOf(getFresh())), toString(shape));
  shape[axis] = getType().getShape()[axis];
  return typeOf(getPast()).withShape(shape);
}

Expected<TensorType> AlignOp::inferType() {
  const TensorType source = typeOf(getSource());
  if (llvm::Error error = checkOneElementType({getSource(), getBoxes()}))
    return error;
  if (getCombiner() != Function::Add && getCombiner() != Function::Max)
    return misfit("it cannot combine by {0}", info(getCombiner()).name);
  if (!isFloat(source.getElementType()) || source.getRank() != 4 || getType().getRank() != 4 ||
      rankOf(getBoxes()) != 2 || shapeOf(getBoxes())[1] != 7)
    return misfit("it needs floats of rank 4, and seven numbers for each region");
  const Shape &bins = getType().getShape();
  return source.withShape({shapeOf(getBoxes())[0], source.getShape()[1], bins[2], bins[3]});
}

Expected<TensorType> RecurOp::inferType() {
  const Cell *cell = findCell(getCell());
  if (!cell)
    return misfit("it has no cell {0}", getCell());
  if (llvm::Error error = checkOneElementType({getTerms(), getWeights(), getInitial()}))
    return error;
  Shape shape = shapeOf(getInitial());
  if (elementTypeOf(getTerms()) != ElementType::F32 || shape.size() != 4 ||
      rankOf(getTerms()) != 4 || shape[0] != cell->stateCount || !shape[3].isConstant())
    return misfit("it needs float32 of rank 4, with {0} states of a fixed width", cell->stateCount);
  const Expr steps = shapeOf(getTerms())[0], sums = shape[3] * cell->gateCount;
  if (shapeOf(getTerms()) != Shape{steps, shape[1], shape[2], sums} ||
      (shapeOf(getWeights()) != Shape{shape[1], sums, shape[3]} &&
       shapeOf(getWeights()) != Shape{shape[1], sums, shape[3] + 1}))
    return misfit("terms {0} and weights {1} do not fit states {2}", shapeText(getTerms()),
                  shapeText(getWeights()), toString(shape));
  shape.insert(shape.begin(), steps);
  return typeOf(getInitial()).withShape(shape);
}

Expected<TensorType> SuppressOp::inferType() {
  const TensorType scores = typeOf(getScores());
  const Shape &shape = scores.getShape();
  if (scores.getElementType() != ElementType::F32 || shape.size() != 3 ||
      typeOf(getCorners()) != scores.withShape({shape[0], shape[2], 4}) ||
      typeOf(getLimits()) != scores.withShape({2}))
    return misfit("it needs float32 scores of rank 3, four corners for each box, and two limits");
  return TensorType::get(getContext(), {shape[0], shape[1], getKept() + shape[2]},
                         ElementType::I32);
}

} // namespace vkmlc::nn
