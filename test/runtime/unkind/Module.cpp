#include "test/runtime/unkind/Module.h"

#include <algorithm>
#include <string_view>

namespace vkpack::unkind {
namespace {

using enum spv::Op;

constexpr size_t kHeaderWords = 5;

struct Form {
  explicit Form(spv::Op op) { spv::HasResultAndType(op, &hasResult, &hasType); }
  [[nodiscard]] size_t resultPosition() const { return hasType ? 1 : 0; }
  bool hasResult = false, hasType = false;
};

} // namespace

Module::Module(std::span<const uint32_t> words)
    : header(words.begin(), words.begin() + kHeaderWords) {
  for (words = words.subspan(kHeaderWords); !words.empty();) {
    const size_t count = words[0] >> spv::WordCountShift;
    Instruction each{static_cast<spv::Op>(words[0] & spv::OpCodeMask),
                     {words.begin() + 1, words.begin() + count}};
    words = words.subspan(count);
    if (Form(each.op).hasType)
      valueTypes[each.operands[1]] = each.operands[0];
    if (each.op == OpExtInstImport &&
        std::string_view(reinterpret_cast<const char *>(&each.operands[1])) == "GLSL.std.450")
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

bool Module::declares(spv::Op op, size_t position, uint32_t value) const {
  return std::ranges::any_of(preamble, [&](const Instruction &each) {
    return each.op == op && each.operands[position] == value;
  });
}

Words Module::workgroupSize() const {
  for (const auto &[op, operands] : preamble)
    if (op == OpExecutionMode && operands[1] == word(spv::ExecutionMode::LocalSize))
      return {operands.begin() + 2, operands.end()};
  return {1, 1, 1};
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

void Module::decorate(Id target, spv::Decoration decoration, const Words &operands) {
  Instruction &made = preamble.emplace_back(Instruction{OpDecorate, {target, word(decoration)}});
  made.operands.insert(made.operands.end(), operands.begin(), operands.end());
}

} // namespace vkpack::unkind
