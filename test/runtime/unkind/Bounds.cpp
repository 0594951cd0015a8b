// An access beyond an array is undefined, and lavapipe lets it pass. Here it goes to the first
// element, and from then on that invocation stores only garbage.

#include "test/runtime/unkind/Rewrites.h"

#include <set>
#include <utility>

namespace vkpack::unkind {
namespace {

using enum spv::Op;

constexpr Type kBool = {OpTypeBool, 0, false, 1};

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
  const Value flag{&module, module.addVariable(spv::StorageClass::Private, module.declare(kBool),
                                               module.constant(kBool, 0))};
  std::set<Id> elements;
  for (Instruction &each : std::exchange(module.code, {})) {
    Words &operands = each.operands;
    if (each.op == OpAccessChain && module.findGlobal(operands[2]) != nullptr) {
      check(module, operands, flag);
      elements.insert(operands[1]);
    } else if (each.op == OpStore && elements.contains(operands[0])) {
      const Value stored{&module, operands[1]};
      if (const Type type = stored.type(); type.lanes != 0)
        operands[1] =
            select(flag.apply(OpLoad, kBool), {&module, module.constant(type, kGarbage)}, stored)
                .id;
    }
    module.code.push_back(std::move(each));
  }
}

} // namespace vkpack::unkind
