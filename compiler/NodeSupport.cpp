#include "compiler/NodeSupport.h"

#include "compiler/Import/Onnx/ModelFile.h"
#include "compiler/Import/Signature.h"
#include "compiler/Support/Subject.h"
#include "compiler/Support/Text.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/JSON.h"

using namespace llvm;

namespace vkmlc {
namespace {

using Support = NodeVerdict::Support;

/// The node, and those of its graphs at any depth.
void forEachNode(const onnx::NodeProto &node, function_ref<void(const onnx::NodeProto &)> visit) {
  visit(node);
  for (const onnx::AttributeProto &attribute : node.attribute())
    for (const onnx::NodeProto &inner : attribute.g().node())
      forEachNode(inner, visit);
}

/// With those that its graphs read. ONNX lets no inner graph reuse an outer name.
std::vector<std::string> namesReadBy(const onnx::NodeProto &node) {
  std::vector<std::string> names;
  forEachNode(node, [&](const onnx::NodeProto &each) {
    append_range(names, each.input());
    for (const onnx::AttributeProto &attribute : each.attribute())
      for (const onnx::ValueInfoProto &output : attribute.g().output())
        names.push_back(output.name());
  });
  std::erase(names, "");
  return names;
}

bool hasTypeAndRank(const onnx::TypeProto &type) {
  return type.has_tensor_type() ? type.tensor_type().has_shape() && type.tensor_type().elem_type()
                                : type.value_case() != onnx::TypeProto::VALUE_NOT_SET;
}

class NodeChecker {
public:
  NodeChecker(ModelFile model, const CompileOptions &given)
      : file(std::move(model)), graph(*file.editProto().mutable_graph()) {
    // The other options are about the whole model's ports and names, which a cut takes away.
    options.inputs = given.inputs;
    options.inputs.states.clear();
    options.inputs.images.clear();
    options.targets = given.targets;
    options.precision = given.precision;
    options.tuning = given.tuning;
    options.stage = Stage::Glsl;
    for (const auto *list : {&graph.value_info(), &graph.output()})
      for (const onnx::ValueInfoProto &value : *list)
        if (hasTypeAndRank(value.type()))
          declared[value.name()] = value;
    for (const onnx::ValueInfoProto &output : graph.output())
      modelOutputs.push_back(output.name());
    indexNodes();
  }

  std::vector<NodeVerdict> run(const Progress &progress) {
    for (int round = 1; round == 1 || !graph.output().empty(); ++round) {
      progress(text("checking nodes, round {0}", round));
      try {
        compile(file, options, [](const std::string &) {});
        break;
      } catch (const Refusal &refusal) {
        bool hasChanged = false;
        for (const Problem &problem : refusal.problems)
          hasChanged |= blame(problem);
        if (round == 1)
          hasChanged |= replaceRefusedInputs();
        if (!hasChanged)
          throw;
      }
      cut();
    }
    return verdicts;
  }

private:
  /// Why a value cannot be an input of the nodes that are left.
  struct Obstacle {
    Support support;
    Problem why;
  };

  bool isKept(int number) const { return verdicts[number].support == Support::Supported; }

  void indexNodes() {
    for (int number = 0; number < graph.node_size(); ++number) {
      onnx::NodeProto &node = *graph.mutable_node(number);
      verdicts.push_back({node.name(), node.domain(), node.op_type(), Support::Unused});
      reads.push_back(namesReadBy(node));
      for (const std::string &name : node.output())
        if (!name.empty())
          producers.try_emplace(name, number);
      giveUniqueNames(node, number);
    }
    StringSet<> needed;
    needed.insert_range(modelOutputs);
    for (int number = graph.node_size(); number-- > 0;)
      if (any_of(graph.node(number).output(),
                 [&](StringRef name) { return needed.contains(name); })) {
        verdicts[number].support = Support::Supported;
        needed.insert_range(reads[number]);
      }
  }

  /// A refusal knows a node by its name, which ONNX lets it share or leave out.
  void giveUniqueNames(onnx::NodeProto &node, int owner) {
    std::string name = node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
    if (name.empty() || !json::isUTF8(name) || owners.contains(name))
      name = text("#{0}", owners.size());
    while (!owners.try_emplace(name, owner).second)
      name += '#';
    node.set_name(name);
    for (onnx::AttributeProto &attribute : *node.mutable_attribute())
      if (attribute.has_g())
        for (onnx::NodeProto &inner : *attribute.mutable_g()->mutable_node())
          giveUniqueNames(inner, owner);
  }

  std::optional<int> findCulprit(const Subject &subject) const {
    if (subject.noun == "output" || subject.kind == "graph output") {
      const auto found = producers.find(subject.name);
      return found != producers.end() ? std::optional(found->second) : std::nullopt;
    }
    // The nodes of a function are called CALLER/NAME.
    for (StringRef name = subject.name; subject.noun == "node"; name = name.rsplit('/').first) {
      if (const auto found = owners.find(name); found != owners.end())
        return found->second;
      if (!name.contains('/'))
        break;
    }
    return std::nullopt;
  }

  /// Whether a node that was still kept is to blame, or a value that such nodes may read.
  bool blame(const Problem &problem) {
    const Subject subject = findSubject(problem.cause);
    const Obstacle obstacle{Support::Unsupported, {subject.cause, problem.wayOut}};
    if (subject.kind == "graph input" || subject.kind == "initializer")
      return obstacles.try_emplace(subject.name, obstacle).second;
    const std::optional<int> culprit = findCulprit(subject);
    if (!culprit || !isKept(*culprit))
      return false;
    reject(*culprit, obstacle);
    return true;
  }

  void reject(int number, const Obstacle &obstacle) {
    verdicts[number].support = obstacle.support;
    verdicts[number].why = obstacle.why;
    for (const std::string &name : graph.node(number).output()) {
      if (const auto found = declared.find(name); found == declared.end())
        obstacles[name] = {Support::Undecided,
                           {"the model declares no type and rank for " + quote(name) +
                                ", which comes from a node that is not compiled",
                            "add them to its value_info, as ONNX's shape inference does"}};
      else
        admits(found->second);
    }
    // Nothing needs a node with no outputs, so the importer skips it.
    graph.mutable_node(number)->clear_output();
  }

  /// Whether the value can be an input of a pack. If not, it becomes an obstacle.
  bool admits(const onnx::ValueInfoProto &value) try {
    onnx::GraphProto alone;
    *alone.add_input() = value;
    readSignature(alone, {});
    return true;
  } catch (const Refusal &refusal) {
    obstacles[value.name()] = {hasTypeAndRank(value.type()) ? Support::Unsupported
                                                            : Support::Undecided,
                               refusal.problems[0]};
    return false;
  }

  /// One such input would stop every import. It gives way to a float with the same symbols, which
  /// options may name, and its readers are cut.
  bool replaceRefusedInputs() {
    StringSet<> given;
    for (const onnx::TensorProto &weight : graph.initializer())
      given.insert(weight.name());
    given.insert_range(make_first_range(options.inputs.constants));
    bool hasChanged = false;
    for (onnx::ValueInfoProto &input : *graph.mutable_input()) {
      onnx::ValueInfoProto judged = input;
      if (options.inputs.shapes.contains(input.name()) && input.type().has_tensor_type())
        judged.mutable_type()->mutable_tensor_type()->mutable_shape();
      if (given.contains(input.name()) || admits(judged))
        continue;
      onnx::TypeProto::Tensor &type = *input.mutable_type()->mutable_tensor_type();
      type.set_elem_type(onnx::TensorProto::FLOAT);
      if (type.mutable_shape()->dim_size() > int(kMaxRank))
        type.mutable_shape()->clear_dim();
      options.inputs.shapes.erase(input.name());
      hasChanged = true;
    }
    return hasChanged;
  }

  /// What crosses between the kept nodes and the others becomes an input or an output.
  void cut() {
    for (int number = 0; number < graph.node_size(); ++number)
      for (const std::string &name : reads[number])
        if (const auto found = obstacles.find(name); found != obstacles.end() && isKept(number))
          reject(number, Obstacle(found->second));

    SetVector<StringRef> inputs, outputs;
    auto cross = [&](const std::string &name, bool isReaderKept) {
      if (const auto producer = producers.find(name);
          producer != producers.end() && isKept(producer->second) != isReaderKept)
        (isReaderKept ? inputs : outputs).insert(name);
    };
    for (int number = 0; number < graph.node_size(); ++number)
      for (const std::string &name : reads[number])
        if (verdicts[number].support != Support::Unused)
          cross(name, isKept(number));
    for (const std::string &name : modelOutputs)
      cross(name, false);

    graph.mutable_input()->DeleteSubrange(inputCount, graph.input_size() - inputCount);
    for (const StringRef name : inputs)
      if (const auto found = declared.find(name); found != declared.end())
        *graph.add_input() = found->second;
    graph.clear_output();
    for (const StringRef name : outputs)
      graph.add_output()->set_name(name.str());
  }

  ModelFile file;
  onnx::GraphProto &graph;
  const int inputCount = graph.input_size();
  CompileOptions options;
  std::vector<std::string> modelOutputs;
  /// These two are by a node's number.
  std::vector<NodeVerdict> verdicts;
  std::vector<std::vector<std::string>> reads;
  /// By the name of a node at any depth, the number of the main graph's node that holds it.
  StringMap<int> owners;
  /// These three are by the name of a value.
  StringMap<int> producers;
  StringMap<onnx::ValueInfoProto> declared;
  StringMap<Obstacle> obstacles;
};

} // namespace

std::vector<NodeVerdict> checkNodes(ModelFile file, const CompileOptions &options,
                                    const Progress &progress) {
  return NodeChecker(std::move(file), options).run(progress);
}

} // namespace vkmlc
