#include "compiler/Tuning/Tuner.h"

#include "compiler/Device/Testbed.h"
#include "compiler/Lower/Pipeline.h"
#include "compiler/Support/Errors.h"
#include "compiler/Tuning/Fingerprint.h"
#include "dialects/Support/Cancellation.h"

#include <chrono>

using namespace mlir;

namespace vkmlc {
namespace {

/// A smaller gain may be noise.
constexpr double kWorthwhileRatio = 0.97;
/// The candidates of a kernel that are tried together, since making up its operands takes time.
constexpr size_t kBatch = 4;
/// A candidate that crashes the driver must not end every run, but one ending may be a Ctrl-C.
constexpr int64_t kMaxUnfinished = 2;

/// Sizes near the usual ones that the model allows. A kernel may go out of bounds at any others.
std::optional<SampleSizes> findAllowedSizes(const ScheduleChoice &choice, const Plan &plan) {
  Operation *segment = choice.dispatch->op->getParentOp();
  // The guards do not say how the sizes that steps compute are related.
  if (segmentsOf(plan.module).size() > 1)
    return nn::symbolsIn(choice.dispatch->op).empty() ? std::optional(choice.sizes) : std::nullopt;
  SampleSizes round = choice.sizes;
  for (const Expr &symbol : nn::symbolsIn(segment))
    round.values.try_emplace(symbol.asAtom()->name, SampleSizes::kOrdinary + 1);
  const auto guards = segment->getAttrOfType<ArrayAttr>(nn::kGuardsAttr);
  for (const SampleSizes &sizes : {choice.sizes, round})
    if (!guards || llvm::all_of(guards.getAsRange<nn::GuardAttr>(),
                                [&](nn::GuardAttr guard) { return sizes(guard.getHolds()) >= 0; }))
      return sizes;
  return std::nullopt;
}

/// The search for one kernel's schedule.
struct Contest {
  const ScheduleChoice *choice;
  SampleSizes sizes;
  int64_t useCount = 0;
  /// Of the candidates: the best so far, and those that are left, with the next at the end.
  size_t best = 0;
  std::vector<size_t> untried;
  /// Zero until they are measured.
  double firstTime = 0, bestTime = 0;
  int64_t batchCount = 0;

  /// Every kernel gets a first batch, the largest first, and then the slow ones get the most.
  std::pair<int, double> priority() const {
    if (batchCount == 0)
      return {2, double(sizes(choice->dispatch->formula.countFlops()) * useCount)};
    return {untried.empty() ? 0 : 1, bestTime * double(useCount) / double(batchCount)};
  }
};

class Tuner {
public:
  Tuner(const Testbed &testbed, const Variant &variant, double seconds, TuningFile &file,
        const SaveTuning &save, std::vector<std::string> &notes)
      : testbed(testbed), variant(variant), seconds(seconds), file(file), save(save), notes(notes) {
    for (const ScheduleChoice &choice : variant.choices)
      enter(choice);
  }

  void run(const Progress &progress) {
    while (!contests.empty() && elapsed() < seconds) {
      auto &[fingerprint, contest] =
          *std::ranges::max_element(contests, {}, [](auto &one) { return one.second.priority(); });
      if (contest.priority().first == 0)
        break;
      progress(text("tuning: {0:f0} of {1} s, {2} schedules tried, {3:f2} ms saved", elapsed(),
                    seconds, triedCount, total(&Contest::firstTime) - total(&Contest::bestTime)));
      tryBatch(fingerprint, contest);
      throwIfCancelled();
    }
    save(file.write());
    size_t leftCount = 0;
    for (const Contest &contest : llvm::make_second_range(contests))
      leftCount += contest.untried.size();
    notes.push_back(text("tuned variant {0} on {1}: {2} schedules tried, {3} left; the kernels "
                         "measured take {4:f2} ms in place of {5:f2}",
                         quote(variant.target.name), quote(testbed.deviceName()), triedCount,
                         leftCount, total(&Contest::bestTime), total(&Contest::firstTime)));
  }

private:
  double elapsed() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  double total(double Contest::*time) const {
    double sum = 0;
    for (const Contest &contest : llvm::make_second_range(contests))
      sum += contest.*time * double(contest.useCount);
    return sum;
  }

  /// Goes on from what the file has for this device.
  void enter(const ScheduleChoice &choice) {
    const codegen::Formula &formula = choice.dispatch->formula;
    // A search needs sorted keys, which made-up ones are not, and the testbed has only buffers.
    if (choice.candidates.size() < 2 || choice.dispatch->isAtLoad() ||
        llvm::any_of(llvm::seq(int(formula.writesParameter.size())),
                     [&](int parameter) { return formula.isImage(parameter); }) ||
        formula.findSearch())
      return;
    const std::string fingerprint = laidOutFingerprintOf(choice);
    if (!contests.contains(fingerprint)) {
      const std::optional<SampleSizes> sizes = findAllowedSizes(choice, *variant.plan);
      if (!sizes || (*sizes)(product(formula.domain())) <= 0)
        return;
      Contest &contest = contests[fingerprint] = {&choice, *sizes};
      const auto known = file.entries.find({variant.target.name, fingerprint});
      const bool goesOn =
          known != file.entries.end() && known->second.device == testbed.deviceName();
      const size_t winner = file.find(variant.target.name, choice).value_or(0);
      contest.best = goesOn ? winner : 0;
      for (size_t number = std::min(choice.candidates.size(), codegen::kPromisingCount);
           number-- > 1;)
        if (!goesOn || !known->second.tried.contains(describe(choice.candidates[number])))
          contest.untried.push_back(number);
      // What won on another device, or with other layouts, is tried first.
      std::ranges::stable_partition(contest.untried, [&](size_t one) { return one != winner; });
      // Nothing is measured again, and so the budget goes to other kernels.
      contest.batchCount = contest.untried.empty() ? 1 : 0;
    }
    ++contests[fingerprint].useCount;
  }

  void tryBatch(const std::string &fingerprint, Contest &contest) {
    const ScheduleChoice &choice = *contest.choice;
    TuningFile::Entry &entry = file.entries[{variant.target.name, fingerprint}];
    if (entry.device != testbed.deviceName())
      entry = {.device = testbed.deviceName(),
               .nodes = choice.dispatch->nodeNames,
               .fingerprint = fingerprintOf(choice)};
    std::optional<Sample> sample;
    auto time = [&](size_t number) {
      const std::optional<double> milliseconds = measure(contest, number, sample);
      entry.tried[describe(choice.candidates[number])] = milliseconds;
      return milliseconds.value_or(HUGE_VAL);
    };

    auto challenge = [&](size_t number) {
      if (time(number) >= kWorthwhileRatio * contest.bestTime)
        return;
      // The device's speed drifts, so the two are compared once more, side by side.
      const double defending = time(contest.best), challenging = time(number);
      contest.bestTime = std::min(contest.bestTime, defending);
      if (contest.best == 0)
        contest.firstTime = contest.bestTime;
      if (challenging < kWorthwhileRatio * contest.bestTime)
        std::tie(contest.best, contest.bestTime) = std::pair(number, challenging);
    };
    auto keep = [&] {
      entry.schedule = describe(choice.candidates[contest.best]);
      save(file.write());
    };

    // The first comes first each time, since the others may be checked against it.
    const double firstTime = time(0);
    if (contest.batchCount++ == 0 && std::isfinite(firstTime)) {
      contest.firstTime = firstTime;
      contest.bestTime = contest.best == 0 ? firstTime : time(contest.best);
    }
    if (!std::isfinite(firstTime))
      contest.untried.clear();
    for (size_t count = 0;
         count < kBatch && !contest.untried.empty() && elapsed() < seconds && !isCancelled();
         ++count, ++triedCount) {
      const size_t number = contest.untried.back();
      contest.untried.pop_back();
      const std::string name = describe(choice.candidates[number]);
      if (int64_t &endings = entry.unfinished[name]; endings < kMaxUnfinished) {
        ++endings;
        keep();
        challenge(number);
      } else {
        entry.tried[name] = std::nullopt;
        notes.push_back(text("{0}: the rejected schedule {1} was running when {2} runs ended",
                             choice.dispatch->subject, quote(name), endings));
      }
      entry.unfinished.erase(name);
    }
    keep();
  }

  /// Empty if the schedule fails or is wrong.
  std::optional<double> measure(const Contest &contest, size_t number,
                                std::optional<Sample> &sample) {
    const Dispatch &dispatch = *contest.choice->dispatch;
    const codegen::Schedule &schedule = contest.choice->candidates[number];
    std::string fault = "gives a wrong answer";
    try {
      const codegen::Alternative alternative =
          writeWholeAlternative(dispatch.formula, schedule, variant.target);
      Variant trial{.target = variant.target,
                    .plan = variant.plan,
                    .kernels = {{"trial", alternative.shader}},
                    .alternatives = {{{alternative, 0}}}};
      compileKernels(trial, [](const std::string &) {});
      if (!sample)
        sample.emplace(dispatch, contest.sizes, alternative.ranges);
      const Testbed::Outcome outcome = testbed.run(trial, contest.sizes, sample->buffers);
      if (sample->accepts(outcome.written))
        return outcome.milliseconds;
    } catch (const Refusal &refusal) {
      // Every later schedule would fail too, and must not be recorded as having failed.
      if (!testbed.stillWorks())
        throw Refusal(text("{0}: the device was lost while it ran the schedule {1}: {2}",
                           dispatch.subject, quote(describe(schedule)), refusal.what()),
                      "the tuning file has what was measured; the same command goes on from there");
      fault = text("cannot run: {0}", refusal.what());
    }
    notes.push_back(text("{0}: {1} {2} {3}", dispatch.subject,
                         number == 0 ? "its default schedule" : "the rejected schedule",
                         quote(describe(schedule)), fault));
    return std::nullopt;
  }

  const Testbed &testbed;
  const Variant &variant;
  double seconds;
  TuningFile &file;
  const SaveTuning &save;
  std::vector<std::string> &notes;
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  /// By laid-out fingerprint.
  std::map<std::string, Contest> contests;
  int64_t triedCount = 0;
};

} // namespace

size_t tune(ArrayRef<Variant> variants, double seconds, TuningFile &file, const SaveTuning &save,
            const Progress &progress, std::vector<std::string> &notes) {
  const Testbed testbed("tune where the device is, and give that file to --tuning");
  const size_t chosen = testbed.chooseVariant(variants);
  file.addFingerprints(variants);
  Tuner(testbed, variants[chosen], seconds, file, save, notes).run(progress);
  return chosen;
}

} // namespace vkmlc
