#include "compiler/Import/GraphWalk.h"

#include "compiler/Import/Onnx/NarrowFloats.h"
#include "dialects/NN/Fold.h"
#include "dialects/Support/Cancellation.h"

#include "onnx/checker.h"
#include "onnx/defs/schema.h"

using namespace mlir;

namespace vkmlc {
namespace {

/// It bounds what loops and calls can multiply a small file to.
constexpr int64_t kMaxNestedNodes = 1 << 17;

/// Ends the import of a node that depends on what was refused already.
struct Abandoned : std::exception {};

bool isRefused(const Item &item) { return item.kind == Item::Kind::Refused; }

/// As "com.microsoft.Gelu", or "Gelu" in the standard domain.
std::string qualifiedType(const onnx::NodeProto &node) {
  return canonicalDomain(node.domain()).empty() ? node.op_type()
                                                : node.domain() + "." + node.op_type();
}

/// ONNX's schemas cannot tell: they call the window functions nondeterministic too.
bool isRandom(StringRef opType) {
  return opType.starts_with("Random") ||
         llvm::is_contained({"Bernoulli", "Dropout", "Multinomial"}, opType);
}

/// One that refers to an attribute that the function's caller left out is left out too.
Attributes resolveAttributes(const onnx::NodeProto &node, const Attributes &ofFunction) {
  Attributes resolved;
  for (const onnx::AttributeProto &own : node.attribute()) {
    const std::string &reference = own.ref_attr_name();
    const onnx::AttributeProto *value = reference.empty() ? &own : ofFunction.lookup(reference);
    if (!value)
      continue;
    if (value->type() != own.type())
      refuse("its function's attribute {0} has the wrong type", quote(reference));
    if (value != &own && value->has_g())
      refuse("a graph is not supported as the attribute of a function");
    resolved[own.name()] = value;
  }
  return resolved;
}

} // namespace

GraphWalk::GraphWalk(Flow &flow, const ModelFile &file, std::vector<nn::SizeRule> &rules)
    : flow(flow), ops(flow.builder()), file(file), rules(rules) {
  for (const onnx::FunctionProto &function : file.getProto().functions())
    functions[{canonicalDomain(function.domain()), function.name(), function.overload()}] =
        &function;
}

Items GraphWalk::importMainGraph(llvm::StringMap<Item> inputs, std::vector<Problem> &problems) {
  Frame frame;
  readOpsets(file.getProto().opset_import(), frame.opsets);
  Scope scope{.frame = frame, .items = std::move(inputs)};
  return importGraph(file.getProto().graph(), scope, problems);
}

Items GraphWalk::importGraph(const onnx::GraphProto &graph, Scope &scope,
                             std::vector<Problem> &problems) {
  if (!graph.sparse_initializer().empty())
    throw Refusal("sparse initializers are not supported", "store the weights as dense tensors");
  for (const onnx::TensorProto &weight : graph.initializer())
    scope.weights[weight.name()] = &weight;
  SmallVector<StringRef> outputs;
  for (const onnx::ValueInfoProto &output : graph.output()) {
    if (output.name().empty())
      refuse("nothing defines output \"\"");
    outputs.push_back(output.name());
  }
  return importNodes(graph.node(), outputs, scope, problems);
}

Items GraphWalk::importNested(const onnx::GraphProto &graph, const Items &arguments,
                              const Scope &outer) {
  // Old files list a graph's weights after its true inputs.
  const int64_t surplus = graph.input_size() - std::ssize(arguments);
  if (surplus < 0 || surplus > graph.initializer_size())
    refuse("its graph must have {0} inputs, not {1}", arguments.size(), graph.input_size());
  Scope scope{.frame = outer.frame, .outer = &outer, .depth = outer.depth + 1};
  for (auto [input, argument] : llvm::zip(graph.input(), arguments))
    scope.items[input.name()] = argument;
  std::vector<Problem> problems;
  Items results = importGraph(graph, scope, problems);
  if (!problems.empty())
    throw Refusal(std::move(problems));
  if (llvm::any_of(results, isRefused))
    throw Abandoned();
  return results;
}

Items GraphWalk::call(const onnx::FunctionProto &function, const Site &site,
                      const Items &arguments) {
  const Frame &caller = site.scope.frame;
  for (const Frame *frame = &caller; frame; frame = frame->caller)
    if (frame->function == &function)
      refuse("its function calls itself, which ONNX does not allow");
  if (std::ssize(arguments) > function.input_size() ||
      site.proto.output_size() > function.output_size())
    refuse("its function has only {0} inputs and {1} outputs", function.input_size(),
           function.output_size());
  Frame frame{caller.opsets, site.attributes, site.name.name + "/", &function, &caller};
  readOpsets(function.opset_import(), frame.opsets);
  for (const onnx::AttributeProto &byDefault : function.attribute_proto())
    frame.attributes.try_emplace(byDefault.name(), &byDefault);

  Scope scope{.frame = frame, .depth = site.scope.depth + 1};
  for (auto [position, name] : llvm::enumerate(function.input()))
    scope.items[name] = position < arguments.size() ? arguments[position] : Item::Kind::Omitted;
  SmallVector<StringRef> outputs;
  for (auto [name, isNeeded] : llvm::zip(function.output(), site.neededOutputs))
    outputs.push_back(isNeeded ? StringRef(name) : "");
  std::vector<Problem> problems;
  Items results = importNodes(function.node(), outputs, scope, problems);
  if (!problems.empty())
    throw Refusal(std::move(problems));
  if (nestedNodeCount > kMaxNestedNodes)
    throw Abandoned();
  return results;
}

Items GraphWalk::importNodes(const Nodes &nodes, ArrayRef<StringRef> outputs, Scope &scope,
                             std::vector<Problem> &problems) {
  if (scope.depth > kMaxNesting)
    refuse("its graphs and functions nest more than {0} deep", kMaxNesting);
  nestedNodeCount += scope.depth > 0 ? nodes.size() + 1 : 0;
  if (scope.depth > 0 && nestedNodeCount > kMaxNestedNodes)
    throw Abandoned();

  // A node that no output needs is not worth a refusal.
  scope.needed.insert_range(outputs);
  const std::vector<const onnx::NodeProto *> live = order.sort(nodes, scope.needed);
  scope.ranked.insert_range(outputs);
  for (const onnx::NodeProto *node : live) {
    const std::vector<StringRef> read = order.namesRead(*node);
    const bool ignoresRank = llvm::is_contained({"Reshape", "Size"}, qualifiedType(*node));
    scope.ranked.insert_range(llvm::drop_begin(read, ignoresRank && !read.empty()));
  }
  for (const onnx::NodeProto *node : live)
    importNode(*node, scope, problems);

  Items results;
  for (const StringRef name : outputs) {
    results.push_back(name.empty() ? Item() : lookUp(name, scope));
    if (results.back().kind == Item::Kind::Omitted || (!name.empty() && !scope.sees(name))) {
      problems.push_back({"nothing defines output " + quote(name)});
      results.back() = {};
    }
  }
  return results;
}

Item GraphWalk::lookUp(StringRef name, const Scope &scope) {
  if (const auto found = scope.items.find(name); found != scope.items.end())
    return found->second;
  const onnx::TensorProto *weight = scope.weights.lookup(name);
  if (!weight)
    return scope.outer ? lookUp(name, *scope.outer) : Item();
  Value &constant = constants[weight];
  if (OpBuilder start = flow.atStart(); !constant)
    constant = nn::Builder(start, nn::nodeLocation(ops.getContext(), {name.str(), "initializer"}))
                   .constant(file.readTensor(*weight));
  return constant;
}

Items GraphWalk::lookUpInputs(const Site &site) {
  Items inputs;
  for (const std::string &name : site.proto.input()) {
    if (!name.empty() && !site.scope.sees(name))
      throw Refusal("it reads " + quote(name) + " before anything defines it",
                    "the graph has a cycle, or lacks a node");
    inputs.push_back(name.empty() ? Item::Kind::Omitted : lookUp(name, site.scope));
    if (isRefused(inputs.back()))
      throw Abandoned();
  }
  return inputs;
}

void GraphWalk::importNode(const onnx::NodeProto &proto, Scope &scope,
                           std::vector<Problem> &problems) {
  throwIfCancelled();
  auto isNeeded = [&](StringRef name) { return scope.needed.contains(name); };
  const std::string &name =
      proto.name().empty() ? *llvm::find_if(proto.output(), isNeeded) : proto.name();
  const int opset = scope.frame.opsets.lookup(canonicalDomain(proto.domain()));
  const std::string kind = llvm::formatv("{0}, opset {1}", qualifiedType(proto), opset);
  const std::string prefix = describeNode(name, kind) + ": ";
  const size_t earlierRuleCount = rules.size();
  const bool wasWithinLimit = nestedNodeCount <= kMaxNestedNodes;
  Items results;
  try {
    const Site site{proto,
                    scope,
                    {scope.frame.path + name, kind},
                    resolveAttributes(proto, scope.frame.attributes),
                    llvm::map_to_vector(proto.output(), isNeeded),
                    llvm::map_to_vector(proto.output(),
                                        [&](StringRef id) { return scope.ranked.contains(id); })};
    results = expand(site);
    results.resize(proto.output_size());
    for (auto [id, result] : llvm::zip_equal(proto.output(), results))
      if (result.tensor)
        checkRank(nn::rankOf(result.tensor), "its output " + quote(id));
      else if (isNeeded(id) && isRefused(result))
        throw Refusal("its optional output " + quote(id) + " is not supported",
                      "export the model without that output");
  } catch (const Abandoned &) {
    results.clear();
  } catch (const Refusal &refusal) {
    results.clear();
    for (const Problem &problem : refusal.problems)
      problems.push_back({prefix + problem.cause, problem.wayOut});
  } catch (const onnx::checker::ValidationError &error) {
    problems.push_back({prefix + "it breaks ONNX's rules: " + quote(error.what())});
  } catch (const std::runtime_error &error) { // shapes that disagree or overflow
    problems.push_back({prefix + error.what()});
  }
  if (scope.depth == 0 && wasWithinLimit && nestedNodeCount > kMaxNestedNodes)
    problems.push_back(
        {llvm::formatv("{0}the model's loops and functions expand to more than {1} nodes", prefix,
                       kMaxNestedNodes)});
  for (nn::SizeRule &rule : llvm::drop_begin(rules, earlierRuleCount))
    rule.text = prefix + rule.text;
  results.resize(proto.output_size());
  for (auto [id, result] : llvm::zip_equal(proto.output(), results)) {
    if (scope.defines(id))
      problems.push_back({prefix + "it defines " + quote(id) + " a second time"});
    if (!id.empty())
      scope.items[id] = std::move(result);
  }
}

Items GraphWalk::expand(const Site &site) {
  const onnx::NodeProto &proto = site.proto;
  const std::string domain = canonicalDomain(proto.domain());
  if (const auto local = functions.find({domain, proto.op_type(), proto.overload()});
      local != functions.end())
    return call(*local->second, site, lookUpInputs(site));

  const std::string opType = StringRef(proto.op_type()).contains('.') ? "" : qualifiedType(proto);
  const Importer *importer = findImporter(opType);
  const ItemImporter *itemImporter = findItemImporter(opType);
  const bool hasOwnSchema = importer && importer->schema;
  int opset = site.scope.frame.opsets.lookup(domain);
  if (!hasOwnSchema)
    opset = definingOpset(proto, opset);
  const onnx::OpSchema *schema =
      hasOwnSchema ? &importer->schema() : registeredSchema(proto, opset);
  if (!importer && !itemImporter && !(schema && hasFunctionBody(*schema)))
    throw Refusal("this operator is not supported",
                  "docs/operators.md lists the operators that are; export the model without the "
                  "others, or cut them off with --input-tensor or --output-tensor");
  // ONNX Runtime's tools write its own operators without importing their domain.
  if (!site.scope.frame.opsets.contains(domain) && !hasOwnSchema)
    refuse("the model imports no opset of its domain");
  if (!schema)
    throw Refusal("this operator is newer than the model's opset",
                  "export the model with a later opset");
  schema->Verify(proto);

  Items inputs = lookUpInputs(site);
  checkInputTypes(*schema, inputs);
  if (!importer && !itemImporter) {
    Site withDefaults = site;
    for (const auto &[name, declared] : schema->attributes())
      if (declared.default_value.has_type())
        withDefaults.attributes.try_emplace(name, &declared.default_value);
    return call(functionBody(*schema, opset, proto, withDefaults.attributes, inputs, file),
                withDefaults, inputs);
  }
  // The one operator on tensors that takes sequences and optionals too.
  if (opType == "Identity" && inputs[0].kind != Item::Kind::Omitted)
    return inputs;

  const Location location = nn::nodeLocation(ops.getContext(), site.name);
  const auto tensors = llvm::map_to_vector(inputs, [](const Item &item) { return item.tensor; });
  Node node(nn::Builder(ops, location, /*foldLimit=*/nn::kMaxListLength, &rules), flow, file, proto,
            site.attributes, *schema, opset, tensors);
  if (importer)
    return expandTensors(*importer, site, node, tensors);
  auto nested = [&](const onnx::GraphProto &graph, const Items &arguments) {
    return importNested(graph, arguments, site.scope);
  };
  ItemNode itemNode(std::move(node), inputs, site.neededOutputs, site.rankedOutputs, nested);
  return itemImporter->expand(itemNode);
}

/// A loop's invariants are built once, or each step would have its own copy of their weights.
Items GraphWalk::expandTensors(const Importer &importer, const Site &site, Node &node,
                               ArrayRef<Value> inputs) {
  auto isReference = [](const auto &attribute) { return !attribute.ref_attr_name().empty(); };
  auto &[lastInputs, results, scope] = expansions[&site.proto];
  if (results.empty() || !flow.isOpen(scope) || ArrayRef(lastInputs) != inputs ||
      isRandom(importer.opType) || llvm::any_of(site.proto.attribute(), isReference)) {
    results = expandWidened(node, importer);
    lastInputs.assign(inputs.begin(), inputs.end());
    scope = flow.scope();
  }
  return {results.begin(), results.end()};
}

} // namespace vkmlc
