#include "dialects/NN/Access.h"

#include "dialects/Expr/Bounds.h"

using namespace mlir;

namespace vkmlc::nn {
namespace {

/// Maps runs of axes with equal products separately, which keeps the other axes' indices plain.
Index reshapeMap(ArrayRef<Expr> from, ArrayRef<Expr> to) {
  const Index index = coordinates(std::ssize(from));
  Index map;
  size_t fromStart = 0;
  for (size_t fromEnd = 1; fromEnd <= from.size(); ++fromEnd) {
    const ArrayRef<Expr> run = from.slice(fromStart, fromEnd - fromStart);
    const ArrayRef<Expr> rest = to.drop_front(map.size());
    for (size_t length = fromEnd == from.size() ? rest.size() : 1; length <= rest.size();
         ++length) {
      // A guard vouches for the last run.
      if (fromEnd != from.size() && product(rest.take_front(length)) != product(run))
        continue;
      const Expr offset = linearize(ArrayRef(index).slice(fromStart, run.size()), run);
      map.append(delinearize(offset, rest.take_front(length)));
      fromStart = fromEnd;
      break;
    }
  }
  map.resize(to.size());
  return map;
}

Index gatherMap(GatherOp op, bool ofSource) {
  const auto axis = static_cast<int64_t>(op.getAxis());
  const int64_t pickedRank = rankOf(op.getIndices()), rank = op.getType().getRank();
  if (!ofSource)
    return coordinates(pickedRank, axis);
  Index map = coordinates(axis);
  map.push_back(Expr::coordinate(rank));
  map.append(coordinates(rank - axis - pickedRank, axis + pickedRank));
  return map;
}

Index searchMap(OpOperand &operand) {
  Operation *op = operand.getOwner();
  const Shape &source = shapeOf(operand.get());
  const int64_t rank = std::ssize(source), number = operand.getOperandNumber();
  const Index d = coordinates(8);
  if (isa<SuppressOp>(op))
    return std::array{Index{d[0], d[1], d[3]}, Index{d[0], d[3], d[4]},
                      Index{mod(d[4], 2)}}[number];
  if (isa<AlignOp>(op))
    return std::array{Index{d[4], d[1], d[5], d[6]}, Index{d[0], d[7]}}[number];
  if (isa<RecurOp>(op))
    return std::array{Index{d[0], d[2], d[3], d[5]}, Index{d[2], d[5], d[6]},
                      Index{d[1], d[2], d[3], d[4]}}[number];
  Index map = coordinates(rank);
  for (auto [position, size] : llvm::zip_equal(map, source))
    if (size == 1)
      position = 0;
  if (auto merge = dyn_cast<MergeOp>(op))
    map[merge.getAxis()] = Expr::coordinate(rank + number);
  else if (auto invert = dyn_cast<InvertOp>(op))
    map[invert.getAxis()] = Expr::coordinate(rank);
  else if (number > 0)
    map[cast<ScatterOp>(op).getAxis()] = Expr::coordinate(rank);
  return map;
}

Reduction describe(ReduceOp op) {
  Extents order = otherAxes(rankOf(op.getSource()), op.getAxes());
  llvm::append_range(order, op.getAxes());
  return {op.getCombiner(),
          select(shapeOf(op.getSource()), op.getAxes()),
          {select(coordinates(std::ssize(order)), invertPermutation(order))}};
}

Reduction describe(ContractOp op) {
  const ContractOp::Labels labels = op.getLabels();
  Reduction reduction{Function::Add};
  std::string order = labels[2];
  for (auto [label, size] : llvm::zip_equal(labels[0], shapeOf(op.getLhs()))) {
    if (!llvm::is_contained(order, label)) {
      order += label;
      reduction.extents.push_back(size);
    }
  }
  for (const std::string &list : ArrayRef(labels).drop_back())
    reduction.operandMaps.push_back(llvm::map_to_vector<4>(
        list, [&](char label) { return Expr::coordinate(order.find(label)); }));
  return reduction;
}

/// The channel varies fastest, since that is how activations lie in memory.
Reduction describe(ConvOp op) {
  const Shape &filter = shapeOf(op.getFilter());
  const int64_t rank = std::ssize(filter);
  const Index result = coordinates(rank), window = coordinates(rank - 2, rank);
  const Expr channel = Expr::coordinate(2 * rank - 2);
  const auto groups = static_cast<int64_t>(op.getGroups());
  const Expr group = groups == 1 ? 0 : floorDiv(result[1], floorDiv(filter[0], groups));

  Index inputMap = {result[0], group * filter[1] + channel}, filterMap = {result[1], channel};
  for (auto [axis, tap] : llvm::enumerate(window)) {
    inputMap.push_back(result[axis + 2] * op.getStrides()[axis] + tap * op.getDilations()[axis] -
                       op.getPads()[axis]);
    filterMap.push_back(tap);
  }
  Shape extents(filter.begin() + 2, filter.end());
  extents.push_back(filter[1]);
  return {Function::Add, extents, {inputMap, filterMap}};
}

} // namespace

Value rearrangedBase(Value value) {
  while (isRearrangement(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

Viewed traceViews(Value value) {
  const Shape &shape = shapeOf(value);
  Viewed viewed{value, coordinates(std::ssize(shape))};
  for (int depth = 0; depth < kMaxViewDepth && isPlainView(viewed.source.getDefiningOp());
       ++depth) {
    OpOperand &source = viewed.source.getDefiningOp()->getOpOperand(0);
    viewed = {source.get(), composeOver(operandMap(source), viewed.map, shape)};
  }
  return viewed;
}

Index composeOver(const Index &map, const Index &inner, const Shape &shape) {
  return llvm::map_to_vector<4>(
      map, [&](const Expr &expr) { return simplifyOver(expr.at(inner), shape); });
}

Index operandMap(OpOperand &operand) {
  Operation *op = operand.getOwner();
  const Shape &source = shapeOf(operand.get()), &result = shapeOf(op->getResult(0));
  if (isa<ReshapeOp>(op))
    return reshapeMap(result, source);
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return select(coordinates(std::ssize(result)), invertPermutation(transpose.getPermutation()));
  if (auto view = dyn_cast<ViewOp>(op))
    return operand.getOperandNumber() == 0 ? view.getMap() : Index{};
  if (auto gather = dyn_cast<GatherOp>(op))
    return gatherMap(gather, operand.getOperandNumber() == 0);
  if (isSearch(op))
    return searchMap(operand);
  if (isa<AppendOp>(op) && operand.getOperandNumber() < 2)
    return coordinates(std::ssize(source));
  assert((isa<AppendOp, BroadcastOp, ElementwiseOp, SoftmaxOp>(op)));
  Index map = coordinates(std::ssize(source));
  for (auto [position, from, to] : llvm::zip_equal(map, source, result))
    if (from != to)
      position = 0;
  return map;
}

Shape searchedLengths(Operation *search) {
  const Shape &first = shapeOf(search->getOperand(0));
  if (auto merge = dyn_cast<MergeOp>(search))
    return {first[merge.getAxis()], shapeOf(merge.getKeys())[merge.getAxis()]};
  if (auto scatter = dyn_cast<ScatterOp>(search))
    return {shapeOf(scatter.getTargets())[scatter.getAxis()]};
  if (auto invert = dyn_cast<InvertOp>(search))
    return {first[invert.getAxis()]};
  if (auto align = dyn_cast<AlignOp>(search))
    return {first[0], first[2], first[3], shapeOf(align.getBoxes())[1]};
  if (auto recur = dyn_cast<RecurOp>(search))
    return select(shapeOf(recur.getWeights()), {1, 2});
  return {first[2], 4};
}

Index inverseMap(Operation *rearrangement) {
  const Shape &source = shapeOf(rearrangement->getOperand(0));
  if (auto transpose = dyn_cast<TransposeOp>(rearrangement))
    return select(coordinates(std::ssize(source)), transpose.getPermutation());
  return reshapeMap(source, shapeOf(rearrangement->getResult(0)));
}

std::optional<Reduction> reductionOf(Operation *op) {
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return describe(reduce);
  if (auto contract = dyn_cast<ContractOp>(op))
    return describe(contract);
  if (auto conv = dyn_cast<ConvOp>(op))
    return describe(conv);
  return std::nullopt;
}

Extents rowAxesOf(Operation *op) {
  auto reduce = dyn_cast<ReduceOp>(op);
  Extents axes(reduce ? reduce.getAxes() : cast<SoftmaxOp>(op).getAxes());
  llvm::sort(axes);
  return axes;
}

Value storedPart(Value result) {
  auto append = result.getDefiningOp<AppendOp>();
  return append ? append.getFresh() : result;
}

const Shape &domainOf(Block &body) {
  const Value first = body.back().getOperand(0);
  const auto contracts = llvm::to_vector(body.getOps<ContractOp>());
  Operation *op = first.getDefiningOp();
  return shapeOf(op && op->hasAttr(kStoredAtAttr) && !contracts.empty()
                     ? contracts.back()->getResult(0)
                     : storedPart(first));
}

std::optional<KernelForm> kernelFormOf(ArrayRef<Operation *> heavyOps, const Shape &stored) {
  if (heavyOps.empty())
    return KernelForm::Map;
  if (llvm::all_of(heavyOps, [&](Operation *op) {
        return isa<ReduceOp, SoftmaxOp>(op) && shapeOf(op->getOperand(0)) == stored &&
               rowAxesOf(op) == rowAxesOf(heavyOps[0]);
      }))
    return KernelForm::Rows;
  if (heavyOps.size() >= 3 && isa<ContractOp>(heavyOps[0]) && isa<SoftmaxOp>(heavyOps[1]) &&
      isa<ContractOp>(heavyOps[2]) && shapeOf(heavyOps[2]->getResult(0)) == stored &&
      (heavyOps.size() == 3 || (heavyOps[1]->hasAttr(kLiveKeysAttr) &&
                                llvm::all_of(heavyOps.drop_front(3), llvm::IsaPred<ReduceOp>))))
    return KernelForm::Attention;
  if (shapeOf(heavyOps.back()->getResult(0)) != stored)
    return std::nullopt;
  if (heavyOps.size() == 1)
    return isSearch(heavyOps[0]) || isa<TransformOp>(heavyOps[0]) ? KernelForm::Map
                                                                  : KernelForm::Reduction;
  if (heavyOps.size() == 2 && llvm::all_of(heavyOps, llvm::IsaPred<ConvOp>) &&
      cast<ConvOp>(heavyOps[0]).getGroups() > 1)
    return KernelForm::Reduction; // The first, a depthwise one, is computed in the second's loads.
  if (llvm::all_of(heavyOps, llvm::IsaPred<ContractOp, ReduceOp>) &&
      llvm::all_of(heavyOps, [&](Operation *op) {
        const Shape &own = shapeOf(op->getResult(0));
        return (own == stored || product(own) == 1) &&
               reductionOf(op)->extents == reductionOf(heavyOps.back())->extents;
      }))
    return KernelForm::Reduction;
  return std::nullopt;
}

} // namespace vkmlc::nn
