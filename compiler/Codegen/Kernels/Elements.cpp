#include "compiler/Codegen/Kernels/Elements.h"

#include "compiler/Codegen/Kernels/Functions.h"
#include "compiler/Support/Errors.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace vkmlc::codegen {

using Kind = FormulaNode::Kind;

Value ElementWriter::operand(const Read &read, const Index &point, Site site, Accumulators given) {
  accumulators = std::move(given);
  const Value zero = literal(formula.nodes[read.node].type, {});
  return readOrElse(read, point, std::move(site), zero).value;
}

/// For a scaled 4-bit code around 8, the largest weight that its block can have, so that one test
/// serves the block. Any other value stands for itself.
static Value largestOfBlock(Builder &builder, const Value &value) {
  auto operandsOf = [&](const Value &result, llvm::StringRef function) {
    const Value definition = builder.definitionOf(result);
    return definition.isCallOf(definitionNamed(function)) ? llvm::to_vector<4>(definition->operands)
                                                          : Values();
  };
  const Values scaled = operandsOf(value, "orderedMul");
  const Values centred = scaled.empty() ? Values() : operandsOf(scaled[0], "orderedSub");
  if (centred.empty())
    return value;
  Value code = builder.definitionOf(centred[0]);
  while (code->op == Op::Construct)
    code = builder.definitionOf(code->operands[0]);
  const Values field = operandsOf(code, "bitfieldExtract");
  const bool isCentred =
      !field.empty() && field[0].type() == kUint && field[2] == 4 && centred[1] == 8.0F;
  return isCentred ? builder.let(scaled[1] * 8.0F) : value;
}

Values ElementWriter::packFp16(llvm::ArrayRef<Value> operands) {
  Value noted;
  for (const Value &operand : operands)
    if (const Value largest = largestOfBlock(builder, operand); noted.isNull() || largest != noted)
      noteRounded(noted = largest, {}, formula.findHeavy()->failure);
  failIfAnyOverflows();
  Values words;
  for (size_t i = 0; i < operands.size(); i += 2)
    words.push_back(memory.packFp16(operands[i], operands[i + 1]));
  return words;
}

void ElementWriter::failIf(const Value &test, const Site &site, int failure) {
  const Guard isUsed = site.all() & isStored;
  if (failure == 0 || isUsed.isAlwaysFalse())
    return;
  Value fails = builder.let(test);
  if (!isUsed.isAlwaysTrue())
    fails = fails && builder.condition(isUsed);
  builder.assign(global("failure"), choose(fails, failure, global("failure")));
  setsFailure = true;
}

void ElementWriter::noteRounded(const Value &value, const Site &site, int failure) {
  if (failure == 0 || memory.isExactFp16(value))
    return;
  // Drivers move a ReLU after the rounding, and would keep another one for this test.
  const Value definition = builder.definitionOf(value);
  const bool isRelu = definition.isCallOf(definitionNamed("relu"));
  Value &greatest = roundedSizes[{site.all() & isStored, failure, isRelu}];
  const Value size =
      isRelu ? call("positiveSize", definition->operands[0]) : call("finiteSize", value);
  greatest = builder.let(greatest.isNull() ? size : call("max", {greatest, size}));
}

/// An infinity or a NaN is stored as what it is.
void ElementWriter::failIfAnyOverflows() {
  for (const auto &[key, greatest] : std::exchange(roundedSizes, {})) {
    const auto &[isUsed, failure, isRelu] = key;
    failIf(greatest >= call(isRelu ? "positiveSize" : "finiteSize", Value(65520.0F)), {isUsed},
           failure);
  }
}

Element ElementWriter::readOrElse(const Read &read, const Index &index, Site site,
                                  const Value &otherwise) {
  const FormulaNode &source = formula.nodes[read.node];
  const Index position = compose(read.map, index);
  for (const int64_t axis : read.paddedAxes)
    site.guard.requireWithin(position[axis], source.extents[axis]);
  const bool fillsWithZero = otherwise == literal(source.type, {});
  if (site.guard.isAlwaysFalse())
    return {otherwise, fillsWithZero};
  Element inside = element(read.node, position, site);
  if (site.guard.isAlwaysTrue() || (inside.isZeroOutside && fillsWithZero))
    return inside;
  return {builder.let(ifElse(builder.condition(site.guard), inside.value, otherwise)),
          fillsWithZero};
}

Element ElementWriter::element(int node, const Index &index, const Site &site) {
  auto key = std::tuple(builder.scopeId(), node, index, site);
  if (const auto found = known.find(key); found != known.end())
    return found->second;
  Element computed = compute(formula.nodes[node], index, site);
  known.emplace(std::move(key), computed);
  return computed;
}

Element ElementWriter::compute(const FormulaNode &node, const Index &index, const Site &site) {
  auto follow = [&](const Read &read) {
    return element(read.node, compose(read.map, index), site);
  };
  if (formula.pairedAxis >= 0 && &node == formula.findHeavy()) {
    const Expr &which = index[formula.pairedAxis];
    return {which.isConstant()
                ? pair[which != 0]
                : builder.let(choose(equal(builder.integer(which), 0), pair[0], pair[1]))};
  }
  if (const auto given = accumulators.find(formula.numberOf(node)); given != accumulators.end())
    return {given->second};
  switch (node.kind) {
  case Kind::Load:
    if (node.storage.isImage())
      return memory.loadPixel(node.storage, index);
    return memory.load(node.storage, node.storage.layout.at(index), site);
  case Kind::Literal: {
    Value value = literal(node.type, node.value);
    return {value, value == literal(node.type, {})};
  }
  case Kind::Iota: {
    const Value position = builder.let(builder.integer(node.position.at(index)));
    return {builder.let(convert(ElementType::I32, node.type, position))};
  }
  case Kind::Fill:
    return readOrElse(node.reads[0], index, site, follow(node.reads[1]).value);
  case Kind::Gather:
    return gather(node, index, site);
  case Kind::Transform:
    return transform(node, index, site);
  case Kind::Reduce:
    return sumInPlace(node, index, site);
  default:
    throw InternalError("a search or a softmax has no element by itself");
  case Kind::Function:
    break;
  }
  if (node.function == Function::Copy)
    return follow(node.reads[0]);
  if (node.function == Function::Require) {
    failIf(!follow(node.reads[0]).value, site, node.failure);
    return follow(node.reads[1]);
  }
  const auto operands =
      llvm::map_to_vector(node.reads, [&](const Read &read) { return follow(read).value; });
  const ElementType operandType = formula.nodes[node.reads.back().node].type;
  return {builder.let(applyInOrder(node.function, operandType, node.type, operands, node.isExact))};
}

Element ElementWriter::sumInPlace(const FormulaNode &node, const Index &index, const Site &site) {
  if (formula.form != Formula::Form::Reduction || &node == formula.findHeavy())
    throw InternalError("a template gives no accumulator for a sum");
  Value sum;
  forEachIndex(toExtents(node.inner), [&](llvm::ArrayRef<int64_t> step) {
    Index point = index;
    point.append(step.begin(), step.end());
    const Value left = readOrElse(node.reads[0], point, site, 0.0F).value;
    const Value product = left * readOrElse(node.reads[1], point, site, 0.0F).value;
    sum = builder.let(sum.isNull() ? product : sum + product);
  });
  return {sum};
}

Element ElementWriter::transform(const FormulaNode &node, const Index &index, const Site &site) {
  const Expr row = mod(index[node.axis], node.countMatrixRows());
  if (!row.isConstant())
    throw InternalError("a schedule divides the rows of a transform");
  Value sum;
  for (auto [tap, read] : llvm::enumerate(node.reads)) {
    const float coefficient = node.matrix[row.constantPart() * node.reads.size() + tap];
    if (coefficient == 0)
      continue;
    const Value term = element(read.node, compose(read.map, index), site).value;
    if (sum.isNull())
      sum = coefficient == 1 ? term : coefficient == -1 ? -term : coefficient * term;
    else
      sum = Value::apply(coefficient < 0 ? Op::Sub : Op::Add, sum,
                         std::abs(coefficient) == 1 ? term : std::abs(coefficient) * term);
  }
  return {builder.let(sum.isNull() ? 0.0F : sum)};
}

Expr ElementWriter::pick(const FormulaNode &node, const Index &index, const Site &site) {
  const Read &indices = node.reads[1];
  const Index at = compose(indices.map, index);
  const Value given =
      builder.let(toIndex(formula.nodes[indices.node].type, element(indices.node, at, site).value));
  const Value length = builder.integer(node.inner[0]);
  const Value wrapped = builder.let(given + ifElse(given < 0, length, 0));
  failIf(as(kUint, node.isFromStart ? given : wrapped) >= as(kUint, length), site, node.failure);
  const Expr picked = builder.variable("picked", clampToAxis(wrapped, length - 1),
                                       {0, node.inner[0].range().high - 1});
  memory.noteDerived(picked, at);
  return picked;
}

Element ElementWriter::gather(const FormulaNode &node, Index index, const Site &site) {
  Expr picked = pick(node, index, site);
  if (const auto cut = piece.picked.find(formula.numberOf(node)); cut != piece.picked.end())
    picked = builder.name("picked", clamp(picked, cut->second.start, cut->second.end() - 1),
                          node.inner[0]);
  index.push_back(picked);
  return element(node.reads[0].node, compose(node.reads[0].map, index), site);
}

Guard ElementWriter::picksFromPiece(const Result &result) {
  Guard guard;
  for (const auto &[node, span] : piece.picked)
    for (const Formula::Output &output : formula.outputs)
      if (const std::optional<Index> index = formula.trace(output.node, result.index, node))
        guard.requireWithin(pick(formula.nodes[node], *index, result.site) - span.start,
                            span.length);
  return guard;
}

Guard ElementWriter::isLastPiece() const {
  Expr after;
  for (auto [span, extent] : llvm::zip_equal(piece.inner, formula.innerExtents()))
    after += extent - span.end();
  Guard isLast;
  isLast.requireNonNegative(after * -1);
  return isLast;
}

void ElementWriter::handOn(const Result &result, Store &store) {
  const FormulaNode &heavy = *formula.findHeavy();
  Expr before;
  for (const Span &span : piece.inner)
    before += span.start;
  Guard continues;
  continues.requireNonNegative(before - 1);
  Value &accumulator = accumulators.begin()->second;
  const Value earlier =
      memory.load(*store.storage, store.offset, {continues & result.isOwner}).value;
  accumulator = builder.let(ifElse(builder.condition(continues),
                                   accumulate(heavy.function, heavy.type, earlier, accumulator),
                                   accumulator));
  const Value finished = element(formula.outputs[0].node, result.index, result.site).value;
  store.value = builder.let(ifElse(builder.condition(isLastPiece()), finished, accumulator));
}

void ElementWriter::takeAccumulators(const Result &result, llvm::ArrayRef<Result> all) {
  accumulators = result.accumulators;
  if (formula.pairedAxis < 0)
    return;
  Index index = result.index;
  for (auto [which, sum] : llvm::enumerate(pair)) {
    index[formula.pairedAxis] = int64_t(which);
    const Result *found = std::ranges::find(all, index, &Result::index);
    if (found == all.end())
      throw InternalError("a schedule parts the elements of a pair");
    sum = found->accumulators.at(formula.numberOf(*formula.findHeavy()));
  }
}

void ElementWriter::store(llvm::ArrayRef<Result> results) {
  std::vector<Result> searched;
  if (const FormulaNode *node = formula.findSearch()) {
    searched = results.vec();
    search(*node, searched);
    results = searched;
  }
  const bool handsOn = lengthsOf(piece.inner) != formula.innerExtents();
  std::vector<std::vector<Store>> storesByOutput(formula.outputs.size());
  for (const Result &result : results) {
    takeAccumulators(result, results);
    isStored = result.isOwner & isLastPiece();
    const Site site{result.site.guard & result.isOwner & picksFromPiece(result),
                    result.site.liveLanes};
    for (auto [number, output, stores] : llvm::enumerate(formula.outputs, storesByOutput)) {
      if (output.isPart())
        continue;
      Store &store =
          stores.emplace_back(&output.storage, output.storage.layout.at(result.index), site);
      if (handsOn && number == 0)
        handOn(result, store);
      else
        store.value = element(output.node, result.index, result.site).value;
      noteRounded(store.value, site, output.failure);
    }
  }
  isStored = {};
  failIfAnyOverflows();
  for (const std::vector<Store> &stores : storesByOutput)
    memory.store(stores);
  for (const Formula::Output &output : formula.outputs)
    if (output.isPart())
      storePart(output, results);
}

} // namespace vkmlc::codegen
