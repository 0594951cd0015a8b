// Outputs that do not simply have an element for each of the domain's: slices of it, and appends.

#include "compiler/Codegen/Kernels/Conversions.h"
#include "compiler/Codegen/Kernels/Elements.h"

namespace vkmlc::codegen {

Expr ElementWriter::findStart(const Formula::Output &output, const Index &index, const Site &site) {
  const Appending &appending = output.appending.value();
  const Index at = compose(appending.starts.map, index);
  const Expr last = minimum(appending.pastLength,
                            appending.length - formula.nodes[output.node].extents[appending.axis]);
  const Value given = element(appending.starts.node, at, site).value;
  Expr start =
      builder.variable("start", clampToAxis(given, builder.integer(last)), {0, last.range().high});
  memory.noteDerived(start, at);
  return start;
}

/// A CPU stores whatever the guard of its site says, so these stand in branches too.
void ElementWriter::storePart(const Formula::Output &output, llvm::ArrayRef<Result> results) {
  const FormulaNode &node = formula.nodes[output.node];
  std::map<Guard, std::vector<std::pair<const Result *, Index>>> byGuard;
  for (const Result &result : results) {
    const Index index = output.map.empty() ? result.index : compose(output.map, result.index);
    Guard isInside;
    for (auto [position, extent] :
         llvm::zip(llvm::ArrayRef(index).take_front(output.map.size()), node.extents))
      isInside.requireWithin(position, extent);
    byGuard[isInside].emplace_back(&result, index);
  }
  for (const auto &[isInside, elements] : byGuard) {
    builder.onlyIf(isInside, [&] {
      std::vector<Store> stores;
      std::map<Guard, std::vector<Store>> zeros;
      for (auto [result, index] : elements) {
        takeAccumulators(*result, results);
        isStored = result->isOwner;
        const Site read{result->site.guard & isInside, result->site.liveLanes};
        const Site site{read.guard & result->isOwner, read.liveLanes};
        const Value value = element(output.node, index, read).value;
        noteRounded(value, site, output.failure);
        if (const std::optional<Appending> &appending = output.appending) {
          const Expr start = findStart(output, index, read);
          // Each element also clears one of those by which the tensor grows, unless that is
          // written.
          Index grown = index;
          const Expr &position = grown[appending->axis] += appending->pastLength;
          Guard isLeft;
          isLeft.requireNonNegative(appending->length - 1 - position);
          isLeft.requireNonNegative(position - start - node.extents[appending->axis]);
          zeros[isLeft].push_back({&output.storage,
                                   output.storage.layout.at(grown),
                                   {site.guard & isLeft, site.liveLanes},
                                   literal(node.type, {})});
          index[appending->axis] += start;
        }
        stores.push_back({&output.storage, output.storage.layout.at(index), site, value});
      }
      isStored = {};
      failIfAnyOverflows();
      memory.store(stores);
      for (const auto &[isLeft, cleared] : zeros)
        builder.onlyIf(isLeft, [&] { memory.store(cleared); });
    });
  }
}

} // namespace vkmlc::codegen
