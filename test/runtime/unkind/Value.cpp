#include "test/runtime/unkind/Value.h"

#include <bit>

namespace vkpack::unkind {
namespace {

using enum spv::Op;

Id idOf(Operand operand, Value other) {
  const auto *value = std::get_if<Value>(&operand);
  return (value != nullptr ? *value : other.like(std::get<double>(operand))).id;
}

/// The first op is for integers, and the second for floats or booleans.
Value combine(spv::Op integerOp, spv::Op otherOp, Value a, Operand b, bool compares = false) {
  const Type type = a.type();
  return a.apply(type.kind == OpTypeInt ? integerOp : otherOp, compares ? type.asBool() : type,
                 {idOf(b, a)});
}

/// Of zero, or of a number that is normal in float16.
uint64_t halfBits(double number) {
  const auto bits = std::bit_cast<uint32_t>(static_cast<float>(number));
  return number == 0 ? 0 : ((bits >> 16) & 0x8000) | (((bits & 0x7fffffff) >> 13) - (112 << 10));
}

Value keepExact(Value value, bool isArithmetic) {
  if (isArithmetic)
    value.module->decorate(value.id, spv::Decoration::NoContraction);
  return value;
}

} // namespace

Value Value::like(double number) const {
  const Type own = type();
  const uint64_t bits = !own.isFloat()       ? static_cast<uint64_t>(static_cast<int64_t>(number))
                        : own.bitCount == 64 ? std::bit_cast<uint64_t>(number)
                        : own.bitCount == 32 ? std::bit_cast<uint32_t>(static_cast<float>(number))
                                             : halfBits(number);
  return {module, module->constant(own, bits)};
}

Value Value::apply(spv::Op op, const Type &result, Words others) const {
  others.insert(others.begin(), id);
  return keepExact({module, module->emit(op, module->declare(result), std::move(others))},
                   type().isFloat() && op != OpBitcast);
}

Value Value::operator[](uint32_t component) const {
  return {module,
          module->emit(OpCompositeExtract, module->declare(type().withLanes(1)), {id, component})};
}

Value operator+(Value a, Operand b) { return combine(OpIAdd, OpFAdd, a, b); }
Value operator-(Value a, Operand b) { return combine(OpISub, OpFSub, a, b); }
Value operator*(Value a, Operand b) { return combine(OpIMul, OpFMul, a, b); }
Value operator/(Value a, Operand b) { return combine(OpUDiv, OpFDiv, a, b); }
Value operator>>(Value a, Operand b) { return combine(OpShiftRightLogical, OpNop, a, b); }
Value operator<<(Value a, Operand b) { return combine(OpShiftLeftLogical, OpNop, a, b); }
Value operator<(Value a, Operand b) { return combine(OpULessThan, OpFOrdLessThan, a, b, true); }
Value operator>(Value a, Operand b) {
  return combine(OpUGreaterThan, OpFOrdGreaterThan, a, b, true);
}
Value equal(Value a, Operand b) { return combine(OpIEqual, OpFOrdEqual, a, b, true); }
Value operator&(Value a, Operand b) { return combine(OpBitwiseAnd, OpLogicalAnd, a, b); }
Value operator|(Value a, Operand b) { return combine(OpBitwiseOr, OpLogicalOr, a, b); }
Value operator^(Value a, Operand b) { return combine(OpBitwiseXor, OpLogicalNotEqual, a, b); }

Value select(Value condition, Value ifTrue, Value ifFalse) {
  if (condition.type().lanes < ifTrue.type().lanes)
    condition = join(Values(ifTrue.type().lanes, condition));
  return condition.apply(OpSelect, ifTrue.type(), {ifTrue.id, ifFalse.id});
}

Value call(Glsl function, Value x, Words others) {
  Module &module = *x.module;
  others.insert(others.begin(), {module.glslSet, word(function), x.id});
  return keepExact({&module, module.emit(OpExtInst, module.declare(x.type()), std::move(others))},
                   true);
}

Value join(const Values &components) {
  Module &module = *components[0].module;
  Words ids;
  for (const Value component : components)
    ids.push_back(component.id);
  const Id type = module.declare(components[0].type().withLanes(ids.size()));
  return {&module, module.emit(OpCompositeConstruct, type, ids)};
}

Value convert(Value x, uint32_t bitCount) {
  const Type type = x.type();
  return type.bitCount == bitCount
             ? x
             : x.apply(OpFConvert, {OpTypeFloat, bitCount, false, type.lanes});
}

Value loadBuiltIn(Module &module, spv::BuiltIn builtIn) {
  const Id type = module.declare(kUint);
  for (const auto &[op, operands] : module.preamble)
    if (op == OpDecorate && operands[1] == word(spv::Decoration::BuiltIn) &&
        operands[2] == word(builtIn))
      return {&module, module.emit(OpLoad, type, {operands[0]})};
  const Id variable = module.addVariable(spv::StorageClass::Input, type);
  module.decorate(variable, spv::Decoration::BuiltIn, {word(builtIn)});
  return {&module, module.emit(OpLoad, type, {variable})};
}

Value isNan(Value x) { return x.apply(OpIsNan, x.type().asBool()); }
Value bitsOf(Value x) { return x.apply(OpBitcast, x.type().asUnsigned()); }
Value floatWithBits(Value bits) { return bits.apply(OpBitcast, bits.type().asFloat()); }

} // namespace vkpack::unkind
