#include "compiler/Import/Import.h"

#include "compiler/Import/GraphWalk.h"
#include "compiler/Import/Signature.h"
#include "compiler/Import/SizeFacts.h"
#include "compiler/Import/State.h"
#include "dialects/NN/Locations.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace vkmlc {
namespace {

class ModelImporter {
public:
  ModelImporter(MLIRContext &context, const ModelFile &file)
      : ops(&context), file(file), graph(file.getProto().graph()) {}

  /// Null if it has learnt more of the sizes, and should be done again.
  OwningOpRef<ModuleOp> import(const InputBindings &bindings, SizeFacts &facts, bool mayLearn) {
    OwningOpRef<ModuleOp> module = ModuleOp::create(ops.getUnknownLoc());
    ops.setInsertionPointToStart(module->getBody());
    function = ops.create<func::FuncOp>(ops.getUnknownLoc(), "main", ops.getFunctionType({}, {}));
    ops.setInsertionPointToStart(function.addEntryBlock());
    defineInputs(bindings, facts);
    Flow flow(ops, rules, symbols);
    const Items outputs = GraphWalk(flow, file, rules).importMainGraph(std::move(inputs), problems);
    const std::vector<nn::SizeRule> rulesOfInputs = flow.rulesOfInputs();
    if (mayLearn && facts.learn(rulesOfInputs, symbols))
      return nullptr;
    if (!problems.empty())
      throw Refusal(std::move(problems));
    defineOutputs(outputs);
    facts.describe(rulesOfInputs, function);
    flow.placeOtherRules();
    markState(function, bindings.states);
    return module;
  }

private:
  DictionaryAttr nameAttr(StringRef name) {
    return ops.getDictionaryAttr(ops.getNamedAttr(nn::kNameAttr, ops.getStringAttr(name)));
  }

  /// Wrong inputs hide no unsupported operator, which would make mending them pointless.
  void defineInputs(const InputBindings &bindings, const SizeFacts &facts) {
    try {
      Signature signature = readSignature(graph, bindings);
      rules = std::move(signature.rules);
      for (GraphInput &input : signature.inputs) {
        for (Expr &size : input.shape)
          symbols.push_back(size = facts.apply(size));
        defineInput(input);
      }
    } catch (const Refusal &refusal) {
      problems = refusal.problems;
      for (const onnx::ValueInfoProto &input : graph.input())
        inputs[input.name()] = {};
    }
  }

  void defineInput(const GraphInput &input) {
    const Location location = nn::nodeLocation(ops.getContext(), {input.name, "graph input"});
    if (input.constant) {
      inputs[input.name] = nn::Builder(ops, location).constant(*input.constant);
      return;
    }
    const unsigned position = function.getNumArguments();
    (void)function.insertArgument(position,
                                  nn::TensorType::get(ops.getContext(), input.shape, input.type),
                                  nameAttr(input.name), location);
    inputs[input.name] = function.getArgument(position);
  }

  /// Declared output shapes are often wrong, so they are not read.
  void defineOutputs(const Items &outputs) {
    if (graph.output().empty())
      refuse("the graph has no output");
    SmallVector<Value> results;
    for (auto [output, item] : llvm::zip_equal(graph.output(), outputs)) {
      if (!item.tensor)
        throw Refusal("output " + quote(output.name()) + " is not a tensor",
                      "a pack gives only tensors; join a sequence with ConcatFromSequence");
      results.push_back(item.tensor);
      (void)function.insertResult(function.getNumResults(), results.back().getType(),
                                  nameAttr(output.name()));
    }
    ops.create<func::ReturnOp>(ops.getUnknownLoc(), results);
  }

  OpBuilder ops;
  const ModelFile &file;
  const onnx::GraphProto &graph;
  func::FuncOp function;
  llvm::StringMap<Item> inputs;
  std::vector<Problem> problems;
  std::vector<nn::SizeRule> rules;
  /// The sizes of the inputs.
  Shape symbols;
};

} // namespace

OwningOpRef<ModuleOp> importModel(MLIRContext &context, const std::filesystem::path &path,
                                  const InputBindings &bindings) {
  context.loadDialect<func::FuncDialect, nn::NNDialect>();
  const ModelFile file(path);
  // What is not learnt by then stays a guard.
  constexpr int kMaxRounds = 6;
  SizeFacts facts;
  for (int round = 1;; ++round)
    if (auto module = ModelImporter(context, file).import(bindings, facts, round < kMaxRounds))
      return module;
}

} // namespace vkmlc
