#include "runtime/execution/Plan.h"

#include "runtime/pack/Tensor.h"
#include "runtime/support/Error.h"

#include <algorithm>
#include <utility>

namespace vkpack {
namespace {

class Planner {
public:
  Planner(const format::Variant &variant, Sizes &sizes, const PhysicalDevice &device)
      : variant(variant), sizes(sizes), device(device) {
    plan.extents.arenaBlocks.resize(variant.arena_blocks()->size());
    plan.extents.carried.resize(countOf(variant.carried()));
    current = plan.extents;
  }

  Plan planFrom(uint32_t position, size_t maxSteps) {
    const uint32_t stepCount = countOf(variant.steps());
    if (stepCount == 0) {
      sizes.completeOutputs();
      addDispatches(0, variant.dispatches()->size());
    }
    for (size_t done = 0; position < stepCount && plan.readback == nullptr && done < maxSteps;
         ++done) {
      sizes.evaluate();
      position = follow(position);
    }
    if (position < stepCount)
      plan.nextStep = position;
    else
      sizes.completeOutputs();
    return std::move(plan);
  }

  Plan planLoad(const LoadStage &stage) {
    cutDispatches(variant.dispatches()->size() + stage.firstDispatch, stage.dispatchCount);
    return std::move(plan);
  }

private:
  /// Returns the position of the next step.
  uint32_t follow(uint32_t position) {
    const format::Step &step = *variant.steps()->Get(position);
    const format::RunStep *run = step.action_as_RunStep();
    if (run != nullptr)
      sizes.checkGuards(*run->guards());
    if (run != nullptr && (run->writes_outputs() || position + 1 == variant.steps()->size()))
      sizes.completeOutputs();

    const format::CopyStep *copy = step.action_as_CopyStep();
    const bool followsCopy = std::exchange(hasJustCopied, copy != nullptr);
    if (!plan.work.empty() && (run != nullptr || (copy != nullptr && !followsCopy)))
      plan.work.emplace_back(Plan::Barrier{});
    if (run != nullptr) {
      addRun(*run);
    } else if (copy != nullptr) {
      addCopy(*copy);
    } else if (const auto *readback = step.action_as_ReadbackStep()) {
      needCarried(readback->buffer(), readback->symbols()->size() * sizeof(int32_t));
      plan.readback = readback;
    } else if (const auto *assign = step.action_as_AssignStep()) {
      for (const format::Assignment *assignment : *assign->assignments())
        sizes.setComputed(assignment->symbol(), sizes.values()[assignment->value()]);
    } else if (const auto *jump = step.action_as_JumpStep(); sizes.values()[jump->holds()] < 0) {
      return jump->target();
    }
    return position + 1;
  }

  uint64_t need(uint64_t &most, uint64_t byteCount, const char *what) const {
    if (byteCount > device.maxBufferBytes || bufferBytes(byteCount) > device.maxBufferBytes)
      fail(VKPACK_UNSUPPORTED_DEVICE, "{} needs a maxMemoryAllocationSize of {} (the limit is {})",
           what, byteCount, device.maxBufferBytes);
    most = std::max(most, bufferBytes(byteCount));
    return bufferBytes(byteCount);
  }

  uint64_t needCarried(uint32_t buffer, uint64_t byteCount) {
    return need(plan.extents.carried[buffer], byteCount, "a tensor between two steps");
  }

  void addRun(const format::RunStep &run) {
    for (const format::CarriedUse *use : *run.carried())
      current.carried[use->buffer()] = needCarried(
          use->buffer(), sizes.values().notNegative(use->byte_count(), "a tensor's size"));
    addDispatches(run.first_dispatch(), run.dispatch_count());
  }

  void addCopy(const format::CopyStep &step) {
    const Plan::Copy copy{
        .source = step.source(),
        .target = step.target(),
        .byteOffset = sizes.values().notNegative(step.byte_offset(), "a copy's offset"),
        .byteCount = sizes.values().notNegative(step.byte_count(), "a copy's size")};
    needCarried(copy.source, copy.byteCount);
    needCarried(copy.target, copy.byteOffset + copy.byteCount);
    plan.work.emplace_back(copy);
  }

  void addDispatches(uint32_t first, uint32_t count) {
    for (uint32_t i = 0; i < current.arenaBlocks.size(); ++i)
      current.arenaBlocks[i] =
          need(plan.extents.arenaBlocks[i],
               sizes.values().notNegative(variant.arena_blocks()->Get(i), "the arena's size"),
               "the arena");
    cutDispatches(first, count);
  }

  void cutDispatches(uint32_t first, uint32_t count) {
    PieceCutter cutter(variant, sizes, current, device);
    for (uint32_t number = first; number < first + count; ++number) {
      const format::Dispatch &dispatch = dispatchAt(variant, number);
      const int64_t flops = sizes.values().find(dispatch.flops()).value_or(INT64_MAX);
      try {
        plan.work.emplace_back(
            Plan::Dispatch{.number = number,
                           .flops = static_cast<uint64_t>(std::max<int64_t>(flops, 0)),
                           .pieces = cutter.piecesOf(dispatch)});
      } catch (const Error &error) {
        const auto &nodes = *dispatch.nodes();
        fail(error.status(), "dispatch {}{}: {}", number,
             nodes.empty() ? "" : formatted(" (node \"{}\")", nodes[0]->c_str()), error.what());
      }
    }
  }

  const format::Variant &variant;
  Sizes &sizes;
  const PhysicalDevice &device;
  Extents current; ///< At the step that is being planned.
  bool hasJustCopied = false;
  Plan plan;
};

bool covers(const Place &recorded, const Place &wanted) {
  return recorded.byteOffset == wanted.byteOffset && recorded.byteCount >= wanted.byteCount &&
         (recorded.byteCount == 0) == (wanted.byteCount == 0);
}

bool covers(const Piece &recorded, const Piece &wanted, const format::Variant &variant) {
  const bool adapts = variant.kernels()->Get(wanted.kernel)->buffers_constants();
  return recorded.kernel == wanted.kernel &&
         (adapts ? std::ranges::equal(recorded.grid, wanted.grid, std::greater_equal())
                 : recorded.grid == wanted.grid && recorded.constants == wanted.constants) &&
         std::ranges::equal(recorded.places, wanted.places,
                            [](const Place &a, const Place &b) { return covers(a, b); });
}

} // namespace

bool covers(const Plan &recorded, const Plan &wanted, const format::Variant &variant) {
  const auto coversItem = [&](const auto &old, const auto &item) {
    if (old.index() != item.index())
      return false;
    if (const auto *copy = std::get_if<Plan::Copy>(&item))
      return std::get<Plan::Copy>(old) == *copy;
    const auto *first = std::get_if<Plan::Dispatch>(&old),
               *second = std::get_if<Plan::Dispatch>(&item);
    return first == nullptr ||
           (first->number == second->number &&
            std::ranges::equal(first->pieces, second->pieces, [&](const Piece &a, const Piece &b) {
              return covers(a, b, variant) && a.work >= b.work;
            }));
  };
  return recorded.readback == wanted.readback && recorded.nextStep == wanted.nextStep &&
         std::ranges::equal(recorded.work, wanted.work, coversItem);
}

Plan makePlan(const format::Variant &variant, Sizes &sizes, const PhysicalDevice &device,
              uint32_t firstStep, size_t maxSteps) {
  return Planner(variant, sizes, device).planFrom(firstStep, maxSteps);
}

Plan planLoad(const Metadata &pack, const format::Variant &variant, const LoadStage &stage,
              const PhysicalDevice &device) {
  Sizes sizes(pack);
  return Planner(variant, sizes, device).planLoad(stage);
}

} // namespace vkpack
