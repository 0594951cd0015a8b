// Matmuls and convolutions are nearly all of a network's work, so the evaluator has a short way for
// them: where each index is a part from the result plus a part from the term, it tabulates both.

#include "dialects/NN/Evaluate.h"

#include "dialects/Support/Cancellation.h"

namespace vkmlc::nn {
namespace {

/// Its tables are kept for the whole sum.
constexpr int64_t kMaxTerms = 1 << 20;

class Operand {
public:
  static std::optional<Operand> of(const HostTensor &tensor, const Index &map, const Extents &outer,
                                   const Extents &inner) {
    Index atFirstTerm = coordinates(std::ssize(outer)), atFirstResult(outer.size());
    atFirstTerm.append(Index(inner.size()));
    atFirstResult.append(coordinates(std::ssize(inner)));
    Index termInPlace(outer.size());
    termInPlace.append(coordinates(std::ssize(inner), std::ssize(outer)));

    Operand operand;
    operand.termOffsets.resize(product(inner));
    for (auto [position, extent] : llvm::zip_equal(map, tensor.getExtents())) {
      const Expr origin = position.at(Index(termInPlace.size()));
      if (position != position.at(atFirstTerm) + position.at(termInPlace) - origin)
        return std::nullopt;
      Axis &axis =
          operand.axes.emplace_back(IndexFunction(position.at(atFirstTerm), outer), extent);
      const IndexFunction step(position.at(atFirstResult) - origin, inner);
      forEachIndex(inner, [&](llvm::ArrayRef<int64_t> term) { axis.steps.push_back(step(term)); });
      const auto [least, most] = std::ranges::minmax(axis.steps);
      axis.reach = {least, most};
      for (auto [offset, own] : llvm::zip_equal(operand.termOffsets, axis.steps))
        offset = offset * extent + own;
    }
    for (const int64_t offset : llvm::seq(tensor.getElementCount()))
      operand.elements.push_back(tensor.get(offset).real);
    return operand;
  }

  /// Its value in each term of one sum, with zeros for what lies outside it.
  void gather(llvm::ArrayRef<int64_t> index, std::vector<double> &terms) const {
    int64_t start = 0;
    for (const Axis &axis : axes)
      start = start * axis.extent + axis.start(index);
    const int64_t last = std::ssize(elements) - 1;
    for (size_t term = 0; term < terms.size(); ++term)
      terms[term] = elements[std::clamp<int64_t>(start + termOffsets[term], 0, last)];
    for (const Axis &axis : axes)
      if (const int64_t first = axis.start(index);
          !axis.reach.within(-first, axis.extent - 1 - first))
        for (size_t term = 0; term < terms.size(); ++term)
          if (first + axis.steps[term] < 0 || first + axis.steps[term] >= axis.extent)
            terms[term] = 0;
  }

private:
  struct Axis {
    IndexFunction start;
    int64_t extent;
    std::vector<int64_t> steps;
    Range reach;
  };

  std::vector<Axis> axes;
  std::vector<int64_t> termOffsets;
  std::vector<double> elements;
};

} // namespace

bool evaluateMatmuls(const Reduction &reduction, llvm::ArrayRef<HostTensor> operands,
                     HostTensor &result) {
  const Extents &outer = result.getExtents(), inner = toExtents(reduction.extents);
  if (operands.size() != 2 || !isFloat(result.getType()) || reduction.combiner != Function::Add ||
      product(inner) == 0 || product(inner) > kMaxTerms ||
      llvm::any_of(operands, [](const HostTensor &operand) {
        return operand.isSplat() || operand.getElementCount() == 0;
      }))
    return false;
  const auto left = Operand::of(operands[0], reduction.operandMaps[0], outer, inner),
             right = Operand::of(operands[1], reduction.operandMaps[1], outer, inner);
  if (!left || !right)
    return false;
  std::vector<double> a(product(inner)), b(a.size());
  int64_t offset = 0;
  forEachIndex(outer, [&](llvm::ArrayRef<int64_t> index) {
    throwIfCancelled();
    left->gather(index, a);
    right->gather(index, b);
    result.set(offset++, {.real = std::inner_product(a.begin(), a.end(), b.begin(), 0.0)});
  });
  return true;
}

} // namespace vkmlc::nn
