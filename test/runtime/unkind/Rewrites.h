#pragma once

#include "test/runtime/unkind/Modes.h"
#include "test/runtime/unkind/Value.h"

namespace vkpack::unkind {

/// An instruction that has a scalar or a vector as its result.
struct Site {
  Module &module;
  const Instruction &instruction;

  [[nodiscard]] Type type() const { return module.describe(instruction.operands[0]); }
  [[nodiscard]] std::optional<Glsl> function() const {
    if (instruction.op != spv::Op::OpExtInst || instruction.operands[2] != module.glslSet)
      return std::nullopt;
    return static_cast<Glsl>(instruction.operands[3]);
  }
  [[nodiscard]] Value operand(size_t index) const {
    return {&module, instruction.operands[firstOperand() + index]};
  }
  /// Emits the instruction as it is, or with another first operand.
  [[nodiscard]] Value original(std::optional<Value> first = std::nullopt) const {
    Words operands(instruction.operands.begin() + 2, instruction.operands.end());
    operands[firstOperand() - 2] = first.value_or(operand(0)).id;
    return {&module, module.emit(instruction.op, instruction.operands[0], operands)};
  }
  /// What takes the instruction's place, to give another value as its result.
  [[nodiscard]] Instruction replacement(Value value) const {
    return {spv::Op::OpCopyObject, {instruction.operands[0], instruction.operands[1], value.id}};
  }
  [[nodiscard]] size_t firstOperand() const { return function() ? 4 : 2; }
};

/// Each emits code to stand in for the instruction and gives its result, or leaves it alone.
std::optional<Value> loosenHalves(const Site &site, const Modes &modes);
std::optional<Value> loosenPrecision(const Site &site, const Modes &modes);
std::optional<Value> spoilOpenCases(const Site &site, const Modes &modes);

/// What this leaves uses subgroups, which must be emulated in turn.
void emulateMatrices(Module &module, const Gpu &gpu, uint32_t subgroupSize);
void emulateSubgroups(Module &module, uint32_t size);
void expandMixedDots(Module &module);
/// Removes the request to preserve fp16 denormals. lavapipe keeps them, but does not promise to.
void withdrawHalfDenormals(Module &module);
void checkBounds(Module &module);
void reverseInvocations(Module &module);
/// Has each workgroup begin by filling its shared memory with garbage.
void spoilSharedMemory(Module &module);

} // namespace vkpack::unkind
