#include "compiler/Pack/Report.h"

#include "compiler/Codegen/Schedule/Cost.h"
#include "dialects/NN/Locations.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace vkmlc {
namespace {

constexpr const char *kHead = R"(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width">
<style>
:root { color-scheme: light dark }
body { font: 15px/1.4 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .25rem .6rem; border-bottom: 1px solid #8884 }
td { white-space: nowrap } td.nodes { white-space: normal; overflow-wrap: anywhere }
tr:target { background: #fc04 } small { opacity: .65 }
svg { width: 100%; height: auto } svg text { fill: currentColor; font-size: 12px }
rect { stroke: Canvas; stroke-width: .5 } rect:hover { fill: #f80 } line { stroke: #8886 }
pre { overflow-x: auto; padding: .6rem; background: #8881; font-size: 12px } summary { cursor: pointer }
</style>
)";

std::string escaped(StringRef name) {
  std::string html;
  llvm::raw_string_ostream stream(html);
  llvm::printHTMLEscaped(name, stream);
  return html;
}

std::string megabytes(int64_t byteCount) { return text("{0:f2} MB", double(byteCount) / 1e6); }

/// An alloc in time and in the arena.
struct Tenancy {
  size_t first, last;
  int64_t begin, byteCount;
};

/// The writer of the sections for the variants that share one plan.
class PlanSection {
public:
  PlanSection(const Plan &plan, ArrayRef<const Variant *> variants, const Variant *firstVariant)
      : plan(plan), variants(variants), firstVariant(firstVariant),
        runCount(plan.countRunDispatches()) {}

  std::string write() const {
    const auto names =
        llvm::map_to_vector(variants, [](auto *one) { return escaped(one->target.name); });
    auto writeTable = [&](const char *title, size_t first, size_t end) {
      std::string html = text(
          "<h3>{0}</h3>\n<table><tr><th>#<th>ONNX nodes<th>Result<th>MFLOP<th>MB moved<th>{1}\n",
          title, llvm::join(names, "<th>"));
      for (const size_t number : llvm::seq(first, end))
        html += writeRow(number);
      return html + "</table>\n";
    };
    std::string html =
        text("<h2>The plan of {0}</h2>\n<h3>Memory</h3>\n{1}{2}", llvm::join(names, ", "),
             drawArena(), writeTable("Dispatches", 0, runCount));
    if (runCount < plan.dispatches.size())
      html += writeTable("Dispatches that run once, at load", runCount, plan.dispatches.size());
    return html;
  }

private:
  std::string anchorOf(size_t dispatch) const {
    return text("d{0}-{1}", variants[0] - firstVariant, dispatch);
  }

  /// Of the alternative that these sizes take, were it not cut.
  codegen::Burden burdenOf(const Variant &variant, size_t number) const {
    const Variant::Alternative &taken = *llvm::find_if(
        variant.alternatives[number], [&](const auto &one) { return sizes(one.condition) >= 0; });
    const Expr groupCount =
        product(taken.shader.grid).substitute([&](const Atom &leaf) -> std::optional<Expr> {
          if (leaf.kind == Atom::Kind::PieceLength)
            return taken.cutLengths[leaf.position];
          return leaf.kind == Atom::Kind::PieceStart ? std::optional<Expr>(0) : std::nullopt;
        });
    return codegen::burdenOf(plan.dispatches[number].formula, taken.shader.arithmetic,
                             sizes(groupCount), sizes, variant.target.chip);
  }

  std::string writeRow(size_t number) const {
    const Dispatch &dispatch = plan.dispatches[number];
    plan::DispatchOp op = dispatch.op;
    const auto nodes = llvm::map_to_vector(nn::nodesAt(op.getLoc()), [](const nn::NodeName &node) {
      return text("{0} <small>{1}</small>", escaped(node.name),
                  escaped(StringRef(node.kind).split(',').first));
    });
    const codegen::Burden any = burdenOf(*variants[0], number);
    std::string html =
        text("<tr id={0}><td>{1}<td class=nodes>{2}<td class=nodes>{3}<td>{4:f1}<td>{5:f2}",
             anchorOf(number), number, llvm::join(nodes, ", "),
             escaped(toString(dispatch.formula.domain())), double(any.flops) / 1e6,
             double(any.byteCount) / 1e6);
    for (const Variant *variant : variants) {
      html += "<td>";
      for (const Variant::Alternative &alternative : variant->alternatives[number])
        html += text("<a href=#k{0}-{1}>{2}</a> ", variant - firstVariant, alternative.kernel,
                     variant->kernels[alternative.kernel].name);
      constexpr std::array kBounds = {"arithmetic", "traffic", "too few workgroups"};
      const codegen::Burden burden = burdenOf(*variant, number);
      html += text("<br><small>{0} workgroups", burden.groupCount);
      if (variant->target.family == ScheduleFamily::Gpu)
        html += text("<br>bound by {0}", kBounds[size_t(burden.bound)]);
      html += "</small>";
    }
    return html + "\n";
  }

  llvm::MapVector<Value, Tenancy> findTenancies(const Extents &blockBytes) const {
    llvm::MapVector<Value, Tenancy> tenancies;
    for (auto [number, dispatch] : llvm::enumerate(plan.dispatches)) {
      for (const Value buffer : dispatch.op->getOperands()) {
        const plan::BufferRange range = plan::rangeOf(buffer);
        if (range.space != plan::Space::Arena)
          continue;
        const ArenaLayout::Slot &slot =
            plan.arena.slots.at({dispatch.op->getParentOp(), range.index});
        const int64_t begin =
            std::accumulate(blockBytes.begin(), blockBytes.begin() + slot.block, range.begin) +
            sizes(slot.firstPage) * plan::kBufferAlignment;
        tenancies.insert({buffer, {number, number, begin, sizes(range.byteCount)}})
            .first->second.last = number;
      }
    }
    return tenancies;
  }

  std::string drawArena() const {
    constexpr double kLeft = 70, kWidth = 1000, kTop = 10, kHeight = 300;
    const Extents blockBytes = sizes(plan.arena.blockBytes);
    const int64_t total = std::accumulate(blockBytes.begin(), blockBytes.end(), int64_t{0});
    if (total == 0)
      return "<p>No intermediate tensor is stored, so the arena is empty.\n";
    const double column = kWidth / double(runCount);
    auto heightOf = [&](int64_t byteCount) { return kHeight * double(byteCount) / double(total); };
    std::string html =
        text("<p>The arena, which holds the intermediate tensors, has {0}{1}. Each box is a "
             "tensor, from the dispatch that writes it to the "
             "last that reads it.\n"
             "<svg viewBox='0 0 1080 335' role=img aria-label='The arena over time'>\n",
             megabytes(total),
             isStatic(plan.arena.blockBytes)
                 ? ""
                 : text(" with each symbolic size at {0}", SampleSizes::kOrdinary));
    for (const int64_t quarter : llvm::seq<int64_t>(5))
      html += text("<line x1={0} x2={1} y1={2:f1} y2={2:f1} /><text y={2:f1} dy=4>{3}</text>\n",
                   kLeft, kLeft + kWidth, kTop + kHeight - heightOf(total * quarter / 4),
                   megabytes(total * quarter / 4));
    for (size_t number = 0; number < runCount; number += runCount / 20 + 1)
      html += text("<text x={0:f1} y=328 text-anchor=middle>{1}</text>\n",
                   kLeft + column * (double(number) + 0.5), number);
    for (const auto &[buffer, box] : findTenancies(blockBytes))
      html +=
          text("<a href=#{0}><rect x={1:f1} y={2:f1} width={3:f1} height={4:f1} fill='hsl({5} 55% "
               "58%)'><title>{6}: {7}</title></rect></a>\n",
               anchorOf(box.first), kLeft + column * double(box.first),
               kTop + kHeight - heightOf(box.begin + box.byteCount),
               column * double(box.last - box.first + 1), std::max(heightOf(box.byteCount), 1.0),
               170 + box.first * 37 % 110, escaped(plan.dispatches[box.first].subject),
               megabytes(box.byteCount));
    return html + "</svg>\n";
  }

  const Plan &plan;
  ArrayRef<const Variant *> variants;
  const Variant *firstVariant;
  size_t runCount;
  SampleSizes sizes;
};

std::string writeSources(const Variant &variant, size_t number) {
  std::string html = text("<h2>The kernels of {0}</h2>\n", escaped(variant.target.name));
  for (auto [index, kernel] : llvm::enumerate(variant.kernels))
    html += text("<details><summary>{0}</summary><pre id=k{1}-{2}>{3}</pre></details>\n",
                 kernel.name, number, index, escaped(kernel.shader.glsl));
  return html;
}

} // namespace

std::string writeReport(StringRef modelName, ArrayRef<Variant> variants) {
  std::string html =
      kHead +
      text("<title>{0}</title>\n<h1>{0}</h1>\n<p>Compiled by vkmlc " VKMLC_VERSION
           ". A node that is not listed was folded away, or fused into another node's loads. "
           "What bounds a dispatch is judged for the largest common chip of its target.\n",
           escaped(modelName));
  llvm::MapVector<const Plan *, SmallVector<const Variant *>> variantsByPlan;
  for (const Variant &variant : llvm::reverse(variants))
    variantsByPlan[variant.plan].push_back(&variant);
  for (const auto &[plan, own] : variantsByPlan)
    html += PlanSection(*plan, own, variants.data()).write();
  for (const size_t number : llvm::reverse(llvm::seq(variants.size())))
    html += writeSources(variants[number], number);
  return html;
}

} // namespace vkmlc
