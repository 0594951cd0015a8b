#pragma once

#include "compiler/Codegen/Kernels/Memory.h"
#include "compiler/Codegen/Schedule/Piece.h"

#include <map>

namespace vkmlc::codegen {

/// Builds single elements of a formula. Templates decide which elements, in what
/// loops; this is their hook for loads, with any views and prologue, and for epilogues and stores.
class ElementWriter {
public:
  ElementWriter(const Formula &formula, const Piece &piece, KernelBuilder &builder, Memory &memory)
      : formula(formula), piece(piece), builder(builder), memory(memory) {}

  /// The values of Reduce nodes, or of any that a template stands in for, by node, for one point.
  using Accumulators = std::map<int, Value>;

  /// What a Reduce or a Softmax reads at `point`. It is zero out of bounds and outside the site's
  /// guard.
  Value operand(const Read &read, const Index &point, Site site, Accumulators given = {});

  /// Rounds operands of the matmul to fp16, two to a word.
  Values packFp16(llvm::ArrayRef<Value> operands);
  /// Whether what is built so far sets the global `failure`.
  bool mayFail() const { return setsFailure; }

  /// An element of the domain.
  struct Result {
    Index index;
    Site site;
    Accumulators accumulators;
    /// Holds if no other invocation, and no other result, stores the element.
    Guard isOwner;
  };

  void store(llvm::ArrayRef<Result> results);

private:
  Element element(int node, const Index &index, const Site &site);
  Element compute(const FormulaNode &node, const Index &index, const Site &site);
  Element readOrElse(const Read &read, const Index &index, Site site, const Value &otherwise);
  Element gather(const FormulaNode &node, Index index, const Site &site);
  Element sumInPlace(const FormulaNode &node, const Index &index, const Site &site);
  Element transform(const FormulaNode &node, const Index &index, const Site &site);
  Expr pick(const FormulaNode &node, const Index &index, const Site &site);
  Guard picksFromPiece(const Result &result);
  /// Spare lanes and partial sums hold any bits, so a test counts only where its element is used.
  void failIf(const Value &test, const Site &site, int failure);
  /// Those that are noted for one place and failure share one test.
  void noteRounded(const Value &value, const Site &site, int failure);
  void failIfAnyOverflows();
  /// `all` has the result's partner, if the formula pairs them.
  void takeAccumulators(const Result &result, llvm::ArrayRef<Result> all);
  void storePart(const Formula::Output &output, llvm::ArrayRef<Result> results);
  Expr findStart(const Formula::Output &output, const Index &index, const Site &site);
  Guard isLastPiece() const;
  /// For a piece of the inner axes: takes up the accumulator of those before it, and leaves the new
  /// one in `store` unless it is the last.
  void handOn(const Result &result, Store &store);

  /// A value that a search has come to, and the indices that it may change with.
  struct Probe {
    Value value;
    Index inputs;
  };

  /// Gives each result its element of the formula's search. Neighbours share what they can.
  void search(const FormulaNode &node, llvm::MutableArrayRef<Result> results);
  void merge(const FormulaNode &node, llvm::MutableArrayRef<Result> results);
  /// These take results that look in the same places.
  Values scatter(const FormulaNode &node, llvm::ArrayRef<Result *> results, const Index &inputs);
  Values align(const FormulaNode &node, llvm::ArrayRef<Result *> results, const Index &inputs);
  /// What `read` gives at `index` and one more coordinate, which is clamped to `length`.
  Probe probe(const Read &read, Index index, const Site &site, const Probe &position,
              const Expr &length);
  /// The first position at which `holdsAt` fails, or `end`. It may be asked about an empty range.
  Value bisect(const Value &first, const Value &end,
               llvm::function_ref<Value(const Value &)> holdsAt);

  const Formula &formula;
  const Piece &piece;
  KernelBuilder &builder;
  Memory &memory;
  Accumulators accumulators;
  /// The sums of the element that is being stored and of its partner, in their order.
  std::array<Value, 2> pair;
  /// Holds if the element that is being stored is this invocation's, and final.
  Guard isStored;
  bool setsFailure = false;
  /// The greatest size that has been noted, by place, failure and whether signs count.
  std::map<std::tuple<Guard, int, bool>, Value> roundedSizes;
  /// By scope, node, index and site.
  std::map<std::tuple<int64_t, int, Index, Site>, Element> known;
};

} // namespace vkmlc::codegen
