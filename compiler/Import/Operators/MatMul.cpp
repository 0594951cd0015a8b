// Matrix products.

#include "compiler/Import/Onnx/Node.h"
#include "compiler/Import/Operators/Families.h"

using namespace mlir;

namespace vkmlc {
namespace {

/// A vector has no row or column axis, and batch axes broadcast.
Results importMatMul(Node &node) {
  constexpr StringLiteral kBatchLabels = "abcdefghij";
  std::array<Value, 2> operands = {node.input(0), node.input(1)};
  const ArrayRef<Expr> lhs = nn::shapeOf(operands[0]), rhs = nn::shapeOf(operands[1]);
  if (lhs.empty() || rhs.empty() || std::max(lhs.size(), rhs.size()) > kBatchLabels.size() + 2)
    refuse("its operands need ranks from 1 to {0}", kBatchLabels.size() + 2);
  const std::string row = lhs.size() > 1 ? "m" : "", column = rhs.size() > 1 ? "n" : "";
  nn::ContractOp::Labels labels = {row + "k", "k" + column, row + column};

  const Shape batch =
      broadcastShapes(lhs.drop_back(labels[0].size()), rhs.drop_back(labels[1].size()));
  for (auto [operand, list] : llvm::zip(operands, labels)) {
    const ArrayRef<Expr> own = nn::shapeOf(operand);
    const size_t batchRank = own.size() - list.size();
    Shape shape(ArrayRef(batch).take_back(batchRank));
    llvm::append_range(shape, own.take_back(list.size()));
    operand = node.broadcast(operand, shape);
    list.insert(0, kBatchLabels.take_front(batch.size()).take_back(batchRank));
  }
  labels[2].insert(0, kBatchLabels.take_front(batch.size()));
  return node.contract(labels, operands[0], operands[1]);
}

Results importGemm(Node &node) {
  auto scaled = [&](Value value, const char *factor) {
    if (node.real(factor) == 1)
      return value;
    if (!isFloat(nn::elementTypeOf(value)))
      refuse("{0} must be 1 for integers", factor);
    return node.apply(Function::Mul, value, node.real(factor));
  };
  if (nn::rankOf(node.input(0)) != 2 || nn::rankOf(node.input(1)) != 2)
    refuse("its first two operands must be matrices");
  const nn::ContractOp::Labels labels = {node.flag("transA") ? "km" : "mk",
                                         node.flag("transB") ? "nk" : "kn", "mn"};
  const Value result = scaled(node.contract(labels, node.input(0), node.input(1)), "alpha");
  if (!node.optionalInput(2) || node.real("beta") == 0)
    return result;
  const Value addend = node.requireBroadcast("addend", node.input(2), nn::shapeOf(result));
  return node.apply(Function::Add, result, scaled(addend, "beta"));
}

constexpr Importer kImporters[] = {{"Gemm", importGemm, "For integers, alpha and beta are 1"},
                                   {"MatMul", importMatMul, "Rank at most 12"}};

} // namespace

ArrayRef<Importer> matMulImporters() { return kImporters; }

} // namespace vkmlc
