// Einsum is a chain of contractions of two operands, from left to right.

#include "compiler/Import/Onnx/Node.h"
#include "compiler/Import/Operators/Families.h"

#include "llvm/ADT/StringExtras.h"

#include <map>

using namespace mlir;

namespace vkmlc {
namespace {

using nn::shapeOf;

constexpr StringLiteral kEllipsis = "...";
/// In the order that an implicit output has them.
constexpr StringLiteral kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// A tensor with a label for each axis.
struct Operand {
  Value value;
  std::string labels;
};

struct Equation {
  SmallVector<Operand> operands;
  std::string output;
};

/// The distinct letters of `labels` for which `keeps` holds.
std::string filter(StringRef labels, llvm::function_ref<bool(char)> keeps) {
  std::string kept;
  for (const char label : labels)
    if (keeps(label) && !llvm::is_contained(kept, label))
      kept += label;
  return kept;
}

std::string common(StringRef labels, StringRef others) {
  return filter(labels, [&](char label) { return others.contains(label); });
}

std::string spellOut(StringRef term, StringRef hidden) {
  const auto [before, after] = term.split(kEllipsis);
  std::string labels = (before + (term.contains(kEllipsis) ? hidden : "") + after).str();
  if (!llvm::all_of(labels, llvm::isAlpha))
    refuse("its term {0} is not letters with at most one ellipsis", quote(term));
  return labels;
}

/// An ellipsis gets letters that the equation does not use. Its axes line up at their ends.
Equation readEquation(Node &node) {
  std::string text = node.text("equation").str();
  std::erase(text, ' ');
  const auto [left, right] = StringRef(text).split("->");
  SmallVector<StringRef> terms;
  left.split(terms, ',');
  const SmallVector<Value> inputs = node.allInputs();
  if (terms.size() != inputs.size())
    refuse("its equation has {0} terms for {1} inputs", terms.size(), inputs.size());

  const std::string spare = filter(kLetters, [&](char c) { return !llvm::is_contained(text, c); });
  Equation equation;
  size_t widest = 0;
  for (auto [term, input] : llvm::zip_equal(terms, inputs)) {
    const size_t rank = nn::rankOf(input), named = std::min(spellOut(term, "").size(), rank);
    equation.operands.push_back({input, spellOut(term, StringRef(spare).take_back(rank - named))});
    if (equation.operands.back().labels.size() != rank)
      refuse("its term {0} does not fit shape {1}", quote(term), toString(shapeOf(input)));
    widest = std::max(widest, rank - named);
  }
  const StringRef hidden = StringRef(spare).take_back(widest);
  equation.output =
      left.size() < text.size()
          ? spellOut(right, hidden)
          : hidden.str() +
                filter(kLetters, [&, left = left](char c) { return left.count(c) == 1; });
  if (common(equation.output, (left + hidden).str()) != equation.output)
    refuse("its output {0} repeats a label, or has one that no input has", quote(right));
  return equation;
}

Extents positionsOf(StringRef wanted, StringRef labels) {
  return llvm::map_to_vector<6>(wanted, [&](char c) { return int64_t(labels.find(c)); });
}

/// Stretches each axis to its label's size, and takes the diagonal where a label repeats.
Operand fitTo(Node &node, const Operand &operand, const std::map<char, Expr> &sizes) {
  auto shapeFor = [&](StringRef labels) {
    return llvm::map_to_vector<4>(labels, [&](char label) { return sizes.at(label); });
  };
  const std::string distinct = common(operand.labels, operand.labels);
  const Index map =
      select(coordinates(std::ssize(distinct)), positionsOf(operand.labels, distinct));
  return {
      node.view(node.broadcast(operand.value, shapeFor(operand.labels)), shapeFor(distinct), map),
      distinct};
}

Operand sumOutAllBut(Node &node, const Operand &operand, StringRef needed) {
  const std::string kept = common(operand.labels, needed);
  const Extents summed = otherAxes(std::ssize(operand.labels), positionsOf(kept, operand.labels));
  return {node.reduce(Function::Add, operand.value, summed), kept};
}

/// The operand with its axes in the order of `labels`, and with length 1 for those that it lacks.
Value arrange(Node &node, const Operand &operand, StringRef labels) {
  const Shape shape = llvm::map_to_vector<4>(labels, [&](char label) {
    const size_t axis = operand.labels.find(label);
    return axis == std::string::npos ? 1 : shapeOf(operand.value)[axis];
  });
  const Extents order = positionsOf(common(labels, operand.labels), operand.labels);
  return node.reshape(node.transpose(operand.value, order), shape);
}

Operand multiply(Node &node, Operand a, Operand b, const std::string &needed) {
  a = sumOutAllBut(node, a, needed + b.labels);
  b = sumOutAllBut(node, b, needed + a.labels);
  const std::string both = a.labels + b.labels, kept = common(needed, both);
  if (kept.size() < common(both, both).size())
    return {node.contract({a.labels, b.labels, kept}, a.value, b.value), kept};
  const Value left = arrange(node, a, kept), right = arrange(node, b, kept);
  return {node.apply(Function::Mul, left, right), kept};
}

Results importEinsum(Node &node) {
  const Equation equation = readEquation(node);
  std::map<char, Expr> sizes;
  for (const Operand &operand : equation.operands)
    for (auto [label, size] : llvm::zip_equal(operand.labels, shapeOf(operand.value)))
      sizes[label] = broadcastShapes(sizes.try_emplace(label, size).first->second, size).front();

  Operand result = fitTo(node, equation.operands.front(), sizes);
  for (size_t next = 1; next < equation.operands.size(); ++next) {
    std::string needed = equation.output;
    for (const Operand &later : llvm::drop_begin(equation.operands, next + 1))
      needed += later.labels;
    result = multiply(node, result, fitTo(node, equation.operands[next], sizes), needed);
  }
  return arrange(node, sumOutAllBut(node, result, equation.output), equation.output);
}

constexpr Importer kImporters[] = {
    {"Einsum", importEinsum, "Operands are multiplied from left to right"}};

} // namespace

ArrayRef<Importer> einsumImporters() { return kImporters; }

} // namespace vkmlc
