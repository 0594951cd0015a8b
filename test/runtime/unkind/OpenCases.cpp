// Where Vulkan leaves a result undefined or to the driver, gives one that lavapipe would not.

#include "test/runtime/unkind/Rewrites.h"

#include <cmath>

namespace vkpack::unkind {
namespace {

using enum spv::Op;

Value garbageIf(Value isUndefined, const Site &site) {
  const Value own = site.original();
  return select(isUndefined, own.like(kGarbage), own);
}

Value isNegative(Value x) { return x.apply(OpSLessThan, x.type().asBool(), {x.like(0).id}); }

/// Spares the driver a test in most of the arithmetic on indices.
bool isConstantWithin(Value x, uint32_t least, uint32_t end) {
  const Instruction *global = x.module->findGlobal(x.id);
  return global != nullptr && global->op == OpConstant && global->operands.size() == 3 &&
         global->operands[2] >= least && global->operands[2] < end;
}

Value convertToInteger(const Site &site) {
  const Value x = site.operand(0);
  const bool isSigned = site.instruction.op == OpConvertFToS;
  const double end = std::ldexp(1, static_cast<int>(site.type().bitCount) - (isSigned ? 1 : 0));
  const double least = isSigned ? -end : 0;
  // In float32, the least int32 less one rounds back to it.
  const Value fits = (x < end) & ((x > least - 1) | equal(x, least));
  const Value own = site.original();
  return select(fits, own, own.like(kGarbage));
}

std::optional<Value> spoilUndefined(const Site &site) {
  switch (site.instruction.op) {
  case OpSMod:
  case OpSRem:
    return garbageIf(isNegative(site.operand(0) | site.operand(1)) | equal(site.operand(1), 0.0),
                     site);
  case OpSDiv:
  case OpUDiv:
  case OpUMod:
    if (isConstantWithin(site.operand(1), 1, UINT32_MAX))
      return std::nullopt;
    return garbageIf(equal(site.operand(1), 0.0), site);
  case OpShiftLeftLogical:
  case OpShiftRightLogical:
  case OpShiftRightArithmetic:
    if (isConstantWithin(site.operand(1), 0, site.type().bitCount))
      return std::nullopt;
    return garbageIf(site.operand(1) > site.type().bitCount - 1.0, site);
  case OpConvertFToS:
  case OpConvertFToU:
    if (site.operand(0).type().bitCount < 32)
      return std::nullopt;
    return convertToInteger(site);
  default:
    return std::nullopt;
  }
}

/// If either operand of min, max or clamp is NaN, lavapipe gives the second.
Value preferFirst(const Site &site) {
  const Value first = site.operand(0);
  return select(isNan(first) | isNan(site.operand(1)), first, site.original());
}

Value roundTiesAway(Value x) {
  const Value whole = call(Glsl::Trunc, x);
  return select(equal(call(Glsl::FAbs, x - whole), 0.5), whole + call(Glsl::FSign, x),
                call(Glsl::RoundEven, x));
}

} // namespace

std::optional<Value> spoilOpenCases(const Site &site, const Modes &modes) {
  const std::optional<Glsl> function = site.function();
  if (modes.nan && (function == Glsl::FMin || function == Glsl::FMax || function == Glsl::FClamp))
    return preferFirst(site);
  if (modes.rounding && function == Glsl::Round)
    return roundTiesAway(site.operand(0));
  return modes.undefined ? spoilUndefined(site) : std::nullopt;
}

} // namespace vkpack::unkind
