// glslang gives every value a variable, so half of what it writes is loads and stores. The
// generator has unrolled and shared subexpressions, and the driver optimises again, so only those
// are left to remove. SPIRV-Tools' optimiser gets 3% further, in five times as long.

#include "compiler/Codegen/Spirv/Spirv.h"
#include "compiler/Support/Errors.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"

#include <glslang/SPIRV/spirv.hpp11>
#include <spirv-tools/libspirv.hpp>

namespace vkmlc::codegen {
namespace {

using spv::Op;

struct Instruction {
  Op op;
  llvm::SmallVector<uint32_t, 6> words;
  /// The positions of its ids, but for the one that it defines.
  llvm::SmallVector<uint16_t, 4> uses;
  uint16_t result = 0;
  bool isDropped = false;
};

/// What is known of an id.
struct Id {
  /// Whether it is a function's variable that is only loaded and stored.
  bool isPlain = false;
  bool hasComponentLoads = false, isLoadedFirst = false;
  int storeCount = 0;
  /// Of a pointer to a component: its variable, and which. Of a constant: its value.
  uint32_t variable = 0, number = 0;
  /// Of a variable: what it holds in `block`, and the store there that put it in. Of a dropped
  /// load: what stands for it.
  uint32_t value = 0, block = 0;
  Instruction *lastStore = nullptr;

  /// Such a store is a declaration's, and so dominates the loads.
  bool isStoredOnce() const { return isPlain && storeCount == 1 && !isLoadedFirst; }
};

std::vector<Instruction> parse(const Spirv &spirv) {
  std::vector<Instruction> all;
  auto add = [&](const spv_parsed_instruction_t &parsed) {
    Instruction &instruction = all.emplace_back(Op(parsed.opcode));
    instruction.words.assign(parsed.words, parsed.words + parsed.num_words);
    for (const spv_parsed_operand_t &operand : llvm::ArrayRef(parsed.operands, parsed.num_operands))
      if (operand.type == SPV_OPERAND_TYPE_RESULT_ID)
        instruction.result = operand.offset;
      else if (llvm::is_contained({SPV_OPERAND_TYPE_ID, SPV_OPERAND_TYPE_TYPE_ID,
                                   SPV_OPERAND_TYPE_SCOPE_ID, SPV_OPERAND_TYPE_MEMORY_SEMANTICS_ID},
                                  operand.type))
        instruction.uses.push_back(operand.offset);
    return SPV_SUCCESS;
  };
  if (!spvtools::SpirvTools(SPV_ENV_VULKAN_1_2)
           .Parse(spirv, [](auto &&...) { return SPV_SUCCESS; }, add))
    throw InternalError("shaderc's SPIR-V cannot be read");
  std::erase_if(all, [](const Instruction &one) {
    return llvm::is_contained({Op::OpName, Op::OpMemberName, Op::OpSource, Op::OpSourceExtension},
                              one.op);
  });
  return all;
}

void classify(const std::vector<Instruction> &all, std::vector<Id> &ids) {
  std::vector<bool> isConstant(ids.size()), escapes(ids.size());
  for (const auto &[op, words, uses, result, isDropped] : all) {
    size_t pointer = 0;
    if (op == Op::OpConstant) {
      isConstant[words[2]] = true;
      ids[words[2]].number = words[3];
    } else if (op == Op::OpVariable) {
      ids[words[2]].isPlain =
          words.size() == 4 && words[3] == uint32_t(spv::StorageClass::Function);
    } else if (op == Op::OpAccessChain && words.size() == 5 && isConstant[words[4]]) {
      pointer = 3;
      ids[words[2]] = {.variable = words[3], .number = ids[words[4]].number};
      ids[words[3]].hasComponentLoads = true;
    } else if (op == Op::OpLoad) {
      pointer = 3;
      Id &source = ids[ids[words[3]].variable != 0 ? ids[words[3]].variable : words[3]];
      source.isLoadedFirst |= source.storeCount == 0;
    } else if (op == Op::OpStore && ids[words[1]].variable == 0) {
      pointer = 1;
      ++ids[words[1]].storeCount;
    }
    for (const size_t use : uses)
      if (use != pointer || (op == Op::OpAccessChain && ids[words[use]].variable != 0))
        escapes[words[use]] = escapes[ids[words[use]].variable] = true;
  }
  for (auto [number, id] : llvm::enumerate(ids))
    id.isPlain = id.isPlain && !escapes[number] && (!id.hasComponentLoads || id.isStoredOnce());
}

void forward(Instruction &instruction, std::vector<Id> &ids, uint32_t block) {
  auto &words = instruction.words;
  if (instruction.op == Op::OpVariable) {
    instruction.isDropped = ids[words[2]].isStoredOnce();
  } else if (instruction.op == Op::OpAccessChain) {
    instruction.isDropped = ids[words[3]].isPlain;
  } else if (instruction.op == Op::OpStore && ids[words[1]].isPlain) {
    Id &variable = ids[words[1]];
    if (variable.block == block && variable.lastStore != nullptr)
      variable.lastStore->isDropped = true;
    variable.value = ids[words[2]].value != 0 ? ids[words[2]].value : words[2];
    variable.block = block;
    variable.lastStore = &instruction;
    instruction.isDropped = variable.isStoredOnce();
  } else if (instruction.op == Op::OpLoad) {
    Id &source = ids[words[3]];
    if (ids[source.variable].isPlain) {
      words = {(5U << 16) | uint32_t(Op::OpCompositeExtract), words[1], words[2],
               ids[source.variable].value, source.number};
      instruction.uses = {1, 3};
    } else if (source.isStoredOnce() || (source.isPlain && source.block == block)) {
      ids[words[2]].value = source.value;
      instruction.isDropped = true;
    }
  }
}

} // namespace

Spirv shrink(const Spirv &spirv) {
  constexpr size_t kBoundWord = 3;
  std::vector<Instruction> all = parse(spirv);
  std::vector<Id> ids(spirv[kBoundWord]);
  classify(all, ids);
  uint32_t block = 0;
  for (Instruction &instruction : all) {
    block = instruction.op == Op::OpLabel ? instruction.words[1] : block;
    forward(instruction, ids, block);
  }
  // Ids in the order of their first use make the pack's delta coding short.
  Spirv shrunk(spirv.begin(), spirv.begin() + kHeaderWords);
  std::vector<uint32_t> numbers(ids.size());
  uint32_t count = 0;
  auto renumber = [&](uint32_t &id) {
    id = numbers[id] = numbers[id] != 0 ? numbers[id] : ++count;
  };
  for (auto &[op, words, uses, result, isDropped] : all) {
    if (isDropped)
      continue;
    for (const size_t use : uses) {
      if (const Id &id = ids[words[use]]; id.value != 0 && !id.isPlain)
        words[use] = id.value;
      renumber(words[use]);
    }
    if (result != 0)
      renumber(words[result]);
    llvm::append_range(shrunk, words);
  }
  shrunk[kBoundWord] = count + 1;
  return shrunk;
}

} // namespace vkmlc::codegen
