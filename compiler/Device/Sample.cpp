#include "compiler/Device/Sample.h"

#include "compiler/Codegen/Schedule/ScaledWeights.h"
#include "compiler/Device/Differences.h"
#include "compiler/Lower/StoredTensors.h"

#include <random>

using namespace mlir;

namespace vkmlc {
namespace {

using Kind = codegen::FormulaNode::Kind;

/// The evaluator takes about a third of a second for these.
constexpr int64_t kMaxEvaluatedFlops = int64_t{1} << 23;

/// Eighths are exact in fp16, and so are their dot products in fp32, in any order.
nn::HostTensor makeUp(ElementType type, const Extents &extents, std::minstd_rand &random) {
  nn::HostTensor tensor(type, extents);
  for (const int64_t offset : llvm::seq(tensor.getElementCount())) {
    const int64_t number = int64_t(random() % 16) - 8;
    tensor.set(offset, {double(number) / 8, type == ElementType::Bool ? number % 8 != 0 : number});
  }
  return tensor;
}

} // namespace

Sample::Sample(const Dispatch &dispatch, const SampleSizes &sizes,
               ArrayRef<codegen::BindingRange> ranges)
    : formula(dispatch.formula), sizes(sizes) {
  for (const codegen::BindingRange &range : ranges) {
    buffers.emplace_back(llvm::alignTo(std::max<int64_t>(sizes(range.byteCount), 4), 4));
    firstPages.push_back(sizes(range.firstPage));
  }
  std::minstd_rand random; // NOLINT: every schedule gets the same operands.
  for (const int number : formula.findAll(Kind::Load)) {
    const codegen::FormulaNode &node = formula.nodes[number];
    const auto [storage, start] = locate(node.storage);
    storeTensor(makeUp(node.type, sizes(node.extents), random), storage,
                buffers[storage.parameter].data() + start);
  }
  const bool isSmall = llvm::all_of(formula.nodes, [](const codegen::FormulaNode &node) {
    return isStatic(node.extents) && product(node.extents).constantPart() <= kMaxEvaluatedFlops;
  });
  if (isSmall && sizes(formula.countFlops()) <= kMaxEvaluatedFlops)
    expected = evaluate(dispatch.op->getRegion(0).front());
}

std::pair<codegen::Storage, int64_t> Sample::locate(codegen::Storage storage) const {
  storage.layout = sizes.bind(storage.layout);
  const int64_t page = sizes(storage.firstPage) - firstPages[storage.parameter];
  return {storage, page * codegen::kPageBytes};
}

nn::HostTensor Sample::load(const Shape &shape, const codegen::Storage &storage,
                            ArrayRef<Bytes> parameters) const {
  const auto [located, start] = locate(storage);
  return loadTensor(sizes(shape), located, parameters[storage.parameter].data() + start);
}

std::vector<nn::HostTensor> Sample::evaluate(Block &body) const {
  Tensors arguments;
  // Read back, since operands may overlap.
  for (const codegen::FormulaNode &node :
       ArrayRef(formula.nodes).take_front(body.getNumArguments()))
    arguments.push_back(load(node.extents, node.storage, buffers));
  return evaluateBlock(body, arguments, sizes);
}

bool Sample::accepts(ArrayRef<Bytes> written) {
  const bool roundsOperands =
      llvm::any_of(formula.nodes, [](auto &node) { return node.operandType == ElementType::F16; });
  for (auto [number, output] : llvm::enumerate(formula.outputs)) {
    const nn::HostTensor actual = load(formula.shapeOf(output), output.storage, written);
    if (number == expected.size())
      expected.push_back(actual);
    const bool isRounded =
        roundsOperands || output.storage.isFp16 || isNarrowFloat(actual.getType());
    const double tolerance = codegen::mayQuantise(formula) ? codegen::kQuantisingTolerance
                             : isRounded                   ? 4e-3
                                                           : 1e-4;
    if (findWorstElement(actual, expected[number]).error > tolerance)
      return false;
  }
  return true;
}

} // namespace vkmlc
