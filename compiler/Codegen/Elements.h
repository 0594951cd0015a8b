#pragma once

#include "compiler/Codegen/Memory.h"

#include <map>

namespace vkmlc::codegen {

/// Writes the code for single elements of a formula. Skeletons decide which elements, in what
/// loops; this is their hook for loads, with any views and prologue, and for epilogues and stores.
class ElementWriter {
public:
  ElementWriter(const Formula &formula, CodeWriter &writer, Memory &memory)
      : formula(formula), writer(writer), memory(memory) {}

  /// What the heavy node reads at `point`. It is zero out of bounds and outside the site's guard.
  std::string operand(const Read &read, const Index &point, Site site);

  /// An element of the domain.
  struct Result {
    Index index;
    Site site;
    /// The heavy node's value there; empty if there is no such node.
    std::string heavyValue;
    /// Holds if no other invocation, and no other result, stores the element.
    Guard isOwner;
  };

  void store(llvm::ArrayRef<Result> results);

private:
  Code element(int node, const Index &index, const Site &site);
  Code compute(const FormulaNode &node, const Index &index, const Site &site);
  Code readOrElse(const Read &read, const Index &index, Site site, const std::string &otherwise);
  Code gather(const FormulaNode &node, Index index, const Site &site);

  const Formula &formula;
  CodeWriter &writer;
  Memory &memory;
  std::string heavyValue;
  /// By scope, node, index and site.
  std::map<std::tuple<int64_t, int, Index, Site>, Code> known;
};

} // namespace vkmlc::codegen
