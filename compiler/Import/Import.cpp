#include "compiler/Import/Import.h"

#include "compiler/Import/Node.h"
#include "compiler/Import/Signature.h"
#include "compiler/Import/SizeFacts.h"
#include "compiler/Import/State.h"
#include "dialects/NN/Fold.h"
#include "dialects/NN/Locations.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "onnx/checker.h"
#include "onnx/defs/schema.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace vkmlc {
namespace {

bool isStandardDomain(StringRef domain) { return domain.empty() || domain == "ai.onnx"; }

std::string domainOf(const onnx::NodeProto &node) {
  return isStandardDomain(node.domain()) ? "" : node.domain();
}

const Importer *findImporter(const onnx::NodeProto &node) {
  const std::string domain = domainOf(node);
  if (StringRef(node.op_type()).contains('.'))
    return nullptr;
  const std::string opType = domain.empty() ? node.op_type() : domain + "." + node.op_type();
  for (const ArrayRef<Importer> family :
       {attentionImporters(), constantImporters(), contribAttentionImporters(), contribLayerImporters(), einsumImporters(), elementwiseImporters(),
        gatherImporters(), movementImporters(), normalizationImporters(), productImporters(),
        reductionImporters(), resizeImporters(), windowImporters()})
    for (const Importer &importer : family)
      if (importer.opType == opType)
        return &importer;
  return nullptr;
}

const onnx::OpSchema *registeredSchema(const onnx::NodeProto &node, int opset) {
  return onnx::OpSchemaRegistry::Schema(node.op_type(), opset, domainOf(node));
}

/// Models keep an operator after ONNX retires it, and mean its last definition.
int definingOpset(const onnx::NodeProto &node, int opset) {
  const onnx::OpSchema *schema = registeredSchema(node, opset);
  const bool hasEarlier = schema && registeredSchema(node, schema->SinceVersion() - 1);
  if (schema && schema->Deprecated() && !hasEarlier)
    throw Refusal("ONNX has withdrawn this version of the operator",
                  "export the model with a later opset");
  return schema && schema->Deprecated() ? schema->SinceVersion() - 1 : opset;
}

/// Primitives accept more types than operators do, and would give these some meaning.
void checkElementTypes(const onnx::OpSchema &schema, ArrayRef<Value> inputs) {
  for (auto [position, input] : llvm::enumerate(inputs)) {
    if (!input)
      continue;
    const auto &parameter = schema.inputs()[std::min(position, schema.inputs().size() - 1)];
    const ElementType type = nn::elementTypeOf(input);
    const std::string name(onnx::TensorProto::DataType_Name(static_cast<int>(type)));
    const std::string spelling = "tensor(" + StringRef(name).lower() + ")";
    if (llvm::none_of(parameter.GetTypes(), [&](auto allowed) { return *allowed == spelling; }))
      refuse("ONNX does not allow {0} for its input {1}", info(type).name,
             quote(parameter.GetName()));
  }
}

class GraphImporter {
public:
  GraphImporter(MLIRContext &context, const ModelFile &file)
      : ops(&context), file(file), graph(file.getProto().graph()) {
    for (const auto &opset : file.getProto().opset_import())
      opsets[isStandardDomain(opset.domain()) ? "" : opset.domain()] = opset.version();
    const int newest = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second;
    if (opsets[""] > newest)
      throw Refusal(llvm::formatv("opset {0} is newer than this compiler knows", opsets[""]),
                    llvm::formatv("export the model with opset {0} or lower", newest));
    if (opsets[""] < 0)
      refuse("there is no opset {0}", opsets[""]);
    if (!graph.sparse_initializer().empty())
      throw Refusal("sparse initializers are not supported", "store the weights as dense tensors");
    for (const onnx::TensorProto &weight : graph.initializer())
      weights[weight.name()] = &weight;
  }

  /// Null if it has learnt more of the sizes, and should be done again.
  OwningOpRef<ModuleOp> import(const InputBindings &bindings, SizeFacts &facts, bool mayLearn) {
    OwningOpRef<ModuleOp> module = ModuleOp::create(ops.getUnknownLoc());
    ops.setInsertionPointToStart(module->getBody());
    function = ops.create<func::FuncOp>(ops.getUnknownLoc(), "main", ops.getFunctionType({}, {}));
    ops.setInsertionPointToStart(function.addEntryBlock());
    defineInputs(bindings, facts);
    for (const onnx::NodeProto *node : findLiveNodes())
      importNode(*node);
    if (mayLearn && facts.learn(rules, symbols))
      return nullptr;
    if (!problems.empty())
      throw Refusal(std::move(problems));
    defineOutputs();
    facts.describe(rules, function);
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
        values[input.name()] = {};
    }
  }

  void defineInput(const GraphInput &input) {
    const Location location = nn::nodeLocation(ops.getContext(), {input.name, "graph input"});
    if (input.constant) {
      values[input.name] = nn::Builder(ops, location).constant(*input.constant);
      return;
    }
    const unsigned position = function.getNumArguments();
    (void)function.insertArgument(position,
                                  nn::TensorType::get(ops.getContext(), input.shape, input.type),
                                  nameAttr(input.name), location);
    values[input.name] = function.getArgument(position);
  }

  /// Declared output shapes are often wrong, so they are not read.
  void defineOutputs() {
    if (graph.output().empty())
      refuse("the graph has no output");
    SmallVector<Value> results;
    for (const onnx::ValueInfoProto &output : graph.output()) {
      if (!isDefined(output.name()))
        refuse("nothing defines output {0}", quote(output.name()));
      results.push_back(lookUp(output.name()));
      (void)function.insertResult(function.getNumResults(), results.back().getType(),
                                  nameAttr(output.name()));
    }
    ops.create<func::ReturnOp>(ops.getUnknownLoc(), results);
  }

  /// A node that no output needs is not worth a refusal.
  std::vector<const onnx::NodeProto *> findLiveNodes() {
    for (const onnx::ValueInfoProto &output : graph.output())
      needed.insert(output.name());
    std::vector<const onnx::NodeProto *> live;
    for (const onnx::NodeProto &node : llvm::reverse(graph.node())) {
      if (llvm::none_of(node.output(), [&](StringRef name) { return isNeeded(name); }))
        continue;
      live.push_back(&node);
      needed.insert_range(node.input());
    }
    std::ranges::reverse(live);
    return live;
  }

  bool isNeeded(StringRef name) const { return !name.empty() && needed.contains(name); }

  bool isDefined(StringRef name) const { return values.contains(name) || weights.contains(name); }

  /// Null for what was refused, or depends on that.
  Value lookUp(StringRef name) {
    if (const auto found = values.find(name); found != values.end())
      return found->second;
    const onnx::TensorProto *weight = weights.lookup(name);
    if (!weight)
      refuse("it reads {0} before anything defines it", quote(name));
    const Location location = nn::nodeLocation(ops.getContext(), {name.str(), "initializer"});
    const Value constant = nn::Builder(ops, location).constant(file.readTensor(*weight));
    return values[name] = constant;
  }

  /// Goes on after a refusal, so that one run lists all that is wrong.
  void importNode(const onnx::NodeProto &proto) {
    const bool isStandard = isStandardDomain(proto.domain());
    const auto output = llvm::find_if(proto.output(), [&](StringRef id) { return isNeeded(id); });
    const nn::NodeName name{proto.name().empty() ? *output : proto.name(),
                            llvm::formatv("{0}{1}, opset {2}",
                                          isStandard ? "" : proto.domain() + ".", proto.op_type(),
                                          opsets.lookup(isStandard ? "" : proto.domain()))};
    const std::string prefix = describeNode(name.name, name.kind) + ": ";
    const size_t earlierRuleCount = rules.size();
    Results results;
    try {
      results = expand(proto, nn::nodeLocation(ops.getContext(), name));
    } catch (const Refusal &refusal) {
      problems.push_back({prefix + refusal.what(), refusal.problems.front().wayOut});
    } catch (const nn::ShapeError &error) {
      problems.push_back({prefix + error.what()});
    } catch (const onnx::checker::ValidationError &error) {
      problems.push_back({prefix + "it breaks ONNX's rules: " + quote(error.what())});
    }
    for (nn::SizeRule &rule : llvm::drop_begin(rules, earlierRuleCount))
      rule.text = prefix + rule.text;
    results.resize(proto.output_size());
    for (auto [id, value] : llvm::zip_equal(proto.output(), results)) {
      if (isDefined(id))
        problems.push_back({prefix + "it defines " + quote(id) + " a second time"});
      if (!id.empty())
        values[id] = value;
    }
  }

  Results expand(const onnx::NodeProto &proto, Location location) {
    const Importer *importer = findImporter(proto);
    if (!importer)
      throw Refusal("this operator is not supported",
                    "docs/operators.md lists the operators that are; export the model without the "
                    "others, or cut the graph before them");
    const auto imported = opsets.find(domainOf(proto));
    if (imported == opsets.end())
      refuse("the model imports no opset of its domain");
    int opset = static_cast<int>(std::clamp<int64_t>(imported->second, 0, INT_MAX));
    if (!importer->schema)
      opset = definingOpset(proto, opset);
    const onnx::OpSchema *schema =
        importer->schema ? &importer->schema() : registeredSchema(proto, opset);
    if (!schema)
      throw Refusal("this operator is newer than the model's opset",
                    "export the model with a later opset");
    schema->Verify(proto);

    SmallVector<Value> inputs;
    for (const std::string &name : proto.input()) {
      inputs.push_back(name.empty() ? Value() : lookUp(name));
      if (!name.empty() && !inputs.back())
        return {};
    }
    checkElementTypes(*schema, inputs);
    Node node(nn::Builder(ops, location, /*foldLimit=*/nn::kMaxListLength, &rules), file, proto,
              *schema, opset, std::move(inputs));
    Results results = importer->expand(node);
    for (int position = static_cast<int>(results.size()); position < proto.output_size();
         ++position)
      if (isNeeded(proto.output(position)))
        throw Refusal("its optional output " + quote(proto.output(position)) + " is not supported",
                      "export the model without that output");
    return results;
  }

  OpBuilder ops;
  const ModelFile &file;
  const onnx::GraphProto &graph;
  func::FuncOp function;
  llvm::StringMap<int64_t> opsets;
  llvm::StringMap<const onnx::TensorProto *> weights;
  llvm::StringMap<Value> values;
  llvm::StringSet<> needed;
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
    if (auto module = GraphImporter(context, file).import(bindings, facts, round < kMaxRounds))
      return module;
}

} // namespace vkmlc
