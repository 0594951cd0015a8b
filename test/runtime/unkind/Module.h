#pragma once

#define SPV_ENABLE_UTILITY_CODE
#include <glslang/SPIRV/spirv.hpp11>

#include <cstdint>
#include <map>
#include <span>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace vkpack::unkind {

using Id = uint32_t;
using Words = std::vector<uint32_t>;

/// As f32, f64, or two of f16 or bf16 it is NaN, and as an index it is beyond any tensor.
inline constexpr uint32_t kGarbage = 0x7ff97ff9;

/// Why a pipeline fails.
struct Refusal : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Whether the first operand is the type of a result.
bool hasType(spv::Op op);

struct Instruction {
  spv::Op op;
  Words operands; ///< The type and the result come first, where there are any.
};

/// A scalar or a vector. Any other type has no lanes.
struct Type {
  spv::Op kind = spv::Op::OpNop; ///< OpTypeBool, OpTypeInt or OpTypeFloat
  uint32_t bitCount = 0;
  bool isSigned = false;
  uint32_t lanes = 0;

  [[nodiscard]] bool isFloat() const { return kind == spv::Op::OpTypeFloat; }
  [[nodiscard]] Type asBool() const { return {spv::Op::OpTypeBool, 0, false, lanes}; }
  [[nodiscard]] Type asUnsigned() const { return {spv::Op::OpTypeInt, bitCount, false, lanes}; }
  [[nodiscard]] Type asFloat() const { return {spv::Op::OpTypeFloat, bitCount, false, lanes}; }
  [[nodiscard]] Type withLanes(uint32_t count) const { return {kind, bitCount, isSigned, count}; }
  bool operator==(const Type &) const = default;
};

inline constexpr Type kUint = {spv::Op::OpTypeInt, 32, false, 1};

template <typename Enum>
constexpr uint32_t word(Enum value) {
  return static_cast<uint32_t>(value);
}

/// A valid SPIR-V module, in the sections that instructions are added to.
class Module {
public:
  explicit Module(std::span<const uint32_t> words);
  [[nodiscard]] Words words() const;
  [[nodiscard]] uint32_t version() const { return header[1]; }

  /// Whether the preamble has this instruction with `value` as its operand at `position`.
  [[nodiscard]] bool declares(spv::Op op, size_t position, uint32_t value) const;
  /// On each axis.
  [[nodiscard]] Words workgroupSize() const;
  [[nodiscard]] uint32_t invocationCount() const;
  /// The value of an integer constant.
  [[nodiscard]] uint32_t numberIn(Id constant) const;
  /// The type, constant or variable with this id, or null. Valid until another is added.
  [[nodiscard]] const Instruction *findGlobal(Id id) const;
  [[nodiscard]] Type describe(Id type) const;
  [[nodiscard]] Id typeIdOf(Id value) const { return valueTypes.at(value); }
  [[nodiscard]] Type typeOfValue(Id value) const { return describe(typeIdOf(value)); }

  Id newId() { return header[3]++; }
  void require(spv::Capability capability);
  /// Removes a capability and the extension that brings it. Returns whether it was declared.
  bool withdraw(spv::Capability capability, std::string_view extension = {});
  void addGlobal(Instruction instruction);
  /// Removes them all, so that they can be added again with others in between.
  std::vector<Instruction> takeGlobals();
  Id addVariable(spv::StorageClass storage, Id type, Id initializer = 0);
  /// A type or a constant, which is added unless it exists. `operands` leaves out the result.
  Id declare(spv::Op op, const Words &operands);
  Id declare(const Type &type);
  /// With these bits in every lane.
  Id constant(const Type &type, uint64_t bits);
  /// Appends an instruction to `code`, and returns its result.
  Id emit(spv::Op op, Id type, Words operands);
  /// Of the workgroup and its shared memory.
  void emitBarrier();
  void decorate(Id target, spv::Decoration decoration, const Words &operands = {});

  std::vector<Instruction> preamble, globals, code;
  Id glslSet = 0;

private:
  Words header;
  std::map<Id, Id> valueTypes;
  std::map<Id, size_t> globalPositions;
  std::map<std::pair<spv::Op, Words>, Id> declared;
};

} // namespace vkpack::unkind
