#pragma once

#include "compiler/Codegen/Kernels/Memory.h"
#include "compiler/Codegen/Schedule/Piece.h"

#include <map>

namespace vkmlc::codegen {

/// Writes the code for single elements of a formula. Templates decide which elements, in what
/// loops; this is their hook for loads, with any views and prologue, and for epilogues and stores.
class ElementWriter {
public:
  ElementWriter(const Formula &formula, const Piece &piece, CodeWriter &writer, Memory &memory)
      : formula(formula), piece(piece), writer(writer), memory(memory) {}

  /// The names of the values of Reduce nodes, by node, for one point.
  using Totals = std::map<int, std::string>;

  /// What a Reduce or a Softmax reads at `point`. It is zero out of bounds and outside the site's
  /// guard.
  std::string operand(const Read &read, const Index &point, Site site, Totals given = {});

  /// Rounds two operands of the product for a matrix unit.
  std::string packHalves(const std::string &low, const std::string &high);
  /// Whether the code so far sets the int `failure`.
  bool mayFail() const { return setsFailure; }

  /// An element of the domain.
  struct Result {
    Index index;
    Site site;
    Totals totals;
    /// Holds if no other invocation, and no other result, stores the element.
    Guard isOwner;
  };

  void store(llvm::ArrayRef<Result> results);

private:
  Code element(int node, const Index &index, const Site &site);
  Code compute(const FormulaNode &node, const Index &index, const Site &site);
  Code readOrElse(const Read &read, const Index &index, Site site, const std::string &otherwise);
  Code gather(const FormulaNode &node, Index index, const Site &site);
  Code transform(const FormulaNode &node, const Index &index, const Site &site);
  Expr pick(const FormulaNode &node, const Index &index, const Site &site);
  Guard picksFromPiece(const Result &result);
  /// Spare lanes and partial sums hold any bits, so a test counts only where its element is used.
  void failIf(const std::string &test, const Site &site, int failure);
  void failIfOverflows(const std::string &value, const Site &site, int failure);
  Guard isLastPiece() const;
  /// For a piece of the inner axes: takes up the total of those before it, and leaves the new one
  /// in `store` unless it is the last.
  void handOn(const Result &result, Store &store);

  /// A value that a search has come to, and the indices that it may change with.
  struct Probe {
    std::string name;
    Index inputs;
  };

  Code merge(const FormulaNode &node, const Index &index, const Site &site);
  Code scatter(const FormulaNode &node, const Index &index, const Site &site);
  /// What `read` gives at `index` and one more coordinate, which is clamped to `length`.
  Probe probe(const Read &read, Index index, const Site &site, const Probe &position,
              const Expr &length);
  /// The first position at which `holdsAt` fails, or `end`. It may be asked about an empty range.
  std::string bisect(const std::string &first, const std::string &end,
                     llvm::function_ref<std::string(const std::string &)> holdsAt);

  const Formula &formula;
  const Piece &piece;
  CodeWriter &writer;
  Memory &memory;
  Totals totals;
  /// Holds if the element that is being stored is this invocation's, and final.
  Guard isStored;
  bool setsFailure = false;
  /// By scope, node, index and site.
  std::map<std::tuple<int64_t, int, Index, Site>, Code> known;
  /// The positions that scatters have found, likewise, but by what they depend on.
  std::map<std::tuple<int64_t, int, Index, Site>, std::string> searches;
};

} // namespace vkmlc::codegen
