// Exporters give one name to axes that have nothing to do with each other, and ONNX Runtime ignores
// the names. So a name ties two axes only where the nodes agree.
#pragma once

#include "compiler/Import/Signature.h"

namespace vkmlc {

class SharedNames {
public:
  /// Gives each further use of a name a symbol of its own, for an import that tries them out.
  void split(Signature &signature);
  bool isAnySplit() const { return !originals.empty(); }
  /// Joins those of one name again that the rules of that import relate.
  void join(llvm::ArrayRef<nn::SizeRule> rules);
  /// Gives the uses that stay apart their symbols.
  void apply(Signature &signature) const;

private:
  Expr rootOf(Expr symbol) const;

  /// By an input's position and axis.
  std::map<std::pair<size_t, size_t>, Expr> symbols;
  /// For each of those: the first use's, and one that it has been joined to.
  std::map<Expr, Expr> originals, parents;
};

} // namespace vkmlc
