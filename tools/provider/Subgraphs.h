// The part of the provider that needs the compiler. The thin build has NoCompiler.cpp in its place.

#pragma once

#include "tools/provider/Cache.h"

#include <functional>

namespace vkmlc::provider {

using Nodes = std::vector<Ort::ConstNode>;

/// Before 1.27, ONNX Runtime gives a fused node none of the values that only its nodes' bodies
/// read.
inline bool hostDropsOuterValues = false;

/// Throws std::invalid_argument unless the compiler takes them.
void checkCompilerOptions(const Options &options);

/// Throws if the device cannot run the pack, and its nodes are then left to ONNX Runtime.
using TakePack = std::function<void(const Nodes &nodes, std::string pack)>;

/// Compiles the largest subgraphs of `candidates` that it can, and logs why it leaves the others.
void compileSubgraphs(Ort::ConstGraph graph, const Nodes &candidates, const Options &options,
                      const OrtLogger *logger, const TakePack &take);

} // namespace vkmlc::provider
