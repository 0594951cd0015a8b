#include "compiler/Codegen/Kernels/KernelBuilder.h"

#include "dialects/Expr/Bounds.h"

namespace vkmlc::codegen {

Expr KernelBuilder::asVariable(Range range, llvm::function_ref<Value()> define) {
  range = {std::max(range.low, -kMaxExtent), std::min(range.high, kMaxExtent)};
  return range.low >= range.high ? range.low : Expr::variable(define()->variable->name, range);
}

Expr KernelBuilder::variable(llvm::StringRef stem, const Value &value, Range range) {
  return asVariable(range, [&] { return letAt(depth(), value, stem); });
}

Expr KernelBuilder::hoistedVariable(llvm::StringRef stem, const Value &value, Range range) {
  return asVariable(range, [&] { return hoist(value, stem); });
}

Expr KernelBuilder::name(llvm::StringRef stem, const Expr &value, const Expr &extent) {
  const Range range{std::max<int64_t>(value.range().low, 0),
                    std::min(value.range().high, extent.range().high - 1)};
  if (value.isConstant() || (value.asAtom() && value.asAtom()->isLeaf() && range == value.range()))
    return value;
  return hoistedVariable(stem, integer(value), range);
}

Value KernelBuilder::sizeConstant(size_t number) {
  return {{Variable::Kind::PushConstant, "size" + std::to_string(number)}, kInt};
}

Value KernelBuilder::uniform(const char *name, size_t number) const {
  const Value all({Variable::Kind::UniformBuffer, name, {16}, options.uniformBinding}, kIvec4);
  return all[int64_t(number / 4)][int64_t(number % 4)];
}

Expr KernelBuilder::pushed(const Expr &size) {
  if (size.isConstant())
    return size;
  const Shape &counts = options.counts;
  if (const int64_t number = llvm::find(counts, size) - counts.begin();
      number < std::ssize(counts)) {
    hasReadCounts = true;
    return hoistedVariable("n", uniform("counts", number), size.range());
  }
  if (dependsOnAny(size, counts))
    return hoistedVariable("n", integer(size), size.range());
  const size_t number = llvm::find(sizes, size) - sizes.begin();
  if (number == sizes.size())
    sizes.push_back(size);
  // Read outside any loop, or lavapipe would carry it round the loop in a vector.
  const bool isBuffered = options.buffersSizes && size != firstGroup();
  return hoistedVariable("n", isBuffered ? uniform("sizes", number) : sizeConstant(number),
                         size.range());
}

size_t KernelBuilder::depthOf(const Expr &expr) const {
  size_t deepest = 0;
  expr.anyLeaf([&](const Atom &leaf) {
    if (leaf.kind == Atom::Kind::Variable)
      deepest = std::max(deepest, variables.at(leaf.name).depth);
    return false;
  });
  return deepest;
}

Value KernelBuilder::atom(const Atom &atom) {
  if (atom.kind == Atom::Kind::Variable)
    return variables.at(atom.name).variable;
  if (atom.isSize() &&
      (atom.isLeaf() || !(options.derivesSizes || dependsOnAny(atom.toExpr(), options.counts))))
    return integer(pushed(atom.toExpr()));
  if (atom.kind != Atom::Kind::Min && atom.kind != Atom::Kind::Max)
    return hoist(divide(atom));
  return hoist(
      call(atom.kind == Atom::Kind::Min ? "min" : "max", {integer(atom.lhs), integer(atom.rhs)}));
}

/// GLSL leaves negative operands undefined.
Value KernelBuilder::divide(const Atom &atom) {
  constexpr int64_t kMaxLift = int64_t{1} << 30;
  const bool divides = atom.kind == Atom::Kind::FloorDiv;
  const int64_t deficit = std::max<int64_t>(-atom.lhs.range().low, 0);
  const Value divisor = integer(atom.rhs);
  if (deficit == 0 || (atom.rhs.isConstant() && deficit <= kMaxLift)) {
    const int64_t lift =
        deficit == 0 ? 0 : llvm::divideCeilSigned(deficit, atom.rhs.constantPart());
    const Value lifted = as(kUint, integer(atom.lhs + atom.rhs * lift));
    const Value value =
        as(kInt, Value::apply(divides ? Op::Div : Op::Rem, lifted, as(kUint, divisor)));
    return divides && lift != 0 ? value - lift : value;
  }
  // The complement of a negative number is not negative, and complementing rounds down.
  const Value dividend = hoist(integer(atom.lhs)), sign = dividend >> 31;
  const Value quotient = as(kInt, as(kUint, dividend ^ sign) / as(kUint, divisor)) ^ sign;
  return divides ? quotient : dividend - quotient * divisor;
}

/// Names the size that multiplies each variable, which a polynomial would spread over many terms.
Expr KernelBuilder::gatherSizes(const Expr &expr) {
  if (!expr.anyLeaf([](const Atom &leaf) { return leaf.isSize(); }))
    return expr;
  Expr gathered;
  for (const auto &[varying, weight] : splitBySizes(expr)) {
    if (varying == 1 || weight.isConstant()) {
      gathered += varying * weight;
      continue;
    }
    const Expr stride = floorDiv(weight, weight.divisor());
    gathered += varying * hoistedVariable("n", integer(stride), {-kMaxExtent, kMaxExtent}) *
                weight.divisor();
  }
  return gathered;
}

Value KernelBuilder::sumOfTerms(const Expr &expr) {
  const size_t deepest = depthOf(expr);
  Expr outer;
  for (const Term &term : expr.getTerms())
    if (depthOf(Expr(term)) < deepest)
      outer += Expr(term);
  Value sum = outer.isConstant() ? Value() : sumOfTerms(outer);
  const Expr inner = expr - outer;
  for (const Term &term : inner.getTerms()) {
    const bool isNegative = term.coefficient < 0;
    Value product = atom(*term.factors[0]);
    if (sum.isNull() && isNegative)
      product = -product;
    for (const auto &factor : llvm::drop_begin(term.factors))
      product = product * atom(*factor);
    // A stride can be beyond 32 bits only on an axis that is then empty, and ints wrap.
    if (std::abs(term.coefficient) != 1)
      product = product * static_cast<int32_t>(std::abs(term.coefficient));
    sum = sum.isNull() ? product : Value::apply(isNegative ? Op::Sub : Op::Add, sum, product);
  }
  return expr.asAtom() ? sum : hoist(sum);
}

Value KernelBuilder::integer(const Expr &expr) {
  const int64_t constant = expr.constantPart();
  if (expr.isConstant())
    return constant;
  const Value terms = sumOfTerms(gatherSizes(expr - constant));
  return constant == 0 ? terms : constant < 0 ? terms - -constant : terms + constant;
}

Value KernelBuilder::condition(const Guard &guard) {
  Value all;
  for (const Expr &bound : guard.getBounds()) {
    const int64_t constant = bound.constantPart();
    const Expr terms = bound - constant;
    const bool isUpper = !terms.isConstant() && terms.getTerms()[0].coefficient < 0;
    const Value one =
        hoist(isUpper ? integer(terms * -1) <= constant : integer(terms) >= -constant);
    all = all.isNull() ? one : hoist(all && one);
  }
  return all.isNull() ? boolLiteral(true) : all;
}

void KernelBuilder::onlyIf(const Guard &guard, Body body) {
  if (guard.isAlwaysTrue())
    body();
  else if (!guard.isAlwaysFalse())
    onlyIf(condition(guard), body);
}

Statement::LoopForm KernelBuilder::loopForm() const {
  return options.testsLoopsLast ? Statement::LoopForm::RolledAndTestedLast
                                : Statement::LoopForm::Rolled;
}

void KernelBuilder::repeatWhile(const Value &test, Body body) {
  nest({.kind = Statement::Kind::Loop, .value = test, .form = loopForm()}, body);
}

void KernelBuilder::loop(const Expr &first, const Expr &end, int64_t step,
                         llvm::function_ref<void(const Expr &)> body) {
  Guard runs;
  runs.requireWithin(first, end);
  if (first.range().low + step >= end.range().high)
    return onlyIf(runs, [&] { body(first); });
  // Inside the loop the counter is as good as a constant, and outside nothing reads it.
  const Value counter = newVariable(Variable::Kind::Let, "k", kInt, 0);
  const std::string &name = counter->variable->name;
  const Value start = integer(first), limit = integer(end);
  onlyIf(options.testsLoopsLast ? runs : Guard(), [&] {
    append({Statement::Kind::Declare, counter, start});
    countUp(counter, limit, step, loopForm(), [&] {
      variables[name].depth = depth();
      body(Expr::variable(name, {first.range().low, std::min(end.range().high, kMaxExtent) - 1}));
    });
  });
}

} // namespace vkmlc::codegen
