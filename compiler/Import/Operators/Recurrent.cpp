// RNN, GRU and LSTM. The inputs of all steps take one matmul. Where the steps cannot be one
// dispatch, both directions of a step share its dispatches, as the first axis of each tensor.

#include "compiler/Import/Flow/Loops.h"
#include "compiler/Import/Onnx/Tensor.h"
#include "compiler/Import/Operators/Contrib.h"
#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/RecurrentLayer.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using nn::shapeOf;
using Layer = RecurrentLayer;
using Kind = Layer::Kind;

/// Each function takes the next alpha and beta only if it has a use for them.
std::vector<Activation> readActivations(Node &node, ArrayRef<StringRef> defaults,
                                        int64_t directionCount) {
  SmallVector<StringRef> names = node.texts("activations");
  const size_t count = defaults.size() * directionCount;
  // RNN's schema gives a default for two directions, however many there are.
  if (names.empty() || (count == 1 && names.size() == 2)) {
    for (size_t position = names.size(); position < count; ++position)
      names.push_back(defaults[position % defaults.size()]);
    names.resize(count);
  }
  if (names.size() != count)
    refuse("it needs {0} activations, not {1}", count, names.size());

  SmallVector<double> alphas = node.reals("activation_alpha"),
                      betas = node.reals("activation_beta");
  std::vector<Activation> activations;
  for (const StringRef given : names) {
    auto take = [&](SmallVector<double> &list, std::optional<double> otherwise) {
      if (list.empty() && !otherwise)
        refuse("its activation {0} needs an alpha and a beta", quote(given));
      const double value = list.empty() ? *otherwise : list.front();
      if (!list.empty())
        list.erase(list.begin());
      return value;
    };
    const std::string name = given.lower();
    if (name == "affine")
      activations.push_back({name, take(alphas, 1), take(betas, 0)});
    else if (name == "scaledtanh")
      activations.push_back({name, take(alphas, {}), take(betas, {})});
    else if (name == "hardsigmoid")
      activations.push_back({name, take(alphas, 0.2), take(betas, 0.5)});
    else if (name == "leakyrelu" || name == "thresholdedrelu" || name == "elu")
      activations.push_back({name, take(alphas, name == "leakyrelu" ? 0.01 : 1)});
    else if (llvm::is_contained({"relu", "tanh", "sigmoid", "softsign", "softplus"}, name))
      activations.push_back({name});
    else
      refuse("ONNX has no activation {0}", quote(given));
  }
  return activations;
}

/// Runs `count` of a layer's directions together, from the `first`.
class Recurrence {
public:
  Recurrence(Node &node, const Layer &layer, int64_t first, int64_t count,
             ArrayRef<Activation> activations)
      : node(node), layer(layer), first(first), count(count), activations(activations),
        resetsProduct(layer.kind == Kind::Gru && node.flag("linear_before_reset")) {
    for (const Value state : layer.initial)
      states.push_back(own(state));
    inputTerms = node.contract({"tbk", "dgk", "tbdg"}, layer.x, own(layer.w));
    if (layer.bias) {
      const Expr rows = shapeOf(layer.w)[1];
      Value bias = node.slice(own(layer.bias), 1, 0, rows);
      const Value second = node.slice(own(layer.bias), 1, rows, rows);
      if (resetsProduct)
        recurrentBias = node.reshape(second, {count, 1, rows});
      else
        bias = node.apply(Add, bias, second);
      inputTerms = node.apply(Add, inputTerms, bias);
    }
    gateTerms = inputTerms;
    if (resetsProduct)
      gateTerms = node.view(node.slice(inputTerms, 3, 0, 2 * layer.width), shapeOf(inputTerms),
                            coordinates(4), node.scalar(inputTerms, 0));
    recurrence = own(layer.r);
    if (layer.kind == Kind::Gru && !resetsProduct) {
      candidateRecurrence = node.slice(recurrence, 1, 2 * layer.width, layer.width);
      recurrence = node.slice(recurrence, 1, 0, 2 * layer.width);
    }
    if (layer.peepholes)
      for (const int64_t gate : llvm::seq(3))
        peepholes.push_back(perUnit(own(layer.peepholes), gate));
  }

  /// Y, and then the final states.
  Results run() {
    const Items initial(states.begin(), states.end());
    const Items last =
        iterate(node, layer.steps, {}, initial, [&](const Expr &at, const Items &carried) {
          step = at;
          llvm::transform(carried, states.begin(), [](const Item &item) { return item.tensor; });
          return takeStep();
        });
    Results results = inTimeOrder(last.back().tensor);
    // ONNX does not say what an empty sequence gives. ONNX Runtime gives zeros.
    for (const Item &state : llvm::drop_end(last))
      results.push_back(layer.lengths ? zeroUnless(isWithinLengths(0), state.tensor)
                                      : state.tensor);
    return results;
  }

private:
  Turn takeStep() {
    const Value product = multiply(states[0], recurrence);
    SmallVector<Value, 2> next = layer.kind == Kind::Lstm  ? lstmStep(product)
                                 : layer.kind == Kind::Gru ? gruStep(product)
                                                           : plainStep(product);
    Value output = next[0];
    if (layer.lengths) {
      const Value isWithin = isWithinLengths(time());
      output = zeroUnless(isWithin, output);
      for (auto [state, earlier] : llvm::zip_equal(next, states))
        state = node.elementwise(Select, {isWithin, state, earlier});
    }
    return {{next.begin(), next.end()}, {output}};
  }

  Value own(Value perDirection) { return node.slice(perDirection, 0, first, count); }

  /// Part `part` of a list for each direction, to be broadcast over the batch.
  Value perUnit(Value lists, int64_t part) {
    return node.reshape(node.slice(lists, 1, part * layer.width, layer.width),
                        {count, 1, layer.width});
  }

  bool endsBackward() const { return layer.endsBackward && first + count == layer.directionCount; }

  /// The position in the sequence at this step, for direction d0.
  Expr time() const {
    const Expr isBackward = count == 2 ? Expr::coordinate(0) : Expr(endsBackward());
    return isBackward * (layer.steps - 1 - step * 2) + step;
  }

  Value isWithinLengths(const Expr &position) {
    return node.apply(Less, node.iota(position, {count, 1, 1}, ElementType::I32),
                      node.reshape(layer.lengths, {layer.batch, 1}));
  }

  Value zeroUnless(Value condition, Value value) {
    return node.elementwise(Select, {condition, value, node.scalar(value, 0)});
  }

  Value inTimeOrder(Value bySteps) {
    if (!endsBackward() || layer.steps == 1)
      return bySteps;
    const Value backward =
        node.slice(node.slice(bySteps, 1, count - 1, 1), 0, layer.steps - 1, layer.steps, -1);
    return count == 1 ? backward : node.concat({node.slice(bySteps, 1, 0, 1), backward}, 1);
  }

  Value multiply(Value state, Value weights) {
    return node.contract({"dbk", "dgk", "dbg"}, state, weights);
  }

  Value partOf(Value product, int64_t gate) {
    return node.slice(product, 2, gate * layer.width, layer.width);
  }

  /// Adds this step's part of `terms`, for the gates from `gate` on. As an epilogue of the state's
  /// matmul, that spares the gates' kernels a binding.
  Value withTerms(Value terms, Value recurrentTerms, int64_t gate = 0) {
    const Index index = coordinates(3);
    const Value input = node.view(terms, shapeOf(recurrentTerms),
                                  {time(), index[1], index[0], index[2] + gate * layer.width});
    return node.apply(Add, input, recurrentTerms);
  }

  Value clipAndActivate(size_t function, Value x) {
    if (node.has("clip"))
      x = node.apply(Min, node.apply(Max, x, -node.real("clip")), node.real("clip"));
    return activate(node, activations[function], x);
  }

  SmallVector<Value, 2> plainStep(Value product) {
    return {clipAndActivate(0, withTerms(gateTerms, product))};
  }

  SmallVector<Value, 2> gruStep(Value product) {
    const Value sums =
        withTerms(gateTerms, recurrentBias ? node.apply(Add, product, recurrentBias) : product);
    const Value update = clipAndActivate(0, partOf(sums, 0));
    const Value reset = clipAndActivate(0, partOf(sums, 1));
    const Value term = resetsProduct
                           ? node.apply(Mul, reset, partOf(sums, 2))
                           : multiply(node.apply(Mul, reset, states[0]), candidateRecurrence);
    const Value candidate = clipAndActivate(1, withTerms(inputTerms, term, 2));
    // In this form the update gate has one reader, so it needs no kernel of its own.
    const Value change = node.apply(Sub, states[0], candidate);
    return {node.apply(Add, candidate, node.apply(Mul, update, change))};
  }

  /// The gates lie in the order input, output, forget, cell.
  SmallVector<Value, 2> lstmStep(Value product) {
    const Value sums = withTerms(gateTerms, product);
    auto gate = [&](int64_t position, Value cell) {
      Value sum = partOf(sums, position);
      if (!peepholes.empty())
        sum = node.apply(Add, sum, node.apply(Mul, peepholes[position], cell));
      return clipAndActivate(0, sum);
    };
    const Value input = gate(0, states[1]);
    const Value forget = node.flag("input_forget") ? node.apply(Sub, node.scalar(input, 1), input)
                                                   : gate(2, states[1]);
    const Value candidate = clipAndActivate(1, partOf(sums, 3));
    const Value kept = node.apply(Mul, forget, states[1]);
    const Value cell = node.apply(Add, kept, node.apply(Mul, input, candidate));
    const Value output = gate(1, cell);
    return {node.apply(Mul, output, activate(node, activations[2], cell)), cell};
  }

  Node &node;
  const Layer &layer;
  int64_t first, count;
  Expr step;
  ArrayRef<Activation> activations;
  /// Whether a GRU's reset gate scales the result of the state's matmul, and not the state.
  bool resetsProduct;
  /// The inputs' projection for all steps, and what of it can be added to the state's.
  Value inputTerms, gateTerms;
  Value recurrence, candidateRecurrence, recurrentBias;
  SmallVector<Value, 3> peepholes;
  SmallVector<Value, 2> states;
};

Results importLayer(Node &node, Kind kind, ArrayRef<StringRef> defaultActivations) {
  const Layer layer(node, kind);
  const std::vector<Activation> all =
      readActivations(node, defaultActivations, layer.directionCount);
  const ArrayRef<Activation> forward = ArrayRef(all).take_front(defaultActivations.size()),
                             backward = ArrayRef(all).take_back(defaultActivations.size());
  const int64_t together = forward == backward ? layer.directionCount : 1;
  Results results = forward == backward ? recurInOneDispatch(node, layer, forward) : Results();
  if (results.empty())
    results = Recurrence(node, layer, 0, together, forward).run();
  if (together < layer.directionCount) {
    const Results others = Recurrence(node, layer, 1, 1, backward).run();
    for (auto [position, result, other] : llvm::enumerate(results, others))
      result = node.concat({result, other}, position == 0 ? 1 : 0);
  }
  if (node.flag("layout"))
    results[0] = node.transpose(results[0], {2, 0, 1, 3});
  for (Value &state : llvm::drop_begin(results))
    state = Layer::swapLayout(node, state);
  return results;
}

Results importRnn(Node &node) { return importLayer(node, Kind::Plain, {"Tanh"}); }
Results importGru(Node &node) { return importLayer(node, Kind::Gru, {"Sigmoid", "Tanh"}); }
Results importLstm(Node &node) {
  return importLayer(node, Kind::Lstm, {"Sigmoid", "Tanh", "Tanh"});
}

constexpr ContribForm kQuantizedLstm{
    "X W R B? sequence_lens? initial_h? initial_c? P? W_scale W_zero_point R_scale R_zero_point",
    "Y? Y_h? Y_c?",
    "hidden_size:int direction:string input_forget=0 clip:float activations:strings "
    "activation_alpha:floats activation_beta:floats"};

/// Its weights are transposed, with a scale for each direction or for each of its columns.
Results importQuantizedLstm(Node &node) {
  SmallVector<Value> inputs(node.givenInputs().take_front(8));
  for (const size_t position : {1, 2}) {
    const Tensor codes = Tensor::input(node, position);
    if (codes.rank() != 3)
      refuse("its W and R must have rank 3");
    auto parameter = [&](size_t at) {
      const Tensor given = Tensor::input(node, at);
      const Shape shape =
          given.rank() == 2 ? select(codes.shape(), {0, 2}) : Shape{codes.shape()[0]};
      return Tensor(node, node.requireBroadcast("scales and zero points", given, shape))
          .cast(ElementType::F32)
          .unsqueeze(std::min<int64_t>(given.rank(), 1), given.rank() == 2 ? 1 : 2);
    };
    inputs[position] =
        ((codes.cast(ElementType::F32) - parameter(7 + 2 * position)) * parameter(6 + 2 * position))
            .transpose({0, 2, 1});
  }
  Node plain = node.withInputs(inputs);
  return importLstm(plain);
}

constexpr Importer kImporters[] = {{"GRU", importGru},
                                   {"LSTM", importLstm},
                                   {"RNN", importRnn},
                                   {"com.microsoft.DynamicQuantizeLSTM", importQuantizedLstm,
                                    "Inputs and states are not quantised, so results are closer to "
                                    "the float model's than ONNX Runtime's are",
                                    schemaFor<kQuantizedLstm>}};

} // namespace

ArrayRef<Importer> recurrentImporters() { return kImporters; }

} // namespace vkmlc
