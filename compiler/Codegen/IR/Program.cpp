#include "compiler/Codegen/IR/Program.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"

namespace vkmlc::codegen {

/// From the end, since every use follows its declaration.
static void removeDeadCode(Block &block, llvm::DenseSet<const Variable *> &used) {
  Block live;
  for (Statement &statement : llvm::reverse(block)) {
    removeDeadCode(statement.body, used);
    if (statement.kind == Statement::Kind::Declare
            ? !used.contains(statement.target->variable.get())
            : statement.kind == Statement::Kind::If && statement.body.empty())
      continue;
    for (const Value *value : {&statement.target, &statement.value, &statement.step})
      if (!value->isNull())
        value->walk([&](const Value &part) {
          if (part->variable)
            used.insert(part->variable.get());
        });
    live.push_back(std::move(statement));
  }
  std::ranges::reverse(live);
  block = std::move(live);
}

void removeDeadCode(Program &program) {
  llvm::DenseSet<const Variable *> used;
  removeDeadCode(program.body, used);
}

} // namespace vkmlc::codegen
