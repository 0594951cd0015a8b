// An access beyond an array is undefined, and lavapipe lets it pass. Here it goes to the first
// element, and from then on that invocation stores only garbage.

#include "test/runtime/unkind/Rewrites.h"

#include <algorithm>
#include <set>
#include <utility>

namespace vkpack::unkind {
namespace {

using enum spv::Op;

constexpr Type kBool = {OpTypeBool, 0, false, 1}, kUint = {OpTypeInt, 32, false, 1};
constexpr uint32_t kPrivate = word(spv::StorageClass::Private);

Id declareFlag(Module &module) {
  const Id pointer = module.declare(OpTypePointer, {kPrivate, module.declare(kBool)});
  const Id no = module.constant(kBool, 0), flag = module.newId();
  module.addGlobal({OpVariable, {pointer, flag, kPrivate, no}});
  // From SPIR-V 1.4 on, an entry point lists every variable that it uses.
  if (module.version() >= 0x10400)
    std::ranges::find(module.preamble, OpEntryPoint, &Instruction::op)->operands.push_back(flag);
  return flag;
}

void check(Module &module, Words &chain, Value flag) {
  Id type = module.findGlobal(module.findGlobal(chain[2])->operands[0])->operands[2];
  uint32_t member = 0;
  for (uint32_t &index : std::span(chain).subspan(3)) {
    const auto [kind, parts] = Instruction(*module.findGlobal(type));
    if (kind == OpTypeStruct) {
      member = module.findGlobal(index)->operands[2];
      type = parts[1 + member];
      continue;
    }
    type = parts[1];
    if (kind != OpTypeArray && kind != OpTypeRuntimeArray)
      return;
    const Value position{&module, index};
    const Value length = kind == OpTypeArray
                             ? Value{&module, parts[2]}
                             : Value{&module, chain[2]}.apply(OpArrayLength, kUint, {member});
    const Value isInside = position < length;
    const Value strays = flag.apply(OpLoad, kBool) | isInside.apply(OpLogicalNot, kBool);
    module.code.push_back({OpStore, {flag.id, strays.id}});
    index = select(isInside, position, position.like(0)).id;
  }
}

} // namespace

void checkBounds(Module &module) {
  const Value flag{&module, declareFlag(module)};
  std::set<Id> elements;
  for (Instruction &each : std::exchange(module.code, {})) {
    Words &operands = each.operands;
    if (each.op == OpAccessChain && module.findGlobal(operands[2]) != nullptr) {
      check(module, operands, flag);
      elements.insert(operands[1]);
    } else if (each.op == OpStore && elements.contains(operands[0])) {
      const Value stored{&module, operands[1]};
      if (const Type type = stored.type(); type.lanes != 0) {
        const Value once = flag.apply(OpLoad, kBool);
        const Value strays = type.lanes == 1 ? once
                                             : once.apply(OpCompositeConstruct, type.asBool(),
                                                          Words(type.lanes - 1, once.id));
        operands[1] = select(strays, {&module, module.constant(type, kGarbage)}, stored).id;
      }
    }
    module.code.push_back(std::move(each));
  }
}

} // namespace vkpack::unkind
