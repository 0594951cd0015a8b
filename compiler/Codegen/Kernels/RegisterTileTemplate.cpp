// The template of maps, reductions, norms, and products without shared memory.

#include "compiler/Codegen/Glsl/ScalarCode.h"
#include "compiler/Codegen/Kernels/InvocationTile.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace vkmlc::codegen {
namespace {

using Point = InvocationTile::Point;
using Step = InvocationTile::Step;
using Names = llvm::SmallVector<std::string>;

class RegisterTileWriter {
public:
  RegisterTileWriter(ShaderContext &context, const RegisterTiles &schedule)
      : context(context), writer(context.writer), formula(context.formula), schedule(schedule),
        task(context, schedule) {}

  void write() {
    for (const int node : formula.findAll(FormulaNode::Kind::Reduce))
      reduce(node);
    const bool storesRows = formula.form == Formula::Form::Rows;
    if (!storesRows || schedule.split == 1)
      for (Point &point : task.points)
        point.isOwner = point.isOwner & task.isFirstSharer();
    if (!storesRows)
      return context.elements.store(task.points);
    task.forEachIteration([&](llvm::ArrayRef<Step> steps) {
      std::vector<Point> results;
      for (const Step &step : steps)
        for (const Point &point : task.points)
          results.push_back({formula.domainIndex(point.index, step.index), siteOf(point, step),
                             point.totals, point.isOwner});
      context.elements.store(results);
    });
  }

private:
  static Site siteOf(const Point &point, const Step &step) {
    return {.liveLanes = point.site.liveLanes & step.liveLanes};
  }

  std::string productAt(const FormulaNode &node, const Point &point, const Step &step) {
    Index index = point.index;
    index.append(step.index);
    const Names factors = llvm::map_to_vector(node.reads, [&](const Read &read) {
      return context.elements.operand(read, index, siteOf(point, step), point.totals);
    });
    if (factors.size() == 1)
      return factors[0];
    const std::string product = call(Function::Mul, node.type, node.type, factors);
    return isFloat(node.type) ? product : writer.define(glslType(node.type), product);
  }

  /// Gives each point its total of the node, in every invocation that shares the task.
  void reduce(int number) {
    const FormulaNode &node = formula.nodes[number];
    const std::string identity = literal(node.type, identityOf(node.function, node.type));
    const llvm::StringRef type = glslType(node.type);
    auto accumulate = [&](const std::string &total, const std::string &value) {
      writer.statement(
          text("{0} = {1};", total, call(node.function, node.type, node.type, {total, value})));
    };
    Names totals;
    for (size_t point = 0; point < task.points.size(); ++point)
      totals.push_back(writer.declare(type, "total", identity));
    task.forEachIteration([&](llvm::ArrayRef<Step> steps) {
      // A plain sum adds up each iteration first, which keeps long sums accurate.
      const bool sumsApart = node.reads.size() == 1 && node.function == Function::Add;
      Names partials = totals;
      if (sumsApart)
        for (std::string &partial : partials)
          partial = writer.declare(type, "partial", identity);
      for (const Step &step : steps) {
        for (auto [point, partial] : llvm::zip_equal(task.points, partials)) {
          std::string value = productAt(node, point, step);
          if (!step.liveLanes.isAlwaysTrue())
            value = writer.define(type, text("{0} ? {1} : {2}", writer.condition(step.liveLanes),
                                             writer.define(type, value), identity));
          accumulate(partial, value);
        }
      }
      if (sumsApart)
        for (auto [total, partial] : llvm::zip_equal(totals, partials))
          accumulate(total, partial);
    });
    task.combineShares(node.function, node.type, totals);
    for (auto [point, total] : llvm::zip_equal(task.points, totals))
      point.totals[number] = total;
  }

  ShaderContext &context;
  CodeWriter &writer;
  const Formula &formula;
  const RegisterTiles &schedule;
  InvocationTile task;
};

} // namespace

void writeTemplate(ShaderContext &context, const RegisterTiles &schedule) {
  RegisterTileWriter(context, schedule).write();
}

} // namespace vkmlc::codegen
