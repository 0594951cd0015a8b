#include "dialects/NN/Evaluate.h"

#include "dialects/Support/Cancellation.h"

#include <cmath>
#include <cstring>

using namespace mlir;

namespace vkmlc::nn {
namespace {

/// Finds a tensor's elements through an index map from the points of a domain.
class Reader {
public:
  Reader(const HostTensor &tensor, const Index &map, ArrayRef<int64_t> domain, bool mayLeave)
      : tensor(tensor), offset(linearize(map, toShape(tensor.getExtents())), domain) {
    if (mayLeave)
      for (const Expr &position : map)
        positions.emplace_back(position, domain);
  }

  /// Null outside the tensor.
  const char *find(ArrayRef<int64_t> point) const {
    for (auto [position, extent] : llvm::zip(positions, tensor.getExtents()))
      if (const int64_t at = position(point); at < 0 || at >= extent)
        return nullptr;
    return tensor.element(offset(point));
  }

  Scalar getOrZero(ArrayRef<int64_t> point) const {
    const char *element = find(point);
    return element ? loadScalar(tensor.getType(), element) : Scalar{};
  }

private:
  const HostTensor &tensor;
  IndexFunction offset;
  std::vector<IndexFunction> positions;
};

/// Builds `result` from the bytes that `find` points to for each index.
template <typename Finder>
void copyElements(HostTensor &result, const Finder &find) {
  int64_t offset = 0;
  forEachIndex(result.getExtents(), [&](ArrayRef<int64_t> index) {
    std::memcpy(result.mutableElement(offset++), find(index), result.getElementBytes());
  });
}

void evaluateView(Operation *op, ArrayRef<HostTensor> operands, HostTensor &result) {
  const Reader source(operands[0], operandMap(op->getOpOperand(0)), result.getExtents(),
                      /*mayLeave=*/operands.size() > 1);
  copyElements(result, [&](ArrayRef<int64_t> index) {
    const char *element = source.find(index);
    return element ? element : operands[1].element(0);
  });
}

void evaluateGather(GatherOp op, ArrayRef<HostTensor> operands, HostTensor &result) {
  const int64_t length = operands[0].getExtents()[op.getAxis()];
  Extents point = result.getExtents();
  const Reader indices(operands[1], operandMap(op.getIndicesMutable()), point, false);
  point.push_back(length);
  const Reader source(operands[0], operandMap(op.getSourceMutable()), point, false);
  copyElements(result, [&](ArrayRef<int64_t> index) {
    const int64_t picked = indices.getOrZero(index).integer;
    llvm::copy(index, point.begin());
    point.back() = std::clamp<int64_t>(picked < 0 ? picked + length : picked, 0, length - 1);
    return source.find(point);
  });
}

void evaluateConcat(ConcatOp op, ArrayRef<HostTensor> parts, HostTensor &result) {
  const int64_t rowCount = product(ArrayRef(result.getExtents()).take_front(op.getAxis()));
  int64_t offset = 0;
  for (int64_t row = 0; row < rowCount; ++row) {
    for (const HostTensor &part : parts) {
      const int64_t length = part.getElementCount() / rowCount;
      for (int64_t i = 0; i < length; ++i)
        std::memcpy(result.mutableElement(offset++), part.element(row * length + i),
                    result.getElementBytes());
    }
  }
}

void evaluateAppend(AppendOp op, ArrayRef<HostTensor> operands, HostTensor &result) {
  const auto axis = static_cast<int64_t>(op.getAxis());
  const Extents &extents = result.getExtents();
  const Index all = coordinates(std::ssize(extents));
  const Reader past(operands[0], all, extents, true), fresh(operands[1], all, extents, true);
  const Reader starts(operands[2], operandMap(op.getStartsMutable()), extents, false);
  const int64_t last =
      std::min(operands[0].getExtents()[axis], extents[axis] - operands[1].getExtents()[axis]);
  const std::array<char, sizeof(int64_t)> zero{};
  copyElements(result, [&](ArrayRef<int64_t> index) {
    Extents within(index);
    within[axis] -= std::max<int64_t>(std::min(starts.getOrZero(index).integer, last), 0);
    const char *element = fresh.find(within);
    element = element ? element : past.find(index);
    return element ? element : zero.data();
  });
}

void evaluateElementwise(ElementwiseOp op, ArrayRef<HostTensor> operands, HostTensor &result) {
  std::vector<Reader> readers;
  for (auto [tensor, operand] : llvm::zip_equal(operands, op->getOpOperands()))
    readers.emplace_back(tensor, operandMap(operand), result.getExtents(), false);
  const Function function = op.getFunction();
  SmallVector<Scalar, 3> values(readers.size());
  int64_t offset = 0;
  forEachIndex(result.getExtents(), [&](ArrayRef<int64_t> index) {
    for (size_t i = 0; i < readers.size(); ++i)
      values[i] = readers[i].getOrZero(index);
    result.set(offset++, apply(function, operands.back().getType(), result.getType(), values));
  });
}

void evaluateReduction(const Reduction &reduction, ArrayRef<HostTensor> operands,
                       HostTensor &result) {
  const ElementType type = result.getType();
  const Extents reduced = toExtents(reduction.extents);
  Extents point = result.getExtents();
  point.append(reduced);
  std::vector<Reader> readers;
  for (auto [tensor, map] : llvm::zip_equal(operands, reduction.operandMaps))
    readers.emplace_back(tensor, map, point, true);
  int64_t offset = 0;
  forEachIndex(result.getExtents(), [&](ArrayRef<int64_t> index) {
    throwIfCancelled();
    int64_t *innerStart = llvm::copy(index, point.begin());
    Scalar accumulator = identityOf(reduction.combiner, type);
    forEachIndex(reduced, [&](ArrayRef<int64_t> inner) {
      llvm::copy(inner, innerStart);
      Scalar term = readers[0].getOrZero(point);
      if (readers.size() > 1)
        term = apply(Function::Mul, type, type, {term, readers[1].getOrZero(point)});
      accumulator = apply(reduction.combiner, type, type, {accumulator, term});
    });
    result.set(offset++, accumulator);
  });
}

void evaluateSoftmax(SoftmaxOp op, const HostTensor &source, HostTensor &result) {
  const Extents &extents = source.getExtents();
  const Index all = coordinates(std::ssize(extents));
  const Extents kept = otherAxes(std::ssize(extents), op.getAxes());
  const IndexFunction rowOf(linearize(select(all, kept), toShape(select(extents, kept))), extents);
  auto forEachElement = [&](auto visit) {
    int64_t offset = 0;
    forEachIndex(extents, [&](ArrayRef<int64_t> index) {
      visit(offset, source.get(offset).real, rowOf(index));
      ++offset;
    });
  };
  std::vector<double> peaks(product(select(extents, kept)), -HUGE_VAL), sums(peaks.size());
  forEachElement([&](int64_t, double x, int64_t row) { peaks[row] = std::max(peaks[row], x); });
  forEachElement([&](int64_t, double x, int64_t row) { sums[row] += std::exp(x - peaks[row]); });
  forEachElement([&](int64_t offset, double x, int64_t row) {
    const bool isZero = op.getOrZeros() && std::isnan(sums[row]);
    result.set(offset, {.real = isZero ? 0 : std::exp(x - peaks[row]) / sums[row]});
  });
}

HostTensor transformAxis(TransformOp op, const HostTensor &source, int64_t axis) {
  Extents point = source.getExtents();
  point[axis] = op.getType().getExtents()[axis];
  HostTensor result(source.getType(), point);
  Index map = coordinates(std::ssize(point));
  map[axis] = op.getWindowStart(map[axis]) + Expr::coordinate(std::ssize(point));
  point.push_back(op.getWindow());
  const Reader reader(source, map, point, false);
  int64_t offset = 0;
  forEachIndex(result.getExtents(), [&](ArrayRef<int64_t> index) {
    llvm::copy(index, point.begin());
    const auto row =
        op.getMatrix().slice(index[axis] % op.getRows() * op.getWindow(), op.getWindow());
    double sum = 0;
    for (auto [tap, coefficient] : llvm::enumerate(row)) {
      point.back() = int64_t(tap);
      sum += coefficient == 0 ? 0 : coefficient * reader.getOrZero(point).real;
    }
    result.set(offset++, {.real = sum});
  });
  return result;
}

void evaluateIota(IotaOp op, HostTensor &result) {
  const IndexFunction value(op.getValue(), result.getExtents());
  int64_t offset = 0;
  forEachIndex(result.getExtents(), [&](ArrayRef<int64_t> index) {
    result.set(offset++, Scalar::of(result.getType(), double(value(index))));
  });
}

} // namespace

HostTensor evaluate(Operation *op, ArrayRef<HostTensor> operands) {
  throwIfCancelled();
  const TensorType type = typeOf(op->getResult(0));
  HostTensor result(type.getElementType(), type.getExtents());
  if (type.isEmpty())
    return result;
  if (auto transform = dyn_cast<TransformOp>(op)) {
    result = operands[0];
    for (const int64_t axis : transform.getAxes())
      result = transformAxis(transform, result, axis);
    return result;
  }
  if (auto iota = dyn_cast<IotaOp>(op))
    evaluateIota(iota, result);
  else if (auto gather = dyn_cast<GatherOp>(op))
    evaluateGather(gather, operands, result);
  else if (isView(op))
    evaluateView(op, operands, result);
  else if (auto concat = dyn_cast<ConcatOp>(op))
    evaluateConcat(concat, operands, result);
  else if (auto append = dyn_cast<AppendOp>(op))
    evaluateAppend(append, operands, result);
  else if (auto elementwise = dyn_cast<ElementwiseOp>(op))
    evaluateElementwise(elementwise, operands, result);
  else if (auto merge = dyn_cast<MergeOp>(op))
    evaluateMerge(merge, operands, result);
  else if (auto scatter = dyn_cast<ScatterOp>(op))
    evaluateScatter(scatter, operands, result);
  else if (auto invert = dyn_cast<InvertOp>(op))
    evaluateInvert(invert, operands[0], result);
  else if (auto align = dyn_cast<AlignOp>(op))
    evaluateAlign(align, operands, result);
  else if (auto recur = dyn_cast<RecurOp>(op))
    evaluateRecur(recur, operands, result);
  else if (isa<SuppressOp>(op))
    evaluateSuppress(operands, result);
  else if (auto softmax = dyn_cast<SoftmaxOp>(op))
    evaluateSoftmax(softmax, operands[0], result);
  else if (const Reduction reduction = *reductionOf(op);
           !evaluateMatmuls(reduction, operands, result))
    evaluateReduction(reduction, operands, result);
  return result;
}

} // namespace vkmlc::nn
