#include "compiler/Lower/PushedOffsets.h"

#include "llvm/ADT/STLExtras.h"

#include <list>

namespace vkmlc {
namespace {

using codegen::Formula;

/// A kernel is a little quicker with its offsets folded in, so a few are left apart.
constexpr size_t kLeastKernels = 8;
/// Push constants are scarce.
constexpr size_t kMostSymbols = 4;

using Numbers = std::vector<int64_t>;

struct Family {
  /// A member with no offsets, and no word of where its tensors lie.
  Formula outline;
  std::vector<Formula *> members;
  /// Those of each member.
  std::vector<Numbers> offsets;
};

/// Each offset becomes its least value plus a multiple of a symbol, which keeps its alignment.
/// Offsets that move together share the symbol.
void generalise(const Family &family) {
  std::map<Numbers, Expr> symbols;
  std::map<size_t, Expr> pushed;
  for (size_t place = 0; place < family.offsets[0].size(); ++place) {
    Numbers steps;
    for (const Numbers &own : family.offsets)
      steps.push_back(own[place]);
    const auto [least, greatest] = std::ranges::minmax(steps);
    if (least == greatest)
      continue;
    int64_t stride = 0;
    for (const int64_t offset : steps)
      stride = std::gcd(stride, offset - least);
    for (int64_t &step : steps)
      step = (step - least) / stride;
    // An iota may hold numbers beyond a push constant's.
    if (least < -kMaxExtent || greatest > kMaxExtent || greatest - least > kMaxExtent)
      return;
    // No model's symbol has a NUL in its name.
    const Expr fresh =
        Expr::symbol(std::string(symbols.size() + 1, '\0'), {0, (greatest - least) / stride});
    pushed[place] = symbols.try_emplace(steps, fresh).first->second * stride + least;
  }
  if (symbols.size() > kMostSymbols)
    return;
  for (auto [number, member] : llvm::enumerate(family.members)) {
    member->pushedOffsets = pushed;
    for (const auto &[steps, symbol] : symbols)
      member->pushedValues[symbol] = steps[number];
  }
}

} // namespace

void pushOffsets(llvm::ArrayRef<Formula *> formulas) {
  std::map<size_t, std::list<Family>> families;
  for (Formula *formula : formulas) {
    // A transform's rows must be known.
    if (!formula->findAll(codegen::FormulaNode::Kind::Transform).empty())
      continue;
    Formula outline = *formula;
    outline.failures.clear();
    outline.earlierFailureCount = 0;
    for (codegen::Storage *storage : outline.storages())
      storage->firstPage = 0;
    Numbers offsets;
    for (Expr *offset : outline.offsets())
      *offset += -offsets.emplace_back(offset->constantPart());
    std::list<Family> &alike = families[hash_value(outline)];
    auto family = std::ranges::find(alike, outline, &Family::outline);
    if (family == alike.end())
      family = alike.insert(family, {std::move(outline)});
    family->members.push_back(formula);
    family->offsets.push_back(std::move(offsets));
  }
  for (const std::list<Family> &alike : llvm::make_second_range(families))
    for (const Family &family : alike)
      if (std::set(family.offsets.begin(), family.offsets.end()).size() >= kLeastKernels)
        generalise(family);
}

} // namespace vkmlc
