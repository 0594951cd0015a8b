#include "compiler/Codegen/IR/Builder.h"

#include "compiler/Support/Errors.h"

#include "llvm/ADT/STLExtras.h"

namespace vkmlc::codegen {

using Kind = Statement::Kind;

Value Builder::newVariable(Variable::Kind kind, llvm::StringRef stem, Type type, size_t depth) {
  const std::string name = stem.str() + std::to_string(nameCounts[stem]++);
  return (variables[name] = {.variable = Value({kind, name}, type), .depth = depth}).variable;
}

Value Builder::letAt(size_t depth, const Value &value, llvm::StringRef stem) {
  if (stem.empty() && value->op == Op::Variable && value->variable->kind == Variable::Kind::Let)
    return value;
  for (const Scope &scope : llvm::reverse(scopes)) {
    if (const auto found = scope.lets.find(value); found != scope.lets.end())
      return found->second;
    // The rest of a loop's body may change what was read before the loop.
    if (scope.repeats && value->readsMutable)
      break;
  }
  const std::string initial = value.type() == kUint64 ? "p" : value.type().name().substr(0, 1);
  Value variable =
      newVariable(Variable::Kind::Let, stem.empty() ? initial : stem, value.type(), depth);
  variables[variable->variable->name].definition = value;
  scopes[depth].block.push_back({Kind::Declare, variable, value});
  scopes[depth].lets.emplace(value, variable);
  if (value->readsMutable)
    value.walk([&](const Value &part) {
      if (part->variable && part->readsMutable)
        readers[part->variable->name].push_back(value);
    });
  return variable;
}

Value Builder::hoist(const Value &value, llvm::StringRef stem) {
  size_t outermost = value->readsMutable ? depth() : 0;
  value.walk([&](const Value &part) {
    if (part->variable)
      if (const auto found = variables.find(part->variable->name); found != variables.end())
        outermost = std::max(outermost, found->second.depth);
  });
  return letAt(outermost, value, stem);
}

Value Builder::definitionOf(const Value &value) const {
  const auto found = value->variable ? variables.find(value->variable->name) : variables.end();
  return found == variables.end() || found->second.definition.isNull() ? value
                                                                       : found->second.definition;
}

Value Builder::declare(llvm::StringRef stem, Type type) {
  Value variable = newVariable(Variable::Kind::Local, stem, type, depth());
  append({Kind::Declare, variable});
  return variable;
}

Value Builder::declare(llvm::StringRef stem, const Value &initial) {
  Value variable = declare(stem, initial.type());
  scopes.back().block.back().value = initial;
  return variable;
}

void Builder::forgetReadersOf(llvm::StringRef name) {
  const auto found = readers.find(name);
  if (found == readers.end())
    return;
  for (Scope &scope : scopes)
    for (const Value &reader : found->second)
      scope.lets.erase(reader);
  readers.erase(found);
}

void Builder::assign(const Value &target, const Value &value) {
  Value whole = target;
  while (!whole->operands.empty())
    whole = Value(whole->operands[0]);
  if (target.type() != value.type() || whole->op == Op::Literal ||
      (whole->variable && !whole->readsMutable &&
       whole->variable->kind != Variable::Kind::WriteBuffer))
    throw InternalError("a kernel assigns " + value.type().name() + " to what cannot take it");
  append({Kind::Assign, target, value});
  if (whole->variable)
    forgetReadersOf(whole->variable->name);
}

void Builder::evaluate(const Value &call) {
  append({.kind = Kind::Evaluate, .value = call});
  // A barrier shows what other invocations wrote, and an atomic writes.
  for (const std::string &name : llvm::to_vector_of<std::string>(readers.keys()))
    if (!variables.contains(name))
      forgetReadersOf(name);
}

void Builder::nest(Statement statement, Body build) {
  scopes.push_back({scopeCount++, statement.kind == Kind::Loop});
  build();
  statement.body = std::move(scopes.back().block);
  scopes.pop_back();
  append(std::move(statement));
}

void Builder::onlyIf(const Value &condition, Body body) {
  nest({.kind = Kind::If, .value = condition}, body);
}

void Builder::returnIf(const Value &condition) {
  onlyIf(condition, [&] { append({Kind::Return}); });
}

void Builder::breakIf(const Value &condition) {
  onlyIf(condition, [&] { append({Kind::Break}); });
}

void Builder::countUp(const Value &counter, const Value &end, const Value &step,
                      Statement::LoopForm form, Body body) {
  nest({Kind::Loop, counter, end, step, form}, body);
  forgetReadersOf(counter->variable->name);
}

} // namespace vkmlc::codegen
