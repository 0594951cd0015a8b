// Unless a kernel's execution modes forbid it, fp16 results may round either way and denormals may
// be flushed. lavapipe rounds to nearest and keeps them; this truncates and flushes.

#include "test/runtime/unkind/Rewrites.h"

#include <algorithm>

namespace vkpack::unkind {
namespace {

using enum spv::Op;

/// Of a float32: zero, if it would be a denormal float16.
Value flushHalf(Value x) {
  const Value bits = bitsOf(x), sign = bits & double{0x80000000};
  return floatWithBits(select((bits ^ sign) < double{0x38800000}, sign, bits));
}

/// Of a float32: the nearest float16 towards zero, which is never an overflow.
Value truncateToHalf(Value x) {
  const Value bits = bitsOf(x), sign = bits & double{0x80000000}, size = bits ^ sign;
  const Value cut =
      select(size < double{0x47800000}, bits & double{0xffffe000}, sign | double{0x477fe000});
  return floatWithBits(select(size < double{0x7f800000}, cut, bits));
}

bool isModeOfHalves(const Instruction &each, spv::ExecutionMode mode) {
  return each.op == OpExecutionMode && each.operands[1] == word(mode) && each.operands[2] == 16;
}

bool asksForHalves(const Module &module, spv::ExecutionMode mode) {
  // Decorations, of which there come to be thousands, follow the modes.
  const auto end = std::ranges::find(module.preamble, OpDecorate, &Instruction::op);
  return std::any_of(module.preamble.begin(), end,
                     [&](const Instruction &each) { return isModeOfHalves(each, mode); });
}

/// Works on fp16 in float32, and rounds each result as the modes say.
struct Halves {
  bool truncates, flushes;

  [[nodiscard]] Value flush(Value x) const { return flushes ? flushHalf(x) : x; }
  [[nodiscard]] Value round(Value x) const { return flush(truncates ? truncateToHalf(x) : x); }
  [[nodiscard]] Value widen(Value x) const { return flush(convert(x, 32)); }
  [[nodiscard]] Value narrow(Value x) const { return convert(round(x), 16); }
  [[nodiscard]] Value apply(spv::Op op, Value x, Value y) const {
    const Value wide = widen(x);
    return narrow(wide.apply(op, wide.type(), {widen(y).id}));
  }
};

/// Of an instruction whose result is fp16.
std::optional<Value> computeHalves(const Site &site, const Halves &halves) {
  const spv::Op op = site.instruction.op;
  switch (op) {
  case OpFConvert:
    return halves.narrow(convert(site.operand(0), 32));
  case OpConvertSToF:
  case OpConvertUToF:
    return halves.narrow(site.operand(0).apply(op, {OpTypeFloat, 32, false, site.type().lanes}));
  case OpFAdd:
  case OpFSub:
  case OpFMul:
  case OpFDiv:
  case OpVectorTimesScalar:
    return halves.apply(op, site.operand(0), site.operand(1));
  case OpDot: {
    const Value products = halves.apply(OpFMul, site.operand(0), site.operand(1));
    Value sum = products[0];
    for (uint32_t i = 1; i < products.type().lanes; ++i)
      sum = halves.apply(OpFAdd, sum, products[i]);
    return sum;
  }
  default:
    if (site.function() != Glsl::Fma)
      return std::nullopt;
    return halves.apply(OpFAdd, halves.apply(OpFMul, site.operand(0), site.operand(1)),
                        site.operand(2));
  }
}

} // namespace

std::optional<Value> loosenHalves(const Site &site, const Modes &modes) {
  const bool packs = site.function() == Glsl::PackHalf2x16;
  const bool widens = site.function() == Glsl::UnpackHalf2x16 ||
                      (site.instruction.op == OpFConvert && site.type().bitCount == 32 &&
                       site.operand(0).type().bitCount == 16);
  if (!packs && !widens && !(site.type().isFloat() && site.type().bitCount == 16))
    return std::nullopt;
  // PackHalf2x16 need not obey the rounding mode.
  const Halves halves{
      .truncates = modes.rounding &&
                   (packs || !asksForHalves(site.module, spv::ExecutionMode::RoundingModeRTE)),
      .flushes =
          modes.denormals && !asksForHalves(site.module, spv::ExecutionMode::DenormPreserve)};
  if (!halves.truncates && !halves.flushes)
    return std::nullopt;
  if (packs)
    return site.original(halves.round(site.operand(0)));
  return widens ? halves.flush(site.original()) : computeHalves(site, halves);
}

void withdrawHalfDenormals(Module &module) {
  const auto mode = spv::ExecutionMode::DenormPreserve;
  std::erase_if(module.preamble,
                [&](const Instruction &each) { return isModeOfHalves(each, mode); });
  if (!module.declares(OpExecutionMode, 1, word(mode)))
    module.withdraw(spv::Capability::DenormPreserve);
}

} // namespace vkpack::unkind
