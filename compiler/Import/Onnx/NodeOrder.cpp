#include "compiler/Import/Onnx/NodeOrder.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"

#include <queue>

using llvm::StringRef;

namespace vkmlc {

std::vector<StringRef> NodeOrder::namesRead(const onnx::NodeProto &node) {
  std::vector<StringRef> names(node.input().begin(), node.input().end());
  for (const onnx::AttributeProto &attribute : node.attribute()) {
    if (!attribute.has_g())
      continue;
    const onnx::GraphProto &graph = attribute.g();
    const auto [entry, isNew] = outerNames.try_emplace(&graph);
    llvm::StringSet<> &read = entry->second;
    if (isNew) {
      for (const onnx::ValueInfoProto &output : graph.output())
        read.insert(output.name());
      for (const onnx::NodeProto &inner : graph.node())
        read.insert_range(namesRead(inner));
      for (const onnx::NodeProto &inner : graph.node())
        for (const std::string &name : inner.output())
          read.erase(name);
      for (const onnx::ValueInfoProto &input : graph.input())
        read.erase(input.name());
      for (const onnx::TensorProto &weight : graph.initializer())
        read.erase(weight.name());
    }
    for (const auto &name : read)
      names.push_back(name.getKey());
  }
  std::erase(names, "");
  return names;
}

std::vector<const onnx::NodeProto *> NodeOrder::sort(const Nodes &nodes,
                                                     llvm::StringSet<> &needed) {
  llvm::StringMap<llvm::SmallVector<int, 1>> producers;
  for (int number = 0; number < nodes.size(); ++number)
    for (const std::string &name : nodes[number].output())
      producers[name].push_back(number);

  struct Links {
    bool isLive = false;
    int waitCount = 0;
    llvm::SmallVector<int, 2> readers;
  };
  std::vector<Links> links(nodes.size());
  needed.erase("");
  std::vector<StringRef> open;
  for (const auto &name : needed)
    open.push_back(name.getKey());
  while (!open.empty()) {
    const StringRef name = open.back();
    open.pop_back();
    for (const int number : producers.lookup(name)) {
      if (std::exchange(links[number].isLive, true))
        continue;
      for (const StringRef read : namesRead(nodes[number])) {
        if (needed.insert(read).second)
          open.push_back(read);
        // A second definition is refused, so only the first is waited for.
        if (const auto found = producers.find(read); found != producers.end()) {
          links[found->second.front()].readers.push_back(number);
          ++links[number].waitCount;
        }
      }
    }
  }

  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (auto [number, own] : llvm::enumerate(links))
    if (own.isLive && own.waitCount == 0)
      ready.push(int(number));
  std::vector<const onnx::NodeProto *> order;
  while (!ready.empty()) {
    const int number = ready.top();
    ready.pop();
    order.push_back(&nodes[number]);
    for (const int reader : links[number].readers)
      if (--links[reader].waitCount == 0)
        ready.push(reader);
  }
  for (auto [own, node] : llvm::zip_equal(links, nodes))
    if (own.waitCount > 0)
      order.push_back(&node);
  return order;
}

} // namespace vkmlc
