#include "compiler/Pack/ExpressionTable.h"

namespace vkmlc {

using vkpack::format::Expression;
using vkpack::format::Operation;

static bool dependsOnPiece(const Expr &expr) {
  return expr.anyLeaf([](const Atom &leaf) { return leaf.kind != Atom::Kind::Symbol; });
}

uint32_t ExpressionTable::addExactly(const Expr &expr) {
  if (root && !dependsOnPiece(expr))
    return root->addExactly(expr);
  if (const auto found = numbers.find(expr); found != numbers.end())
    return found->second;
  entries.push_back(describe(expr));
  return numbers[expr] = (root ? root->entries.size() : 0) + entries.size() - 1;
}

Expression ExpressionTable::describe(const Expr &expr) {
  auto binary = [&](Operation operation, const Expr &a, const Expr &b) {
    const uint32_t first = addExactly(a);
    return Expression(operation, first, addExactly(b));
  };
  if (expr.isConstant()) {
    const auto bits = static_cast<uint64_t>(expr.constantPart());
    return {Operation::Constant, static_cast<uint32_t>(bits), static_cast<uint32_t>(bits >> 32)};
  }
  Term last = expr.getTerms().back();
  if (expr.constantPart() != 0)
    return binary(Operation::Add, expr - expr.constantPart(), expr.constantPart());
  if (expr.getTerms().size() > 1)
    return binary(Operation::Add, expr - Expr(last), Expr(last));
  if (last.coefficient != 1)
    return binary(Operation::Multiply, Expr(Term{1, last.factors}), last.coefficient);
  const std::shared_ptr<const Atom> atom = last.factors.pop_back_val();
  if (!last.factors.empty())
    return binary(Operation::Multiply, Expr(last), atom->toExpr());

  switch (atom->kind) {
  case Atom::Kind::Symbol:
    return {Operation::Symbol, symbols.at(atom->name), 0};
  case Atom::Kind::PieceStart:
    return {Operation::PieceStart, static_cast<uint32_t>(atom->position), 0};
  case Atom::Kind::PieceLength:
    return {Operation::PieceLength, static_cast<uint32_t>(atom->position), 0};
  case Atom::Kind::FloorDiv:
    return binary(Operation::FloorDivide, atom->lhs, atom->rhs);
  case Atom::Kind::Mod:
    return binary(Operation::Modulo, atom->lhs, atom->rhs);
  case Atom::Kind::Min:
    return binary(Operation::Minimum, atom->lhs, atom->rhs);
  case Atom::Kind::Max:
    return binary(Operation::Maximum, atom->lhs, atom->rhs);
  case Atom::Kind::Coordinate:
  case Atom::Kind::Variable:
    break;
  }
  throw std::logic_error("an index is used as a size: " + expr.str());
}

} // namespace vkmlc
