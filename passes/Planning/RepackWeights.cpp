#include "dialects/NN/Builder.h"
#include "passes/Passes.h"
#include "passes/Planning/LoadPlan.h"

#include <map>

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_REPACKWEIGHTS
#include "passes/Passes.h.inc"

namespace {

/// A term of a layout: `stride` times a number below `extent`, which counts `unit`s along `axis`.
struct Digit {
  int64_t axis, unit, extent, stride;
};

/// The most significant first.
using Digits = SmallVector<Digit>;

std::optional<Digit> readDigit(const Term &term, const Extents &extents) {
  const Atom &atom = *term.factors[0];
  const Atom *coordinate = atom.isLeaf() ? &atom : atom.lhs.asAtom();
  if (term.factors.size() != 1 || !coordinate || coordinate->kind != Atom::Kind::Coordinate ||
      !atom.rhs.isConstant())
    return std::nullopt;
  const int64_t axis = coordinate->position, block = atom.rhs.constantPart();
  if (atom.kind == Atom::Kind::FloorDiv)
    return Digit{axis, block, llvm::divideCeilSigned(extents[axis], block), term.coefficient};
  if (atom.kind == Atom::Kind::Mod)
    return Digit{axis, 1, block, term.coefficient};
  return atom.isLeaf() ? std::optional(Digit{axis, 1, extents[axis], term.coefficient})
                       : std::nullopt;
}

/// Empty unless the layout only splits axes into blocks and orders the parts, and so has an
/// inverse.
Digits findDigits(const Expr &layout, const Extents &extents) {
  Digits digits;
  for (const Term &term : layout.getTerms()) {
    const std::optional<Digit> digit = readDigit(term, extents);
    if (!digit)
      return {};
    if (digit->extent > 1)
      digits.push_back(*digit);
  }
  Extents covered(extents.size(), 1);
  std::ranges::sort(digits, {}, &Digit::unit);
  for (const Digit &digit : digits)
    if (std::exchange(covered[digit.axis], digit.unit * digit.extent) != digit.unit)
      return {};
  int64_t stride = 1;
  std::ranges::sort(digits, std::greater(), &Digit::stride);
  for (const Digit &digit : llvm::reverse(digits))
    if (std::exchange(stride, digit.stride * digit.extent) != digit.stride)
      return {};
  const bool isWhole = llvm::all_of_zip(covered, extents, std::greater_equal());
  return isWhole && layout.constantPart() == 0 ? digits : Digits();
}

int64_t countElements(const Digits &digits) { return digits[0].stride * digits[0].extent; }

/// The index of the element at `offset`. Padding repeats the last element of its axis.
Index invert(const Digits &digits, const Extents &extents, const Expr &offset) {
  Index index(extents.size(), 0);
  for (const Digit &digit : digits) {
    const Expr count = floorDiv(offset, digit.stride);
    index[digit.axis] += (&digit == digits.begin() ? count : mod(count, digit.extent)) * digit.unit;
  }
  for (auto [position, extent] : llvm::zip_equal(index, extents))
    position = minimum(position, extent - 1);
  return index;
}

/// The unsigned type of the stored elements' width. Moving bits widens and rounds nothing.
nn::TensorType bitsOf(plan::WeightOp weight) {
  const nn::TensorType type = plan::typeOf(weight);
  const int64_t bitCount = weight.getFp16() ? 16 : info(type.getElementType()).bitCount;
  const auto *bits = llvm::find_if(allElementTypes(), [&](const ElementTypeInfo &each) {
    return each.kind == ElementTypeInfo::Kind::Unsigned && each.bitCount == bitCount;
  });
  return nn::TensorType::get(weight.getContext(), type.getShape(), bits->type);
}

/// Vulkan promises no store of less than a word, so one invocation collects all of a word.
Value collectWords(nn::Builder &builder, Value source, const Digits &digits) {
  const int64_t bitCount = info(nn::elementTypeOf(source)).bitCount, perWord = 32 / bitCount;
  const Shape words = {llvm::divideCeilSigned(countElements(digits), perWord)};
  Value word;
  for (const int64_t part : llvm::seq(perWord)) {
    const Index index =
        invert(digits, nn::typeOf(source).getExtents(), Expr::coordinate(0) * perWord + part);
    const Value bits = builder.cast(builder.view(source, words, index), ElementType::U32);
    word = part == 0
               ? bits
               : builder.apply(Function::BitOr, word,
                               builder.apply(Function::ShiftLeft, bits, double(part * bitCount)));
  }
  return word;
}

/// Adds the dispatch that makes `wanted` from `stored`. Null if no kernel can.
plan::WeightOp addRepacking(LoadPlan &load, plan::WeightOp stored, plan::WeightOp wanted) {
  const nn::TensorType type = bitsOf(stored);
  const Expr from = plan::layoutOf(stored), to = plan::layoutOf(wanted);
  const Digits fromDigits = findDigits(from, type.getExtents());
  const Digits toDigits = findDigits(to, type.getExtents());
  if (fromDigits.empty() || toDigits.empty() || countElements(toDigits) > kMaxExtent / 2)
    return {};
  // What exceeds a binding is done in pieces, each of which must be compact on both sides.
  if (int64_t(std::max(stored.getByteCount(), wanted.getByteCount())) > plan::kMaxBindingBytes &&
      fromDigits[0].axis != toDigits[0].axis)
    return {};

  const Location location = wanted->user_begin()->getLoc();
  const Value source = load.reach(stored);
  plan::WeightOp prepared = load.addPrepared(wanted.getLoc(), int64_t(wanted.getByteCount()),
                                             plan::needsOwnBinding(wanted), wanted.getFp16());
  const bool isNarrow = info(type.getElementType()).byteCount < 4;
  OpBuilder ops = load.builder();
  auto dispatch = ops.create<plan::DispatchOp>(location, source, prepared.getResult(),
                                               Shape{from, isNarrow ? Expr::coordinate(0) : to});
  const Value bits = ops.createBlock(&dispatch.getRegion(), {}, type, location)->getArgument(0);
  nn::Builder builder(ops, location);
  ops.create<nn::YieldOp>(location, isNarrow ? collectWords(builder, bits, toDigits)
                                             : builder.apply(Function::Copy, bits));
  return prepared;
}

/// What runs once has no need of the best layout.
void readAsStored(plan::WeightOp stored, plan::WeightOp wanted) {
  wanted->setAttrs(stored->getAttrDictionary());
  for (OpOperand &use : wanted->getUses()) {
    auto dispatch = cast<plan::DispatchOp>(use.getOwner());
    Shape layouts = dispatch.getLayouts();
    layouts[use.getOperandNumber()] = plan::layoutOf(stored);
    dispatch.setLayouts(layouts);
  }
}

/// A weight is stored in the layout of the first run that reads it.
struct RepackWeightsPass : impl::RepackWeightsBase<RepackWeightsPass> {
  using RepackWeightsBase::RepackWeightsBase;

  void runOnOperation() override {
    SmallVector<plan::WeightOp> weights;
    getOperation().walk([&](plan::WeightOp weight) {
      if (!weight.getPrepared() && !weight->use_empty())
        weights.push_back(weight);
    });
    std::ranges::stable_partition(
        weights, [](plan::WeightOp weight) { return !plan::isLoadPlan(weight->getParentOp()); });

    DenseMap<std::pair<Attribute, Attribute>, plan::WeightOp> firsts;
    SmallVector<std::pair<plan::WeightOp, plan::WeightOp>> repackings;
    for (plan::WeightOp weight : weights) {
      plan::WeightOp stored =
          firsts.try_emplace({weight.getValueAttr(), weight.getFp16Attr()}, weight).first->second;
      if (stored.getLayoutAttr() == weight.getLayoutAttr())
        continue;
      if (plan::isLoadPlan(weight->getParentOp()))
        readAsStored(stored, weight);
      else if (int64_t(weight.getByteCount()) >= minBytes)
        repackings.emplace_back(stored, weight);
    }

    std::map<Operation *, LoadPlan> loads;
    DenseMap<std::pair<Operation *, Attribute>, plan::WeightOp> repacked;
    for (auto [stored, wanted] : repackings) {
      auto module = wanted->getParentOfType<ModuleOp>();
      plan::WeightOp &prepared = repacked[{module, wanted->getAttrDictionary()}];
      if (!prepared)
        prepared = addRepacking(loads.try_emplace(module, module).first->second, stored, wanted);
      if (!prepared)
        continue;
      wanted->replaceAllUsesWith(OpBuilder(wanted).clone(*prepared));
      wanted.erase();
    }
  }
};

} // namespace
} // namespace vkmlc
