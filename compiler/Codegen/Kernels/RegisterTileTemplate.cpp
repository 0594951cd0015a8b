// The template of maps, reductions, norms, and matmuls without shared memory.

#include "compiler/Codegen/Kernels/Functions.h"
#include "compiler/Codegen/Kernels/InvocationTile.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace vkmlc::codegen {
namespace {

using Point = InvocationTile::Point;
using Step = InvocationTile::Step;

class RegisterTileWriter {
public:
  RegisterTileWriter(KernelContext &context, const RegisterTiles &schedule)
      : context(context), builder(context.builder), formula(context.formula), schedule(schedule),
        tile(context, schedule) {}

  void write() {
    const bool storesRows = formula.form == Formula::Form::Rows;
    for (const int node : formula.findAll(FormulaNode::Kind::Reduce))
      if (storesRows || &formula.nodes[node] == formula.findHeavy())
        reduce(node);
    if (!storesRows || schedule.split == 1)
      for (Point &point : tile.points)
        point.isOwner = point.isOwner & tile.isFirstSharer();
    if (!storesRows)
      return context.elements.store(tile.points);
    tile.forEachIteration([&](llvm::ArrayRef<Step> steps) {
      std::vector<Point> results;
      for (const Step &step : steps)
        for (const Point &point : tile.points)
          results.push_back({formula.domainIndex(point.index, step.index), siteOf(point, step),
                             point.accumulators, point.isOwner});
      context.elements.store(results);
    });
  }

private:
  static Site siteOf(const Point &point, const Step &step) {
    return {.liveLanes = point.site.liveLanes & step.liveLanes};
  }

  Value productAt(const FormulaNode &node, const Point &point, const Step &step) {
    Index index = point.index;
    index.append(step.index);
    const Values operands = llvm::map_to_vector(node.reads, [&](const Read &read) {
      return context.elements.operand(read, index, siteOf(point, step), point.accumulators);
    });
    if (operands.size() == 1)
      return operands[0];
    const Value product = accumulate(Function::Mul, node.type, operands[0], operands[1]);
    return isFloat(node.type) ? product : builder.let(product);
  }

  /// Gives each point its accumulator of the node, in every invocation that shares the tile.
  void reduce(int number) {
    const FormulaNode &node = formula.nodes[number];
    const Value identity = literal(node.type, identityOf(node.function, node.type));
    auto add = [&](const Value &accumulator, const Value &value) {
      builder.assign(accumulator, accumulate(node.function, node.type, accumulator, value));
    };
    Values accumulators;
    for (size_t point = 0; point < tile.points.size(); ++point)
      accumulators.push_back(builder.declare("acc", identity));
    tile.forEachIteration([&](llvm::ArrayRef<Step> steps) {
      // A plain sum adds up each iteration first, which keeps long sums accurate.
      const bool sumsApart = node.reads.size() == 1 && node.function == Function::Add;
      Values partials = accumulators;
      if (sumsApart)
        for (Value &partial : partials)
          partial = builder.declare("partial", identity);
      for (const Step &step : steps) {
        for (auto [point, partial] : llvm::zip_equal(tile.points, partials)) {
          Value value = productAt(node, point, step);
          if (!step.liveLanes.isAlwaysTrue())
            value = builder.let(
                ifElse(builder.condition(step.liveLanes), builder.let(value), identity));
          add(partial, value);
        }
      }
      if (sumsApart)
        for (auto [accumulator, partial] : llvm::zip_equal(accumulators, partials))
          add(accumulator, partial);
    });
    tile.combineShares(node.function, node.type, accumulators);
    for (auto [point, accumulator] : llvm::zip_equal(tile.points, accumulators))
      point.accumulators[number] = accumulator;
  }

  KernelContext &context;
  KernelBuilder &builder;
  const Formula &formula;
  const RegisterTiles &schedule;
  InvocationTile tile;
};

} // namespace

void writeTemplate(KernelContext &context, const RegisterTiles &schedule) {
  RegisterTileWriter(context, schedule).write();
}

} // namespace vkmlc::codegen
