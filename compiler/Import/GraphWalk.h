#pragma once

#include "compiler/Import/Flow/Flow.h"
#include "compiler/Import/Onnx/NodeOrder.h"
#include "compiler/Import/Onnx/Schemas.h"
#include "dialects/NN/Locations.h"

#include "llvm/ADT/StringSet.h"

#include <map>

namespace vkmlc {

/// Imports the nodes of a model's graph in order, with nested graphs and functions in line.
class GraphWalk {
public:
  /// What must hold of the sizes is added to `rules`.
  GraphWalk(Flow &flow, const ModelFile &file, std::vector<nn::SizeRule> &rules);

  /// What the graph's outputs stand for. Goes on after a refusal, so that one run adds all that is
  /// wrong to `problems`. An input may be refused already.
  Items importMainGraph(llvm::StringMap<Item> inputs, std::vector<Problem> &problems);

private:
  /// The main graph, or one call of a function.
  struct Frame {
    Opsets opsets;
    Attributes attributes;
    /// Comes before the names of its nodes in locations.
    std::string path;
    const onnx::FunctionProto *function = nullptr;
    const Frame *caller = nullptr;
  };

  /// The names of one graph or function.
  struct Scope {
    const Frame &frame;
    /// The graph around this one.
    const Scope *outer = nullptr;
    int depth = 0;
    llvm::StringMap<Item> items;
    llvm::StringMap<const onnx::TensorProto *> weights;
    /// The names that are read, and those of them that more than a reshape reads.
    llvm::StringSet<> needed, ranked;

    bool defines(llvm::StringRef name) const {
      return items.contains(name) || weights.contains(name);
    }
    bool sees(llvm::StringRef name) const { return defines(name) || (outer && outer->sees(name)); }
  };

  /// A node that is being imported.
  struct Site {
    const onnx::NodeProto &proto;
    const Scope &scope;
    nn::NodeName name;
    Attributes attributes;
    llvm::SmallVector<bool> neededOutputs, rankedOutputs;
  };

  /// What a node last gave.
  struct Expansion {
    llvm::SmallVector<mlir::Value> inputs;
    Results results;
    int64_t scope = 0;
  };

  Items importGraph(const onnx::GraphProto &graph, Scope &scope, std::vector<Problem> &problems);
  Items importNested(const onnx::GraphProto &graph, const Items &arguments, const Scope &outer);
  Items call(const onnx::FunctionProto &function, const Site &site, const Items &arguments);
  /// Those of `outputs` that are empty are not needed.
  Items importNodes(const Nodes &nodes, llvm::ArrayRef<llvm::StringRef> outputs, Scope &scope,
                    std::vector<Problem> &problems);
  void importNode(const onnx::NodeProto &proto, Scope &scope, std::vector<Problem> &problems);
  Items expand(const Site &site);
  Items expandTensors(const Importer &importer, const Site &site, Node &node,
                      llvm::ArrayRef<mlir::Value> inputs);

  Item lookUp(llvm::StringRef name, const Scope &scope);
  Items lookUpInputs(const Site &site);

  Flow &flow;
  mlir::OpBuilder &ops;
  const ModelFile &file;
  std::vector<nn::SizeRule> &rules;
  /// By domain, name and overload.
  std::map<std::array<std::string, 3>, const onnx::FunctionProto *> functions;
  NodeOrder order;
  llvm::DenseMap<const onnx::TensorProto *, mlir::Value> constants;
  llvm::DenseMap<const onnx::NodeProto *, Expansion> expansions;
  int64_t nestedNodeCount = 0;
};

} // namespace vkmlc
