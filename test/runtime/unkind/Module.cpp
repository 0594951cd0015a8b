#include "test/runtime/unkind/Module.h"

#include <algorithm>
#include <utility>

namespace vkpack::unkind {
namespace {

using enum spv::Op;

constexpr size_t kHeaderWords = 5;

struct Form {
  explicit Form(spv::Op op) { spv::HasResultAndType(op, &hasResult, &hasType); }
  [[nodiscard]] size_t resultPosition() const { return hasType ? 1 : 0; }
  bool hasResult = false, hasType = false;
};

std::string_view textAt(const uint32_t &first) { return reinterpret_cast<const char *>(&first); }

} // namespace

bool hasType(spv::Op op) { return Form(op).hasType; }

Module::Module(std::span<const uint32_t> words)
    : header(words.begin(), words.begin() + kHeaderWords) {
  for (words = words.subspan(kHeaderWords); !words.empty();) {
    const size_t count = words[0] >> spv::WordCountShift;
    Instruction each{static_cast<spv::Op>(words[0] & spv::OpCodeMask),
                     {words.begin() + 1, words.begin() + count}};
    words = words.subspan(count);
    if (Form(each.op).hasType)
      valueTypes[each.operands[1]] = each.operands[0];
    if (each.op == OpExtInstImport && textAt(each.operands[1]) == "GLSL.std.450")
      glslSet = each.operands[0];

    if (!code.empty() || each.op == OpFunction)
      code.push_back(std::move(each));
    else if (!globals.empty() || std::string_view(spv::OpToString(each.op)).starts_with("OpType"))
      addGlobal(std::move(each));
    else
      preamble.push_back(std::move(each));
  }
}

Words Module::words() const {
  Words all = header;
  for (const auto *section : {&preamble, &globals, &code}) {
    for (const auto &[op, operands] : *section) {
      all.push_back(((operands.size() + 1) << spv::WordCountShift) | word(op));
      all.insert(all.end(), operands.begin(), operands.end());
    }
  }
  return all;
}

void Module::addGlobal(Instruction instruction) {
  if (const Form form(instruction.op); form.hasResult) {
    Words key = instruction.operands;
    const Id id = key[form.resultPosition()];
    key.erase(key.begin() + form.resultPosition());
    declared.try_emplace({instruction.op, key}, id);
    globalPositions[id] = globals.size();
    if (form.hasType)
      valueTypes[id] = key[0];
  }
  globals.push_back(std::move(instruction));
}

std::vector<Instruction> Module::takeGlobals() {
  globalPositions.clear();
  declared.clear();
  return std::exchange(globals, {});
}

Id Module::addVariable(spv::StorageClass storage, Id type, Id initializer) {
  const Id pointer = declare(OpTypePointer, {word(storage), type}), variable = newId();
  Words operands = {pointer, variable, word(storage)};
  if (initializer != 0)
    operands.push_back(initializer);
  addGlobal({OpVariable, operands});
  // From SPIR-V 1.4 on, an entry point lists every variable that it uses.
  if (storage == spv::StorageClass::Input || version() >= 0x10400)
    std::ranges::find(preamble, OpEntryPoint, &Instruction::op)->operands.push_back(variable);
  return variable;
}

void Module::require(spv::Capability capability) {
  if (!declares(OpCapability, 0, word(capability)))
    preamble.insert(preamble.begin(), {OpCapability, {word(capability)}});
}

bool Module::withdraw(spv::Capability capability, std::string_view extension) {
  std::erase_if(preamble, [&](const Instruction &each) {
    return each.op == OpExtension && textAt(each.operands[0]) == extension;
  });
  return 0 != std::erase_if(preamble, [&](const Instruction &each) {
           return each.op == OpCapability && each.operands[0] == word(capability);
         });
}

bool Module::declares(spv::Op op, size_t position, uint32_t value) const {
  return std::ranges::any_of(preamble, [&](const Instruction &each) {
    return each.op == op && each.operands[position] == value;
  });
}

Words Module::workgroupSize() const {
  const auto numbersIn = [&](const Words &ids) {
    return Words{numberIn(ids[2]), numberIn(ids[3]), numberIn(ids[4])};
  };
  // The built-in constant, which comes later, overrules an execution mode.
  Words size;
  for (const auto &[op, operands] : preamble) {
    if (op == OpExecutionMode && operands[1] == word(spv::ExecutionMode::LocalSize))
      size = {operands.begin() + 2, operands.end()};
    else if (op == OpExecutionModeId && operands[1] == word(spv::ExecutionMode::LocalSizeId))
      size = numbersIn(operands);
    else if (op == OpDecorate && operands[1] == word(spv::Decoration::BuiltIn) &&
             operands[2] == word(spv::BuiltIn::WorkgroupSize))
      size = numbersIn(findGlobal(operands[0])->operands);
  }
  return size;
}

uint32_t Module::invocationCount() const {
  const Words size = workgroupSize();
  return size[0] * size[1] * size[2];
}

uint32_t Module::numberIn(Id constant) const {
  const Instruction *global = findGlobal(constant);
  if (global == nullptr || (global->op != OpConstant && global->op != OpConstantNull))
    throw Refusal("a size or a layout does not fold to a constant");
  return global->op == OpConstant ? global->operands[2] : 0;
}

const Instruction *Module::findGlobal(Id id) const {
  const auto found = globalPositions.find(id);
  return found == globalPositions.end() ? nullptr : &globals[found->second];
}

Type Module::describe(Id type) const {
  const auto &[op, operands] = *findGlobal(type);
  if (op == OpTypeVector) {
    Type vector = describe(operands[1]);
    vector.lanes = operands[2];
    return vector;
  }
  if (op == OpTypeBool)
    return {.kind = op, .lanes = 1};
  if (op == OpTypeInt || op == OpTypeFloat)
    return {op, operands[1], op == OpTypeInt && operands[2] != 0, 1};
  return {};
}

Id Module::declare(spv::Op op, const Words &operands) {
  if (const auto found = declared.find({op, operands}); found != declared.end())
    return found->second;
  const Id id = newId();
  Instruction made{op, operands};
  made.operands.insert(made.operands.begin() + Form(op).resultPosition(), id);
  addGlobal(std::move(made));
  return id;
}

Id Module::declare(const Type &type) {
  const Id scalar = type.kind == OpTypeBool ? declare(OpTypeBool, {})
                    : type.isFloat()        ? declare(OpTypeFloat, {type.bitCount})
                                     : declare(OpTypeInt, {type.bitCount, word(type.isSigned)});
  return type.lanes == 1 ? scalar : declare(OpTypeVector, {scalar, type.lanes});
}

Id Module::constant(const Type &type, uint64_t bits) {
  Words operands = {declare(type)};
  if (type.lanes > 1) {
    operands.insert(operands.end(), type.lanes,
                    constant({type.kind, type.bitCount, type.isSigned, 1}, bits));
    return declare(OpConstantComposite, operands);
  }
  if (type.kind == OpTypeBool)
    return declare(bits != 0 ? OpConstantTrue : OpConstantFalse, operands);
  // A narrow constant is extended to a word by its sign.
  const uint32_t spare = 64 - type.bitCount;
  bits = type.isSigned ? static_cast<int64_t>(bits << spare) >> spare : bits << spare >> spare;
  operands.push_back(static_cast<uint32_t>(bits));
  if (type.bitCount == 64)
    operands.push_back(bits >> 32);
  return declare(OpConstant, operands);
}

Id Module::emit(spv::Op op, Id type, Words operands) {
  const Id id = newId();
  operands.insert(operands.begin(), {type, id});
  code.push_back({op, std::move(operands)});
  valueTypes[id] = type;
  return id;
}

void Module::emitBarrier() {
  const Id scope = constant(kUint, word(spv::Scope::Workgroup));
  const auto order =
      spv::MemorySemanticsMask::AcquireRelease | spv::MemorySemanticsMask::WorkgroupMemory;
  code.push_back({OpControlBarrier, {scope, scope, constant(kUint, word(order))}});
}

void Module::decorate(Id target, spv::Decoration decoration, const Words &operands) {
  Instruction &made = preamble.emplace_back(Instruction{OpDecorate, {target, word(decoration)}});
  made.operands.insert(made.operands.end(), operands.begin(), operands.end());
}

} // namespace vkpack::unkind
