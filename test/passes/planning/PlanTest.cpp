// Plans random programs, and runs each on a model of a device that reorders all that it may.

#include "dialects/Expr/Bounds.h"
#include "passes/Passes.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <gtest/gtest.h>

#include <random>

namespace vkmlc {
namespace {

using llvm::formatv;
using mlir::Value;

constexpr int64_t kSlotBytes = 8192;

/// Each dispatch reads earlier buffers, mostly recent ones, and writes one or two new ones.
std::string randomProgram(std::minstd_rand &random, bool hasSymbols) {
  const char *const type = "!nn.tensor<[1], i32>";
  std::string text = formatv("func.func @f() {{\n%b0 = plan.input 0 \"x\" {0}\n", type);
  size_t bufferCount = 1;
  for (size_t left = 2 + (random() % 40); left > 0; --left) {
    std::vector<std::string> reads, arguments, writes;
    for (size_t i = 0, count = 1 + (random() % 3); i < count; ++i) {
      const size_t reach = random() % 4 == 0 ? bufferCount : std::min<size_t>(bufferCount, 3);
      reads.push_back(formatv("%b{0}", bufferCount - 1 - (random() % reach)));
      arguments.push_back(formatv("%v{0}: {1}", i, type));
    }
    for (size_t count = random() % 5 == 0 ? 2 : 1; count > 0; --count) {
      writes.push_back(formatv("%b{0}", bufferCount++));
      text += formatv("{0} = plan.alloc {1}{2} {3}\n", writes.back(), 4 + (random() % 3000),
                      hasSymbols ? std::array{"", "*N", "*M", "*N*M"}[random() % 4] : "",
                      random() % 8 == 0 ? "bound_together" : "");
    }
    const auto repeated = [](const char *item, size_t count) {
      return llvm::join(std::vector<std::string>(count, item), ", ");
    };
    text += formatv("plan.dispatch reads({0}) writes({1}) layouts [{2}] {{ ^bb0({3}): nn.yield {4} "
                    ": {5} }\n",
                    llvm::join(reads, ", "), llvm::join(writes, ", "),
                    repeated("d0", reads.size() + writes.size()), llvm::join(arguments, ", "),
                    repeated("%v0", writes.size()), repeated(type, writes.size()));
  }
  return text + "return\n}";
}

/// Remembers which alloc last wrote each line of the arena.
class Arena {
public:
  explicit Arena(SampleSizes sizes) : sizes(std::move(sizes)) {}

  /// The worst that a device may do: all write first, in any order, and then all read.
  bool runTogether(llvm::ArrayRef<plan::DispatchOp> wave) {
    const auto allHold = [&](auto buffersOf) {
      return llvm::all_of(wave, [&](plan::DispatchOp dispatch) {
        return llvm::all_of(buffersOf(dispatch), [&](Value buffer) { return holds(buffer); });
      });
    };
    const bool wereReady = allHold([](plan::DispatchOp each) { return each.getReads(); });
    for (plan::DispatchOp dispatch : wave)
      for (const Value buffer : dispatch.getWrites())
        for (const Line &line : linesOf(buffer))
          writers[line] = buffer;
    return wereReady && allHold([](plan::DispatchOp each) { return each.getOperands(); });
  }

private:
  using Line = std::pair<uint64_t, int64_t>;

  std::vector<Line> linesOf(Value buffer) const {
    std::vector<Line> lines;
    if (auto alloc = buffer.getDefiningOp<plan::AllocOp>()) {
      const auto start = static_cast<int64_t>(alloc.getByteOffset().value_or(1));
      EXPECT_EQ(start % plan::kBufferAlignment, 0);
      for (int64_t at = 0; at < sizes(alloc.getByteCount()); at += plan::kBufferAlignment)
        lines.emplace_back(alloc.getSlot(), start + at);
    }
    return lines;
  }

  bool holds(Value buffer) {
    return llvm::all_of(linesOf(buffer), [&](const Line &line) { return writers[line] == buffer; });
  }

  SampleSizes sizes;
  std::map<Line, Value> writers;
};

using Waves = std::vector<std::vector<plan::DispatchOp>>;

bool runsRight(const Waves &waves, const SampleSizes &sizes) {
  Arena arena(sizes);
  return llvm::all_of(waves, [&](const auto &wave) { return arena.runTogether(wave); });
}

class RandomPlans : public testing::Test {
protected:
  RandomPlans() {
    context.loadDialect<mlir::func::FuncDialect, nn::NNDialect, plan::PlanDialect>();
  }

  /// The dispatches between each two barriers.
  Waves planRandomly(unsigned seed, bool hasSymbols, int64_t maxSlotBytes = plan::kMaxBlockBytes) {
    std::minstd_rand random(seed);
    module = mlir::parseSourceString<mlir::ModuleOp>(randomProgram(random, hasSymbols), &context);
    if (!module)
      throw std::logic_error("the program does not parse");
    auto function = *module->getOps<mlir::func::FuncOp>().begin();
    auto manager = mlir::PassManager::on<mlir::func::FuncOp>(&context);
    manager.addPass(createOverlapDispatches());
    manager.addPass(createPlanArena({maxSlotBytes}));
    manager.addPass(createPlaceBarriers());
    EXPECT_TRUE(succeeded(manager.run(function)));
    Waves waves(1);
    for (mlir::Operation &op : function.front())
      if (auto dispatch = llvm::dyn_cast<plan::DispatchOp>(op))
        waves.back().push_back(dispatch);
      else if (llvm::isa<plan::BarrierOp>(op))
        waves.emplace_back();
    return waves;
  }

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<mlir::ModuleOp> module;
};

TEST_F(RandomPlans, EveryReadFindsWhatWasWrittenAtAnySizes) {
  for (unsigned seed = 1; seed <= 600; ++seed) {
    const Waves waves = planRandomly(seed, seed % 2 == 0, seed % 3 == 0 ? kSlotBytes : 1 << 30);
    for (const auto &[n, m] : {std::pair(0, 1), {1, 1}, {5, 2}, {1, 9}})
      ASSERT_TRUE(runsRight(waves, {{{"N", n}, {"M", m}}})) << seed << ": " << n << ", " << m;
  }
}

TEST_F(RandomPlans, EveryBarrierIsNeeded) {
  for (unsigned seed = 1; seed <= 100; ++seed) {
    const Waves waves = planRandomly(seed, false);
    for (size_t i = 1; i < waves.size(); ++i) {
      Waves joined = waves;
      llvm::append_range(joined[i - 1], std::exchange(joined[i], {}));
      ASSERT_FALSE(runsRight(joined, {})) << seed << ": barrier " << i;
    }
  }
}

TEST_F(RandomPlans, TheArenaStaysNearWhatIsAliveAtOnce) {
  for (unsigned seed = 1; seed <= 300; ++seed) {
    mlir::Block &block = *planRandomly(seed, false)[0][0]->getBlock();
    std::map<int64_t, int64_t> aliveAt;
    int64_t end = 0, peak = 0;
    for (plan::Lifetime life : plan::lifetimesIn(block)) {
      end = std::max(end, plan::rangeOf(life.alloc).end());
      for (int64_t at = life.first; at <= life.last; ++at) {
        aliveAt[at] += roundUp(life.alloc.getByteCount(), plan::kBufferAlignment).constantPart();
        peak = std::max(peak, aliveAt[at]);
      }
    }
    ASSERT_LE(end, peak * 3 / 2) << seed;
  }
}

} // namespace
} // namespace vkmlc
