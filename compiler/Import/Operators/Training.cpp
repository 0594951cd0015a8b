// Losses, and the steps of optimisers.

#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/Maths.h"
#include "compiler/Import/Operators/Reductions.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;

Tensor readScores(Node &node) {
  if (nn::rankOf(node.input(0)) < 2)
    refuse("its input needs a batch axis and a class axis");
  return Tensor::input(node, 0).widen();
}

/// The loss for the logarithms of probabilities, with targets and weights from inputs 1 and 2.
Tensor likelihoodLoss(const Tensor &logs) {
  Node &node = logs.node();
  const Shape &shape = logs.shape(), samples = select(shape, otherAxes(logs.rank(), 1));
  const Tensor targets =
      Tensor(node, node.requireShape("target", node.input(1), samples)).cast(ElementType::I64);
  std::optional<Tensor> isIgnored;
  if (node.has("ignore_index"))
    isIgnored =
        isEqual(targets, Tensor::list(node, Extents{node.integer("ignore_index")}, targets.type()));
  const Tensor classes = (isIgnored ? where(*isIgnored, 0, targets) : targets)
                             .requireWithin(0, shape[1] - 1, "a target")
                             .cast(ElementType::I32);
  node.requireNonNegative(kMaxExtent - product(shape), "its offsets must fit 32 bits");
  Index firstClass = coordinates(std::ssize(samples));
  firstClass.insert(firstClass.begin() + 1, 0);
  const Tensor offsets = Tensor::iota(node, linearize(firstClass, shape), samples) +
                         classes * classes.size(product(ArrayRef(shape).drop_front(2)));

  Tensor weights(node, node.broadcast(logs.scalar(1), samples));
  if (node.optionalInput(2))
    weights = Tensor(node, node.requireShape("weight", node.input(2), {shape[1]}))
                  .widen()
                  .gather(classes);
  Tensor losses = -logs.reshape({product(shape)}).gather(offsets) * weights;
  if (isIgnored) {
    losses = where(*isIgnored, 0, losses);
    weights = where(*isIgnored, 0, weights);
  }
  const StringRef reduction = node.choice("reduction", {"mean", "sum", "none"});
  const Extents axes = otherAxes(losses.rank(), {});
  if (reduction != "none")
    losses = losses.reduce(Add, axes);
  if (reduction == "mean")
    losses = losses / weights.reduce(Add, axes);
  return losses.cast(nn::elementTypeOf(node.input(0)));
}

Results importNegativeLogLikelihoodLoss(Node &node) { return {likelihoodLoss(readScores(node))}; }

Results importSoftmaxCrossEntropyLoss(Node &node) {
  const Tensor logs(node, logSoftmax(node, readScores(node), 1));
  return {likelihoodLoss(logs), logs.cast(nn::elementTypeOf(node.input(0)))};
}

/// What an optimiser has for one tensor. The gradient includes that of the weight decay.
struct Step {
  Tensor rate, count, x, gradient;
  SmallVector<Tensor, 2> state;
};

/// The inputs are the rate, the count, all tensors, all gradients, and then each kind of state.
/// `update` returns the new tensor and its new state, which the outputs list in the same way.
template <int64_t stateCount, Results (*update)(Node &, const Step &)>
Results importOptimizer(Node &node) {
  const int64_t listed = std::ssize(node.allInputs()) - 2, count = listed / (stateCount + 2);
  if (count * (stateCount + 2) != listed || node.outputCount() != count * (stateCount + 1))
    refuse("it needs {0} inputs and {1} outputs for each tensor", stateCount + 2, stateCount + 1);
  Results results(node.outputCount());
  for (int64_t tensor = 0; tensor < count; ++tensor) {
    auto operand = [&](int64_t kind) { return Tensor::input(node, 2 + kind * count + tensor); };
    const Tensor x = operand(0);
    auto scalar = [&](size_t position) {
      return Tensor::input(node, position).reshape({}).cast(x.type());
    };
    Step step{scalar(0), scalar(1), x, x * node.real("norm_coefficient") + operand(1)};
    for (int64_t kind = 0; kind < stateCount; ++kind)
      step.state.push_back(operand(2 + kind));
    const Results updated = update(node, step);
    for (int64_t kind = 0; kind <= stateCount; ++kind)
      results[kind * count + tensor] = updated[kind];
  }
  return results;
}

Results adagrad(Node &node, const Step &step) {
  const Tensor rate = step.rate / (step.count * node.real("decay_factor") + 1);
  const Tensor squares = step.state[0] + step.gradient * step.gradient;
  return {step.x - rate * step.gradient / (squares.apply(Sqrt) + node.real("epsilon")), squares};
}

Results adam(Node &node, const Step &step) {
  const double alpha = node.real("alpha"), beta = node.real("beta");
  if (alpha < 0 || beta < 0)
    refuse("its alpha and beta must not be negative");
  // 1 - decay^count, which would cancel for a decay such as 0.999.
  auto share = [&](double decay) { return -expMinusOne(step.count * std::log(decay)); };
  const Tensor corrected = step.rate * share(beta).apply(Sqrt) / share(alpha);
  const Tensor rate = where(0 < step.count, corrected, step.rate);
  const Tensor mean = step.state[0] * alpha + step.gradient * (1 - alpha);
  const Tensor squares = step.state[1] * beta + step.gradient * step.gradient * (1 - beta);
  const Tensor moved = step.x - rate * mean / (squares.apply(Sqrt) + node.real("epsilon"));
  return {moved * (1 - node.real("norm_coefficient_post")), mean, squares};
}

Results momentum(Node &node, const Step &step) {
  const double alpha = node.real("alpha");
  const Tensor beta = where(0 < step.count, step.x.scalar(node.real("beta")), 1);
  const Tensor velocity = step.state[0] * alpha + beta * step.gradient;
  const bool looksAhead = node.choice("mode", {"standard", "nesterov"}) == "nesterov";
  return {step.x - step.rate * (looksAhead ? step.gradient + velocity * alpha : velocity),
          velocity};
}

constexpr Importer kImporters[] = {
    {"NegativeLogLikelihoodLoss", importNegativeLogLikelihoodLoss},
    {"SoftmaxCrossEntropyLoss", importSoftmaxCrossEntropyLoss},
    {"ai.onnx.preview.training.Adagrad", importOptimizer<1, adagrad>},
    {"ai.onnx.preview.training.Adam", importOptimizer<2, adam>},
    {"ai.onnx.preview.training.Momentum", importOptimizer<1, momentum>},
};

} // namespace

ArrayRef<Importer> trainingImporters() { return kImporters; }

} // namespace vkmlc
