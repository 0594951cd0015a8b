#pragma once

#include "compiler/Codegen/IR/Program.h"

#include "llvm/ADT/StringMap.h"

#include <unordered_map>

namespace vkmlc::codegen {

/// Builds the statements of a kernel. A value is computed once, for as long as what it reads stays
/// the same.
class Builder {
public:
  using Body = llvm::function_ref<void()>;

  /// A variable that holds what the value is now.
  Value let(const Value &value) { return letAt(depth(), value); }
  /// The same, in the outermost scope that has the variables of the value.
  Value hoist(const Value &value, llvm::StringRef stem = {});
  /// What a variable of `let` was given, or else the value itself.
  Value definitionOf(const Value &value) const;

  /// A new variable that may be assigned.
  Value declare(llvm::StringRef stem, const Value &initial);
  Value declare(llvm::StringRef stem, Type type);
  void assign(const Value &target, const Value &value);
  /// Calls a function for its effect on memory.
  void evaluate(const Value &call);

  void onlyIf(const Value &condition, Body body);
  void returnIf(const Value &condition);
  void breakIf(const Value &condition);
  /// Runs `body` while `counter` is below `end`, and adds `step` to it each time.
  void countUp(const Value &counter, const Value &end, const Value &step, Statement::LoopForm form,
               Body body);

  /// Changes whenever variables may have gone out of scope.
  int64_t scopeId() const { return scopes.back().id; }
  Block finish() { return std::move(scopes.front().block); }

protected:
  size_t depth() const { return scopes.size() - 1; }
  Value letAt(size_t depth, const Value &value, llvm::StringRef stem = {});
  /// It has not been declared.
  Value newVariable(Variable::Kind kind, llvm::StringRef stem, Type type, size_t depth);
  void append(Statement statement) { scopes.back().block.push_back(std::move(statement)); }
  /// Appends a statement, with the body that `build` gives it.
  void nest(Statement statement, Body build);

  struct Named {
    Value variable, definition;
    size_t depth;
  };

  llvm::StringMap<Named> variables;

private:
  struct Scope {
    int64_t id = 0;
    bool repeats = false;
    Block block;
    std::unordered_map<Value, Value, Value::Hash> lets;
  };

  void forgetReadersOf(llvm::StringRef name);

  std::vector<Scope> scopes = std::vector<Scope>(1);
  int64_t scopeCount = 1;
  llvm::StringMap<int> nameCounts;
  /// By the name of a mutable variable, the values of lets that read it.
  llvm::StringMap<Values> readers;
};

} // namespace vkmlc::codegen
