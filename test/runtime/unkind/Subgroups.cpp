// Makes subgroups of any size from runs of invocations, which exchange values through shared
// memory. That takes barriers, so the whole workgroup must reach each subgroup operation.

#include "test/runtime/unkind/Rewrites.h"

#include <algorithm>
#include <utility>

namespace vkpack::unkind {
namespace {

using enum spv::Op;

constexpr uint32_t kShared = word(spv::StorageClass::Workgroup);

const std::map<spv::Op, std::variant<spv::Op, Glsl>> kCombiners = {
    {OpGroupNonUniformIAdd, OpIAdd},
    {OpGroupNonUniformFAdd, OpFAdd},
    {OpGroupNonUniformIMul, OpIMul},
    {OpGroupNonUniformFMul, OpFMul},
    {OpGroupNonUniformSMin, Glsl::SMin},
    {OpGroupNonUniformUMin, Glsl::UMin},
    {OpGroupNonUniformFMin, Glsl::NMin},
    {OpGroupNonUniformSMax, Glsl::SMax},
    {OpGroupNonUniformUMax, Glsl::UMax},
    {OpGroupNonUniformFMax, Glsl::NMax},
    {OpGroupNonUniformBitwiseAnd, OpBitwiseAnd},
    {OpGroupNonUniformBitwiseOr, OpBitwiseOr},
    {OpGroupNonUniformBitwiseXor, OpBitwiseXor},
    {OpGroupNonUniformLogicalAnd, OpLogicalAnd},
    {OpGroupNonUniformLogicalOr, OpLogicalOr},
    {OpGroupNonUniformLogicalXor, OpLogicalNotEqual},
    {OpGroupNonUniformAll, OpLogicalAnd},
    {OpGroupNonUniformAny, OpLogicalOr}};

Value combine(spv::Op groupOp, Value a, Value b) {
  const auto &combiner = kCombiners.at(groupOp);
  const auto *op = std::get_if<spv::Op>(&combiner);
  return op != nullptr ? a.apply(*op, a.type(), {b.id}) : call(std::get<Glsl>(combiner), a, {b.id});
}

class SubgroupEmulator {
public:
  SubgroupEmulator(Module &module, uint32_t size)
      : module(module), size(size), invocationCount(module.invocationCount()),
        subgroupCount((invocationCount + size - 1) / size) {
    for (const auto &[op, operands] : module.preamble)
      if (op == OpDecorate && operands[1] == word(spv::Decoration::BuiltIn))
        builtIns[operands[0]] = static_cast<spv::BuiltIn>(operands[2]);
  }

  void run() {
    for (Instruction &each : std::exchange(module.code, {})) {
      if (each.op == OpControlBarrier &&
          module.numberIn(each.operands[0]) == word(spv::Scope::Subgroup))
        each.operands[0] = each.operands[1] = number(word(spv::Scope::Workgroup)).id;
      const Site site{module, each};
      const std::optional<Value> result = emulate(site);
      module.code.push_back(result ? site.replacement(*result) : std::move(each));
    }
  }

private:
  Value number(uint32_t value) { return {&module, module.constant(kUint, value)}; }
  Value invocation() { return loadBuiltIn(module, spv::BuiltIn::LocalInvocationIndex); }
  Value lane() { return invocation() & size - 1.0; }
  /// The first invocation of this one's run of `length`.
  Value firstOf(uint32_t length) { return invocation() & static_cast<double>(~(length - 1)); }

  /// An invocation's place in one of the two arrays for values of a type.
  Value slot(const Type &type, uint32_t round, Value owner) {
    const Id element = module.declare(type);
    Id &array = arrays[{element, round}];
    if (array == 0) {
      // An equal type of the kernel's may have a stride, which shared memory must not.
      const Id length = number(subgroupCount * size).id, arrayType = module.newId();
      module.addGlobal({OpTypeArray, {arrayType, element, length}});
      array = module.addVariable(spv::StorageClass::Workgroup, arrayType);
    }
    const Id pointer = module.declare(OpTypePointer, {kShared, element});
    return {&module, module.emit(OpAccessChain, pointer, {array, owner.id})};
  }

  void publish(Value x, uint32_t round) {
    module.code.push_back({OpStore, {slot(x.type(), round, invocation()).id, x.id}});
    module.emitBarrier();
  }

  Value read(const Type &type, uint32_t round, Value owner) {
    return {&module, module.emit(OpLoad, module.declare(type), {slot(type, round, owner).id})};
  }

  Value shuffle(Value x, Value source) {
    publish(x, 0);
    const Value owner = firstOf(size) + (source & size - 1.0), got = read(x.type(), 0, owner);
    module.emitBarrier();
    return select((source < number(size)) & (owner < number(invocationCount)), got,
                  {&module, module.constant(x.type(), kGarbage)});
  }

  /// Combines runs of 8 and then those runs, which keeps the code short. Each round's barrier also
  /// ends the reading of the other round's array.
  Value reduce(spv::Op op, Value x, uint32_t length) {
    const uint32_t runLength = std::min(length, 8U);
    for (const uint32_t round : {0, 1}) {
      const uint32_t step = round == 0 ? 1 : runLength, end = round == 0 ? runLength : length;
      publish(x, round);
      const Value first = firstOf(end);
      x = read(x.type(), round, first);
      for (uint32_t i = step; i < end; i += step) {
        const Value owner = first + number(i), both = combine(op, x, read(x.type(), round, owner));
        x = invocationCount % size == 0 ? both : select(owner < number(invocationCount), both, x);
      }
    }
    return x;
  }

  std::optional<Value> load(spv::BuiltIn builtIn) {
    switch (builtIn) {
    case spv::BuiltIn::SubgroupSize:
      return number(size);
    case spv::BuiltIn::NumSubgroups:
      return number(subgroupCount);
    case spv::BuiltIn::SubgroupId:
      return invocation() / number(size);
    case spv::BuiltIn::SubgroupLocalInvocationId:
      return lane();
    default:
      return std::nullopt;
    }
  }

  std::optional<Value> emulate(const Site &site) {
    const auto &[op, operands] = site.instruction;
    switch (op) {
    case OpLoad:
      return builtIns.contains(operands[2]) ? load(builtIns.at(operands[2])) : std::nullopt;
    case OpGroupNonUniformElect:
      return equal(lane(), 0.0);
    case OpGroupNonUniformAll:
    case OpGroupNonUniformAny:
      return reduce(op, site.operand(1), size);
    case OpGroupNonUniformBroadcastFirst:
      return shuffle(site.operand(1), number(0));
    case OpGroupNonUniformBroadcast:
    case OpGroupNonUniformShuffle:
      return shuffle(site.operand(1), site.operand(2));
    case OpGroupNonUniformShuffleXor:
      return shuffle(site.operand(1), lane() ^ site.operand(2));
    default:
      break;
    }
    if (kCombiners.contains(op) && operands[3] == word(spv::GroupOperation::Reduce))
      return reduce(op, site.operand(2), size);
    if (kCombiners.contains(op) && operands[3] == word(spv::GroupOperation::ClusteredReduce) &&
        module.numberIn(operands[5]) <= size)
      return reduce(op, site.operand(2), module.numberIn(operands[5]));
    if (const std::string name = spv::OpToString(op); name.starts_with("OpGroupNonUniform"))
      throw Refusal("this " + name + " is not emulated");
    return std::nullopt;
  }

  Module &module;
  uint32_t size, invocationCount, subgroupCount;
  std::map<Id, spv::BuiltIn> builtIns;
  std::map<std::pair<Id, uint32_t>, Id> arrays;
};

} // namespace

void emulateSubgroups(Module &module, uint32_t size) { SubgroupEmulator(module, size).run(); }

} // namespace vkpack::unkind
