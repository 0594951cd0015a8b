#include "tools/provider/Provider.h"

#include "tools/provider/Context.h"
#include "tools/provider/Kernel.h"
#include "tools/provider/Subgraphs.h"

#include <array>
#include <format>

namespace vkmlc::provider {
namespace {

std::string firstNameOf(const Nodes &nodes) {
  std::string first;
  for (const Ort::ConstNode node : nodes)
    for (const Ort::ConstValueInfo output : node.GetOutputs())
      if (output != nullptr && (first.empty() || output.GetName() < first))
        first = output.GetName();
  return first;
}

void fuse(OrtEpGraphSupportInfo *claims, const Nodes &nodes) {
  const std::vector<const OrtNode *> pointers(nodes.begin(), nodes.end());
  const OrtNodeFusionOptions fusion{.ort_version_supported = ORT_API_VERSION,
                                    .drop_constant_initializers = true};
  Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(claims, pointers.data(),
                                                                      pointers.size(), &fusion));
}

} // namespace

Provider::Provider(std::shared_ptr<Device> device, const OrtSessionOptions &session,
                   const OrtLogger *logger)
    : OrtEp{.ort_version_supported = ORT_API_VERSION}, device(std::move(device)), options(session),
      logger(logger) {
  checkCompilerOptions(options);
  GetName = [](const OrtEp *) noexcept { return kName; };
  GetCapability = [](OrtEp *self, const OrtGraph *graph, OrtEpGraphSupportInfo *claims) noexcept {
    return guard([&] { static_cast<Provider *>(self)->claim(Ort::ConstGraph(graph), claims); });
  };
  Compile = [](OrtEp *self, const OrtGraph **graphs, const OrtNode **fused, size_t count,
               OrtNodeComputeInfo **kernels, OrtNode **contexts) noexcept {
    auto &own = *static_cast<Provider *>(self);
    return guard([&] {
      for (size_t i = 0; i < count; ++i) {
        const Ort::ConstGraph graph(graphs[i]);
        Loaded loaded = own.find(graph);
        if (own.options.writesContext)
          contexts[i] = writeContext(graph, Ort::ConstNode(fused[i]), loaded.pack, own.options);
        kernels[i] =
            std::make_unique<Kernel>(own.device, std::move(loaded.model), Ort::ConstNode(fused[i]))
                .release();
      }
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp *, OrtNodeComputeInfo **kernels, size_t count) noexcept {
    for (size_t i = 0; i < count; ++i)
      delete static_cast<Kernel *>(kernels[i]);
  };
  OnRunStart = [](OrtEp *, const OrtRunOptions *run) noexcept {
    return guard([&] { followRunOptions(run); });
  };
  OnRunEnd = [](OrtEp *, const OrtRunOptions *, bool) noexcept {
    return guard([] { followRunOptions(nullptr); });
  };
}

Provider::Loaded Provider::load(std::string pack) const {
  // A pack's header has the checksums of all the rest.
  constexpr size_t kHeaderBytes = 64;
  const vkpack::Device &opened = device->open();
  const std::array<std::string_view, 4> identity = {std::string_view(pack).substr(0, kHeaderBytes),
                                                    opened.desc().name, opened.desc().driver,
                                                    options.variant};
  const Cache cache(options);
  const std::string pipelines = cache.prepare(digest(identity) + ".pipelines");
  auto info = vkpack::blank<vkpack_model_info>();
  info.variant = options.variant.empty() ? nullptr : options.variant.c_str();
  info.cache_path = pipelines.empty() ? nullptr : pipelines.c_str();
  vkpack::Model model(opened, vkpack::Pack(pack.data(), pack.size()), info);
  if (model.desc().used_cache == 0)
    cache.trim();
  log(logger, ORT_LOGGING_LEVEL_INFO,
      std::format("loaded variant \"{}\" on \"{}\", with {} pipelines",
                  model.desc().variant->target, opened.desc().name,
                  model.desc().used_cache != 0 ? "cached" : "new"));
  return {std::move(model), options.writesContext ? std::move(pack) : ""};
}

void Provider::claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo *claims) {
  Nodes candidates;
  for (const Ort::ConstNode node : graph.GetNodes()) {
    const char *owner = nullptr;
    Ort::ThrowOnError(Ort::GetApi().Node_GetEpName(node, &owner));
    if (owner != nullptr && *owner != 0)
      continue;
    if (isOurContext(node))
      fuse(claims, {node});
    else
      candidates.push_back(node);
  }
  compileSubgraphs(graph, candidates, options, logger, [&](const Nodes &nodes, std::string pack) {
    claimed.insert_or_assign(firstNameOf(nodes), load(std::move(pack)));
    fuse(claims, nodes);
  });
}

Provider::Loaded Provider::find(Ort::ConstGraph subgraph) {
  const Nodes nodes = subgraph.GetNodes();
  if (nodes.size() == 1 && isOurContext(nodes[0]))
    return load(readContext(subgraph, nodes[0], options));
  auto waiting = claimed.extract(firstNameOf(nodes));
  if (!waiting)
    throw std::runtime_error("ONNX Runtime has changed a subgraph since the provider claimed it");
  return std::move(waiting.mapped());
}

} // namespace vkmlc::provider
