#include "compiler/Lower/FormulaReader.h"

#include "dialects/Expr/Bounds.h"
#include "dialects/NN/Access.h"
#include "dialects/NN/HostTensor.h"
#include "dialects/NN/Locations.h"
#include "dialects/Plan/Plan.h"

using namespace mlir;

namespace vkmlc {
namespace {

using codegen::Formula;
using codegen::FormulaNode;
using codegen::Read;
using Kind = FormulaNode::Kind;

/// The axes on which `map` may leave a tensor of shape `source`.
Extents findPaddedAxes(const Index &map, const Shape &space, const Shape &source) {
  return llvm::filter_to_vector<6>(otherAxes(std::ssize(map), {}), [&](int64_t axis) {
    const Bounds bounds = boundsOver(map[axis], space);
    return !isNonNegative(bounds.low) || !isNonNegative(source[axis] - 1 - bounds.high);
  });
}

void describeSearch(Operation *op, FormulaNode &node) {
  node.inner = nn::searchedLengths(op);
  if (const auto axis = op->getAttrOfType<IntegerAttr>("axis"))
    node.axis = axis.getInt();
  if (auto merge = dyn_cast<nn::MergeOp>(op)) {
    node.kind = Kind::Merge;
    node.runLength = merge.getRun();
    node.keptLength = merge.getKept();
    node.descends = merge.getDescending();
  } else if (auto scatter = dyn_cast<nn::ScatterOp>(op)) {
    node.kind = Kind::Scatter;
    node.function = scatter.getCombiner();
  } else if (isa<nn::InvertOp>(op)) {
    node.kind = Kind::Invert;
  } else if (auto align = dyn_cast<nn::AlignOp>(op)) {
    node.kind = Kind::Align;
    node.function = align.getCombiner();
    node.axis = 3;
  } else if (auto recur = dyn_cast<nn::RecurOp>(op)) {
    node.kind = Kind::Recur;
    node.cell = findCell(recur.getCell());
  } else {
    node.kind = Kind::Suppress;
    node.axis = 2;
  }
}

class FormulaReader {
public:
  Formula read(Block &body, ArrayRef<codegen::Storage> storages) {
    const OperandRange results = body.back().getOperands();
    chooseForm(body, storages[body.getNumArguments()].layout);
    for (auto [argument, storage] : llvm::zip(body.getArguments(), storages))
      define(argument, Kind::Load).storage = storage;
    for (Operation &op : body.without_terminator())
      addOp(&op);
    // `prepare-weights` takes only results that it has shown to fit.
    const bool mayOverflow = !plan::isLoadPlan(body.getParentOp()->getParentOp());
    for (auto [value, storage] : llvm::zip_equal(results, storages.take_back(results.size())))
      addOutput(value, storage,
                storage.isFp16 && mayOverflow ? addOverflow(value.getLoc(), "a result") : 0);
    return std::move(formula);
  }

private:
  void addOutput(Value value, const codegen::Storage &storage, int failure) {
    Formula::Output output{nodes[nn::storedPart(value)], storage, failure};
    if (Operation *op = value.getDefiningOp(); op && op->hasAttr(nn::kStoredAtAttr))
      output.map = op->getAttrOfType<nn::ExprsAttr>(nn::kStoredAtAttr).getValue();
    if (auto append = value.getDefiningOp<nn::AppendOp>()) {
      const auto axis = static_cast<int64_t>(append.getAxis());
      output.appending = {{nodes[append.getStarts()], nn::operandMap(append.getStartsMutable())},
                          axis,
                          nn::shapeOf(append.getPast())[axis],
                          nn::shapeOf(value)[axis]};
    }
    formula.outputs.push_back(std::move(output));
  }

  void chooseForm(Block &body, const Expr &storedLayout) {
    const auto heavyOps = llvm::filter_to_vector(llvm::make_pointer_range(body), nn::isHeavy);
    const Shape &domain = nn::domainOf(body);
    switch (nn::kernelFormOf(heavyOps, domain).value()) {
    case nn::KernelForm::Map:
      formula = {.form = Formula::Form::Map,
                 .name = heavyOps.empty() ? "map" : heavyOps[0]->getName().stripDialect().str()};
      return;
    case nn::KernelForm::Reduction:
      formula = {.form = Formula::Form::Reduction,
                 .isMatmul = isa<nn::ContractOp>(heavyOps.back()),
                 .name = heavyOps.back()->getName().stripDialect().str()};
      if (const auto axis = heavyOps.back()->getAttrOfType<IntegerAttr>(nn::kPairedAxisAttr))
        formula.pairedAxis = axis.getInt();
      return;
    case nn::KernelForm::Attention:
      formula = {.form = Formula::Form::Attention, .name = "attention"};
      return;
    case nn::KernelForm::Rows:
      formula = {.form = Formula::Form::Rows,
                 .rowAxes = nn::rowAxesOf(heavyOps[0]),
                 .name = isa<nn::SoftmaxOp>(heavyOps[0]) ? "softmax" : "norm"};
    }
    // A row is walked in the order in which it is stored.
    auto strideOf = [&](int64_t axis) {
      Index index(domain.size(), 0);
      const Expr origin = storedLayout.at(index);
      index[axis] = 1;
      return domain[axis] == 1 ? INT64_MAX : SampleSizes{}(storedLayout.at(index) - origin);
    };
    llvm::stable_sort(formula.rowAxes,
                      [&](int64_t a, int64_t b) { return strideOf(a) > strideOf(b); });
  }

  int add(FormulaNode node) {
    formula.nodes.push_back(std::move(node));
    return static_cast<int>(formula.nodes.size()) - 1;
  }

  int addFailure(Location location, const std::string &cause) {
    formula.failures.push_back(describeFirstNode(location) + ": " + cause);
    return static_cast<int>(formula.failures.size());
  }

  int addOverflow(Location location, const std::string &what) {
    return addFailure(location, what +
                                    " overflows float16; compile with --keep-fp32 for this node, "
                                    "or with --precision fp32");
  }

  FormulaNode &define(Value value, Kind kind) {
    nodes[value] = add({kind, nn::elementTypeOf(value), nn::shapeOf(value)});
    return formula.nodes.back();
  }

  /// Index maps with symbolic sizes simplify only here, where their bounds are known.
  Read readThroughViews(Value value, const Index &map, const Shape &space) {
    if (isStatic(space) && nn::typeOf(value).isStatic())
      return {nodes[value], map};
    const nn::Viewed viewed = nn::traceViews(value);
    return {nodes[viewed.source], nn::composeOver(viewed.map, map, space)};
  }

  void addOp(Operation *op) {
    const Value result = op->getResult(0);
    if (const std::optional<nn::HostTensor> splat = nn::HostTensor::of(result))
      define(result, Kind::Literal).value = {splat->get(0)};
    else if (auto iota = dyn_cast<nn::IotaOp>(op))
      define(result, Kind::Iota).position = iota.getValue();
    else if (auto transform = dyn_cast<nn::TransformOp>(op))
      addTransform(transform);
    else if (nn::isHeavy(op) && formula.form == Formula::Form::Rows)
      addRowOp(op);
    else if (isa<nn::ReduceOp>(op) && formula.form == Formula::Form::Attention)
      define(result,
             op->getOperand(0).getDefiningOp<nn::SoftmaxOp>() ? Kind::TopWeight : Kind::Peak);
    else if (const std::optional<nn::Reduction> reduction = nn::reductionOf(op))
      addReduction(op, *reduction);
    else if (!isa<nn::AppendOp>(op))
      addPointwise(op);
  }

  void addReduction(Operation *op, const nn::Reduction &reduction) {
    FormulaNode &node = define(op->getResult(0), Kind::Reduce);
    node.function = reduction.combiner;
    if (const auto factors = op->getAttrOfType<TypeAttr>(nn::kOperandTypeAttr))
      node.operandType = nn::fromBuiltin(factors.getValue());
    if (node.operandType == ElementType::F16)
      node.failure = addOverflow(op->getLoc(), "an operand");
    node.inner = reduction.extents.empty() ? Shape{1} : reduction.extents;
    const Shape space = llvm::to_vector<4>(llvm::concat<const Expr>(node.extents, node.inner));
    auto conv = dyn_cast<nn::ConvOp>(op);
    for (auto [number, operand, map] : llvm::enumerate(op->getOperands(), reduction.operandMaps)) {
      Extents padded;
      const int64_t spatialRank = conv && number == 0 ? std::ssize(conv.getStrides()) : 0;
      for (int64_t axis = 0; axis < spatialRank; ++axis)
        if (conv.getPads()[axis] != 0 || conv.getPads()[axis + spatialRank] != 0)
          padded.push_back(axis + 2);
      node.reads.push_back(padded.empty() ? readThroughViews(operand, map, space)
                                          : Read{nodes[operand], map, padded});
    }
  }

  /// A node for each axis.
  void addTransform(nn::TransformOp op) {
    int source = nodes[op.getSource()];
    for (const int64_t axis : op.getAxes()) {
      FormulaNode node{.kind = Kind::Transform,
                       .type = ElementType::F32,
                       .extents = formula.nodes[source].extents,
                       .axis = axis,
                       .matrix = llvm::to_vector(op.getMatrix())};
      node.extents[axis] = op.getType().getShape()[axis];
      Index map = coordinates(std::ssize(node.extents));
      for (const int64_t tap : llvm::seq(op.getWindow())) {
        map[axis] = op.getWindowStart(Expr::coordinate(axis)) + tap;
        node.reads.push_back({source, map});
      }
      source = add(std::move(node));
    }
    nodes[op] = source;
  }

  void addPointwise(Operation *op) {
    FormulaNode &node = define(op->getResult(0), Kind::Function);
    const Shape &source = nn::shapeOf(op->getOperand(0));
    Shape space = node.extents;
    node.isExact = op->hasAttr(nn::kExactAttr);
    if (const auto failure = op->getAttrOfType<StringAttr>(nn::kFailureAttr))
      node.failure = addFailure(op->getLoc(), failure.str());
    if (auto softmax = dyn_cast<nn::SoftmaxOp>(op)) {
      node.kind = Kind::Softmax;
      node.orZeros = softmax.getOrZeros();
      if (const auto live = op->getAttrOfType<nn::ExprsAttr>(nn::kLiveKeysAttr))
        node.position = live.getValue()[0];
    } else if (auto gather = dyn_cast<nn::GatherOp>(op)) {
      node.kind = Kind::Gather;
      node.inner = {source[gather.getAxis()]};
      node.isFromStart = op->hasAttr(nn::kFromStartAttr);
    } else if (nn::isSearch(op)) {
      describeSearch(op, node);
    } else if (auto elementwise = dyn_cast<nn::ElementwiseOp>(op)) {
      node.function = elementwise.getFunction();
      if (op->hasAttr(nn::kOperandTypeAttr))
        node.operandType = ElementType::I8;
    } else if (!nn::isPlainView(op)) {
      node.kind = Kind::Fill;
      const Index map = nn::operandMap(op->getOpOperand(0));
      node.reads = {{nodes[op->getOperand(0)], map, findPaddedAxes(map, space, source)},
                    {nodes[op->getOperand(1)], {}}};
      return;
    }
    space.append(node.inner);
    for (OpOperand &operand : op->getOpOperands())
      node.reads.push_back(readThroughViews(operand.get(), nn::operandMap(operand), space));
  }

  /// Returns how the domain's elements read the totals of their rows.
  Read addRowTotal(Function combiner, int source) {
    const Shape domain = formula.nodes[source].extents;
    const Extents keptAxes = otherAxes(std::ssize(domain), formula.rowAxes);
    const Extents order =
        llvm::to_vector<6>(llvm::concat<const int64_t>(keptAxes, formula.rowAxes));
    const Index all = coordinates(std::ssize(domain));
    return {add({.kind = Kind::Reduce,
                 .type = formula.nodes[source].type,
                 .extents = select(domain, keptAxes),
                 .reads = {{source, select(all, invertPermutation(order))}},
                 .function = combiner,
                 .inner = select(domain, formula.rowAxes)}),
            select(all, keptAxes)};
  }

  void addRowOp(Operation *op) {
    const Value result = op->getResult(0);
    const int source = nodes[op->getOperand(0)];
    if (auto reduce = dyn_cast<nn::ReduceOp>(op)) {
      nodes[result] = addRowTotal(reduce.getCombiner(), source).node;
      return;
    }
    const Shape &domain = nn::shapeOf(result);
    const Index all = coordinates(std::ssize(domain));
    auto apply = [&](Function function, llvm::SmallVector<Read, 2> reads) {
      const ElementType type =
          info(function).isComparison ? ElementType::Bool : nn::elementTypeOf(result);
      return Read{add({Kind::Function, type, domain, std::move(reads), function}), all};
    };
    const Read weight = apply(
        Function::Exp, {apply(Function::Sub, {{source, all}, addRowTotal(Function::Max, source)})});
    const Read sum = addRowTotal(Function::Add, weight.node);
    Read share = apply(Function::Div, {weight, sum});
    if (cast<nn::SoftmaxOp>(op).getOrZeros()) {
      const Read zero{add({Kind::Literal, nn::elementTypeOf(result)}), {}};
      share = apply(Function::Select, {apply(Function::Less, {zero, sum}), share, zero});
    }
    nodes[result] = share.node;
  }

  Formula formula;
  DenseMap<Value, int> nodes;
};

} // namespace

Formula readFormula(Block &body, ArrayRef<codegen::Storage> storages) {
  return FormulaReader().read(body, storages);
}

} // namespace vkmlc
