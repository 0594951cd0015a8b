// Shared memory starts undefined. lavapipe's holds zeros, or what a like workgroup left there.

#include "test/runtime/unkind/Rewrites.h"

#include <algorithm>

namespace vkpack::unkind {
namespace {

using enum spv::Op;

constexpr uint32_t kShared = word(spv::StorageClass::Workgroup);

Instruction &findInPreamble(Module &module, spv::Op op) {
  return *std::ranges::find(module.preamble, op, &Instruction::op);
}

/// Has the invocations take turns at the elements of a variable, which may be arrays of arrays.
/// The code is in `block`, and ends in the one that is returned.
Id fill(Module &module, Id variable, Id type, Value invocation, Id block) {
  std::vector<Value> lengths;
  Value count = invocation.like(1);
  for (; module.findGlobal(type)->op == OpTypeArray; type = module.findGlobal(type)->operands[1]) {
    lengths.push_back(invocation.like(0) + Value{&module, module.findGlobal(type)->operands[2]});
    count = count * lengths.back();
  }
  const Type element = module.describe(type);
  if (element.lanes == 0)
    return block;

  const Id head = module.newId(), body = module.newId(), end = module.newId();
  module.code.push_back({OpBranch, {head}});
  module.code.push_back({OpLabel, {head}});
  const size_t phi = module.code.size();
  const Value position = invocation.apply(OpPhi, kUint, {block});
  const Id goesOn = (position < count).id;
  module.code.push_back({OpLoopMerge, {end, body, word(spv::LoopControlMask::DontUnroll)}});
  module.code.push_back({OpBranchConditional, {goesOn, body, end}});

  module.code.push_back({OpLabel, {body}});
  Words chain = {variable};
  Value rest = position;
  for (const Value length : lengths) {
    chain.push_back(rest.apply(OpUMod, kUint, {length.id}).id);
    rest = rest / length;
  }
  const Id pointer =
      module.emit(OpAccessChain, module.declare(OpTypePointer, {kShared, type}), chain);
  module.code.push_back({OpStore, {pointer, module.constant(element, kGarbage * 0x100000001ULL)}});
  const Id following = (position + static_cast<double>(module.invocationCount())).id;
  module.code[phi].operands.insert(module.code[phi].operands.end(), {following, body});
  module.code.push_back({OpBranch, {head}});
  module.code.push_back({OpLabel, {end}});
  return end;
}

} // namespace

void spoilSharedMemory(Module &module) {
  std::vector<std::pair<Id, Id>> variables;
  for (const auto &[op, operands] : module.globals)
    if (op == OpVariable && operands[2] == kShared && operands.size() == 3)
      variables.emplace_back(operands[1], module.findGlobal(operands[0])->operands[2]);
  if (variables.empty())
    return;

  // A new entry point fills them, waits, and calls the old one.
  const Id oldEntry = findInPreamble(module, OpEntryPoint).operands[1];
  const Id nothing = module.declare(OpTypeVoid, {});
  const Id entry = module.emit(OpFunction, nothing, {0, module.declare(OpTypeFunction, {nothing})});
  Id block = module.newId();
  module.code.push_back({OpLabel, {block}});
  const Value invocation = loadBuiltIn(module, spv::BuiltIn::LocalInvocationIndex);
  for (const auto &[variable, type] : variables)
    block = fill(module, variable, type, invocation, block);
  module.emitBarrier();
  module.emit(OpFunctionCall, nothing, {oldEntry});
  module.code.push_back({OpReturn, {}});
  module.code.push_back({OpFunctionEnd, {}});

  findInPreamble(module, OpEntryPoint).operands[1] = entry;
  for (auto &[op, operands] : module.preamble)
    if (op == OpExecutionMode || op == OpExecutionModeId)
      operands[0] = entry;
}

} // namespace vkpack::unkind
