// Vulkan does not say which invocations share a subgroup, or which of them runs first. lavapipe
// takes them in order; this numbers them backwards along x.

#include "test/runtime/unkind/Rewrites.h"

#include <set>
#include <utility>

namespace vkpack::unkind {

using enum spv::Op;

void reverseInvocations(Module &module) {
  const Words size = module.workgroupSize();
  // Pointers to numbers that grow by one with each step along x, and to vectors that start with
  // one.
  std::set<Id> pointers;
  for (const auto &[op, operands] : module.preamble)
    if (op == OpDecorate && operands[1] == word(spv::Decoration::BuiltIn) &&
        (operands[2] == word(spv::BuiltIn::LocalInvocationId) ||
         operands[2] == word(spv::BuiltIn::LocalInvocationIndex) ||
         operands[2] == word(spv::BuiltIn::GlobalInvocationId)))
      pointers.insert(operands[0]);

  for (const Instruction &each : std::exchange(module.code, {})) {
    const Words &operands = each.operands;
    if (each.op == OpAccessChain && pointers.contains(operands[2]) &&
        module.findGlobal(operands[3])->operands[2] == 0)
      pointers.insert(operands[1]);
    if (each.op != OpLoad || !pointers.contains(operands[2])) {
      module.code.push_back(each);
      continue;
    }
    const Value loaded = Site{module, each}.original();
    Type scalar = loaded.type();
    const bool isVector = std::exchange(scalar.lanes, 1) > 1;
    const Value x = isVector ? loaded.apply(OpCompositeExtract, scalar, {0}) : loaded;
    const Value local = x.apply(OpUMod, scalar, {x.like(size[0]).id});
    const Id reversed = (x - local - local + (size[0] - 1.0)).id;
    module.code.push_back(
        isVector
            ? Instruction{OpCompositeInsert, {operands[0], operands[1], reversed, loaded.id, 0}}
            : Instruction{OpCopyObject, {operands[0], operands[1], reversed}});
  }
}

} // namespace vkpack::unkind
