#include "dialects/NN/HostTensor.h"
#include "passes/Passes.h"
#include "passes/Planning/LoadPlan.h"

#include "llvm/ADT/SetVector.h"

#include <cmath>

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_PREPAREWEIGHTS
#include "passes/Passes.h.inc"

namespace {

/// A prepared weight is held as long as the model, so it may be only so many times the size of what
/// it is made from. Winograd's F(4,3) makes 36 elements of 9.
constexpr int64_t kMaxGrowth = 4;
/// From int8 to fp32.
constexpr int64_t kWidening = 4;
/// The largest fp16, less room for the rounding of weights and sums.
constexpr double kSafeInFp16 = 65000;

plan::WeightOp weightOf(Value buffer) { return buffer.getDefiningOp<plan::WeightOp>(); }

int64_t bytesOf(Value buffer) {
  if (plan::WeightOp weight = weightOf(buffer))
    return static_cast<int64_t>(weight.getByteCount());
  return buffer.getDefiningOp<plan::AllocOp>().getByteCount().constantPart();
}

int64_t sumBytes(ValueRange buffers) {
  int64_t sum = 0;
  for (const Value buffer : buffers)
    sum += bytesOf(buffer);
  return sum;
}

bool isNarrow(Value tensor, bool isFp16) {
  return isFp16 || info(nn::elementTypeOf(tensor)).byteCount < 4;
}

/// A failure belongs to the run that reaches it.
bool mayFail(Operation &op) {
  const auto operandType = op.getAttrOfType<TypeAttr>(nn::kOperandTypeAttr);
  return op.hasAttr(nn::kFailureAttr) || (operandType && operandType.getValue().isF16());
}

/// Whether it is a transform of a stored weight, whose elements show that fp16 can hold it.
bool fitsFp16(plan::DispatchOp dispatch, Value result) {
  auto transform = result.getDefiningOp<nn::TransformOp>();
  if (!transform)
    return false;
  Value source = transform.getSource();
  if (auto cast = source.getDefiningOp<nn::ElementwiseOp>();
      cast && cast.getFunction() == Function::Cast)
    source = cast.getInputs()[0];
  const auto argument = dyn_cast<BlockArgument>(source);
  if (!argument || !isFloat(nn::elementTypeOf(source)))
    return false;
  plan::WeightOp weight = weightOf(dispatch.getReads()[argument.getArgNumber()]);
  if (weight.getPrepared())
    return false;
  double gain = 0;
  for (ArrayRef<float> rows = transform.getMatrix(); !rows.empty();
       rows = rows.drop_front(transform.getWindow())) {
    double sum = 0;
    for (const float coefficient : rows.take_front(transform.getWindow()))
      sum += std::abs(coefficient);
    gain = std::max(gain, sum);
  }
  const double limit = kSafeInFp16 / std::pow(gain, transform.getAxes().size());
  const auto tensor = nn::HostTensor::from(weight.getValueAttr());
  return llvm::all_of(llvm::seq(tensor.getElementCount()),
                      [&](int64_t offset) { return std::abs(tensor.get(offset).real) <= limit; });
}

/// Whether the result is the whole of an alloc, and lies there as it would among the weights.
bool canBecomeWeight(plan::DispatchOp dispatch, Value buffer, Value result) {
  auto alloc = buffer.getDefiningOp<plan::AllocOp>();
  auto isWrite = [](OpOperand &use) {
    return use.getOperandNumber() >= cast<plan::DispatchOp>(use.getOwner()).getReads().size();
  };
  // The reader of allocs that are bound together has no binding to spare.
  return alloc && alloc.getByteCount().isConstant() && !alloc.getBoundTogether() &&
         llvm::count_if(buffer.getUses(), isWrite) == 1 &&
         (alloc.getFp16() ? fitsFp16(dispatch, result) : !isNarrow(result, false));
}

bool isSameInEveryRun(plan::DispatchOp dispatch) {
  return llvm::all_of(dispatch.getReads(), weightOf) &&
         llvm::all_of_zip(dispatch.getWrites(), dispatch.getBody()->back().getOperands(),
                          [&](Value buffer, Value result) {
                            return canBecomeWeight(dispatch, buffer, result);
                          }) &&
         llvm::none_of(*dispatch.getBody(), mayFail) && nn::symbolsIn(dispatch).empty();
}

/// Narrow weights stay narrow. Only what is reduced from them, as a sum of each column, is kept,
/// and their copies and transforms, which each run would otherwise store: those may become fp32.
int64_t growthAllowedTo(plan::DispatchOp dispatch) {
  Block &body = *dispatch.getBody();
  if (llvm::all_of_zip(dispatch.getReads(), body.getArguments(), [](Value buffer, Value tensor) {
        return !isNarrow(tensor, weightOf(buffer).getFp16());
      }))
    return kMaxGrowth;
  if (!body.getOps<nn::TransformOp>().empty())
    return kWidening * kMaxGrowth;
  if (llvm::any_of(body.getOps<nn::ElementwiseOp>(),
                   [](nn::ElementwiseOp op) { return op.getFunction() == Function::Copy; }))
    return kWidening;
  return body.getOps<nn::ReduceOp>().empty() ? 0 : 1;
}

class Preparer {
public:
  explicit Preparer(ModuleOp module) : load(module) {}

  void prepare(func::FuncOp segment) {
    for (plan::DispatchOp dispatch : llvm::to_vector(segment.getOps<plan::DispatchOp>())) {
      if (!isSameInEveryRun(dispatch) || dispatch.getReads().empty() ||
          sumBytes(dispatch.getWrites()) >
              growthAllowedTo(dispatch) * sumBytes(dispatch.getReads()))
        continue;
      plan::DispatchOp once = findEqual(dispatch);
      if (!once && !spend(dispatch))
        continue;
      replace(dispatch, once ? once : addToLoad(dispatch));
    }
  }

private:
  /// Segments repeat the weights that they share, and so the work on them.
  plan::DispatchOp findEqual(plan::DispatchOp dispatch) const {
    SmallVector<Value> reads;
    for (const Value buffer : dispatch.getReads()) {
      const plan::WeightOp known = load.find(weightOf(buffer));
      if (!known)
        return {};
      reads.push_back(known->getResult(0));
    }
    auto isStoredAlike = [](Value prepared, Value alloc) {
      return weightOf(prepared).getFp16() == alloc.getDefiningOp<plan::AllocOp>().getFp16();
    };
    for (Operation *user : reads[0].getUsers())
      if (auto other = cast<plan::DispatchOp>(user);
          llvm::equal(other.getReads(), reads) &&
          llvm::all_of_zip(other.getWrites(), dispatch.getWrites(), isStoredAlike) &&
          other.getLayoutsAttr() == dispatch.getLayoutsAttr() &&
          OperationEquivalence::isRegionEquivalentTo(&other.getRegion(), &dispatch.getRegion(),
                                                     OperationEquivalence::IgnoreLocations))
        return other;
    return {};
  }

  /// Many dispatches may read one weight, so the bound on growth also holds for all together.
  bool spend(plan::DispatchOp dispatch) {
    int64_t left = allowance - sumBytes(dispatch.getWrites());
    for (const Value buffer : dispatch.getReads())
      if (!load.find(weightOf(buffer)))
        left += std::max(kMaxGrowth, growthAllowedTo(dispatch)) * bytesOf(buffer);
    allowance = left >= 0 ? left : allowance;
    return left >= 0;
  }

  plan::DispatchOp addToLoad(plan::DispatchOp dispatch) {
    SmallVector<Value> buffers;
    for (const Value buffer : dispatch.getReads())
      buffers.push_back(load.reach(weightOf(buffer)));
    // Fusion has counted a binding for each result in its readers.
    for (const Value buffer : dispatch.getWrites())
      buffers.push_back(load.addPrepared(buffer.getLoc(), bytesOf(buffer), /*hasOwnBinding=*/true,
                                         buffer.getDefiningOp<plan::AllocOp>().getFp16()));
    Operation *once = load.builder().clone(*dispatch);
    once->setOperands(buffers);
    return cast<plan::DispatchOp>(once);
  }

  static void replace(plan::DispatchOp dispatch, plan::DispatchOp once) {
    const SmallVector<Value> allocs = dispatch.getWrites();
    const llvm::SmallSetVector<Value, 4> sources(llvm::from_range, dispatch.getReads());
    dispatch.erase();
    for (auto [alloc, prepared] : llvm::zip_equal(allocs, once.getWrites())) {
      Operation *op = alloc.getDefiningOp();
      op->replaceAllUsesWith(OpBuilder(op).clone(*prepared.getDefiningOp()));
      op->erase();
    }
    for (const Value source : sources)
      if (source.use_empty())
        source.getDefiningOp()->erase();
  }

  LoadPlan load;
  int64_t allowance = 0; ///< In bytes.
};

struct PrepareWeightsPass : impl::PrepareWeightsBase<PrepareWeightsPass> {
  void runOnOperation() override {
    getOperation().walk([](ModuleOp module) {
      Preparer preparer(module);
      for (const func::FuncOp function : llvm::to_vector(module.getOps<func::FuncOp>()))
        if (!plan::isLoadPlan(function))
          preparer.prepare(function);
    });
  }
};

} // namespace
} // namespace vkmlc
