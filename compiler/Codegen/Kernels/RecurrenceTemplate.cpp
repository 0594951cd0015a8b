// A workgroup takes every step of one direction of one sequence, with its states in shared memory.
// In a step its invocations share out first the gates' sums, and then the units.

#include "compiler/Codegen/Kernels/Functions.h"
#include "compiler/Codegen/Kernels/Templates.h"

namespace vkmlc::codegen {
namespace {

constexpr int64_t kMaxVectors = 16, kUnrolledSteps = 8;

class RecurrenceWriter {
public:
  RecurrenceWriter(KernelContext &context, int64_t size)
      : context(context), builder(context.builder), output(context.formula.outputs[0].storage),
        node(context.formula.nodes[context.formula.outputs[0].node]), cell(*node.cell), size(size),
        width(node.extents[4].constantPart()), together(context.lane ? 1 : std::gcd(width, 4)),
        split(context.lane
                  ? 1
                  : largestDivisor(width, std::min(size * together / (cell.gateCount * width),
                                                   width / kUnrolledSteps))),
        states(sharedArray(kFloat, "states", {kResetRow + 1, width})),
        sums(sharedArray(kFloat, "sums", {split, cell.gateCount * width + kLaneCount})) {}

  void write() {
    const auto spans = llvm::ArrayRef(context.piece.outer).slice(2, 2);
    Guard isRealGroup;
    line = offsetBy(spans, context.launchTiles(lengthsOf(spans), size, isRealGroup));
    // The runtime holds a kernel that takes this to the work that one workgroup may do.
    if (context.piece.allowsSlices)
      builder.pushed(firstGroup());
    builder.returnIf(!builder.condition(isRealGroup));
    local = context.lane.value_or(context.localId());

    const Span &steps = context.piece.outer[0];
    forEach(width, [&](const Expr &unit, const Site &site) {
      for (const int64_t state : llvm::seq(cell.stateCount))
        start(steps.start, state, unit, site);
    });
    builder.barrier();
    builder.loop(0, builder.pushed(steps.length), 1,
                 [&](const Expr &step) { takeStep(steps.start + step); });
  }

private:
  /// The row of `states` for a GRU's state after its reset gate.
  static constexpr int64_t kResetRow = 2;

  /// Shares out the numbers below `count`.
  void forEach(int64_t count, llvm::function_ref<void(const Expr &, const Site &)> body) {
    builder.loop(0, llvm::divideCeilSigned(count, size), 1, [&](const Expr &turn) {
      Site site;
      site.liveLanes.requireWithin(turn * size + local, count);
      builder.onlyIf(site.liveLanes, [&] { body(turn * size + local, site); });
    });
  }

  Value stateAt(int64_t row, const Expr &unit) { return states[row][builder.integer(unit)]; }

  Value resultAt(const Expr &step, int64_t state, const Expr &unit) {
    return context.memory.wordInPlace(output,
                                      output.layout.at({step, state, line[0], line[1], unit}));
  }

  Value weight(const Expr &sum, const Expr &k, const Site &site) {
    return context.elements.operand(node.reads[1], {0, 0, line[0], line[1], 0, sum, k}, site);
  }

  static Value apply(KernelBuilder &builder, Function function, const Value &a, const Value &b) {
    const Values both = {a, b};
    return builder.let(applyInOrder(function, ElementType::F32, ElementType::F32,
                                    llvm::ArrayRef(both).take_front(info(function).arity)));
  }

  /// A piece goes on from the step before it.
  void start(const Expr &first, int64_t state, const Expr &unit, const Site &site) {
    const Index point = {0, state, line[0], line[1], unit, 0, 0};
    builder.assign(stateAt(state, unit), context.elements.operand(node.reads[2], point, site));
    Guard goesOn;
    goesOn.requireNonNegative(first - 1);
    builder.onlyIf(goesOn, [&] {
      builder.assign(stateAt(state, unit),
                     call("intBitsToFloat", resultAt(first - 1, state, unit)));
    });
  }

  /// Leaves in `sums` one part of the products of a row of `states` with these rows of weights.
  void multiplyPart(int64_t row, const Expr &part, llvm::ArrayRef<std::pair<Expr, Site>> columns) {
    Values totals;
    for (size_t i = 0; i < columns.size(); ++i)
      totals.push_back(builder.declare("acc", 0.0F));
    const int64_t length = width / split, unrolled = largestDivisor(length, kUnrolledSteps);
    builder.loop(0, length / unrolled, 1, [&](const Expr &block) {
      for (const int64_t offset : llvm::seq(unrolled)) {
        const Expr k = part * length + block * unrolled + offset;
        const Value state = builder.let(stateAt(row, k));
        for (auto [total, column] : llvm::zip_equal(totals, columns))
          builder.assign(total, total + state * weight(column.first, k, column.second));
      }
    });
    for (auto [total, column] : llvm::zip_equal(totals, columns))
      builder.assign(sums[builder.integer(part)][builder.integer(column.first)], total);
  }

  void multiply(int64_t row, int64_t firstGate, int64_t gateCount) {
    const int64_t first = firstGate * width, count = gateCount * width;
    std::vector<std::pair<Expr, Site>> columns;
    if (context.lane) {
      const int64_t vectorCount = llvm::divideCeilSigned(count, kLaneCount);
      const int64_t held = largestDivisor(vectorCount, kMaxVectors);
      builder.loop(0, vectorCount / held, 1, [&](const Expr &block) {
        for (const int64_t vector : llvm::seq(held)) {
          auto &[column, site] = columns.emplace_back();
          column = (block * held + vector) * kLaneCount + local + first;
          site.liveLanes.requireWithin(column - first, count);
        }
        multiplyPart(row, 0, columns);
      });
    } else {
      const int64_t runCount = count / together;
      forEach(runCount * split, [&](const Expr &task, const Site &) {
        const Expr run = builder.name("run", mod(task, runCount), runCount);
        for (const int64_t offset : llvm::seq(together))
          columns.emplace_back(run * together + offset + first, Site());
        multiplyPart(row, builder.name("part", floorDiv(task, runCount), split), columns);
      });
    }
    builder.barrier();
  }

  Value sumOf(int64_t gate, const Expr &unit, const Site &site) {
    const Expr column = unit + gate * width;
    Value sum = sums[0][builder.integer(column)];
    for (const int64_t part : llvm::seq<int64_t>(1, split))
      sum = sum + sums[part][builder.integer(column)];
    return builder.let(node.inner[1] == width ? sum : sum + weight(column, width, site));
  }

  void takeStep(const Expr &step) {
    auto termOf = [&](int64_t gate, const Expr &unit, const Site &site) {
      return context.elements.operand(node.reads[0],
                                      {step, 0, line[0], line[1], 0, unit + gate * width, 0}, site);
    };
    const auto applyHere = std::bind_front(apply, std::ref(builder));
    multiply(0, 0, cell.resetsState() ? 2 : cell.gateCount);
    if (cell.resetsState()) {
      forEach(width, [&](const Expr &unit, const Site &site) {
        const Value term = termOf(1, unit, site);
        const Value sum = applyHere(Function::Add, term, sumOf(1, unit, site));
        const Value reset = applyHere(Function::Sigmoid, sum, sum);
        builder.assign(stateAt(kResetRow, unit), reset * stateAt(0, unit));
      });
      builder.barrier();
      multiply(kResetRow, 2, 1);
    }
    forEach(width, [&](const Expr &unit, const Site &site) {
      std::array<Value, 4> terms, gateSums;
      for (const int64_t gate : llvm::seq(cell.gateCount)) {
        terms[gate] = termOf(gate, unit, site);
        gateSums[gate] = sumOf(gate, unit, site);
      }
      std::array<Value, 2> own;
      for (const int64_t state : llvm::seq(cell.stateCount))
        own[state] = builder.let(stateAt(state, unit));
      own = cell.step<Value>(terms, gateSums, own, 0.0F, applyHere);
      for (const int64_t state : llvm::seq(cell.stateCount)) {
        builder.assign(stateAt(state, unit), own[state]);
        builder.assign(resultAt(step, state, unit), call("floatBitsToInt", own[state]));
      }
    });
    builder.barrier();
  }

  KernelContext &context;
  KernelBuilder &builder;
  const Storage &output;
  const FormulaNode &node;
  const Cell &cell;
  int64_t size, width;
  /// The neighbouring sums that an invocation of a GPU has, and the parts that each is cut into.
  int64_t together, split;
  Value states, sums;
  Expr local;
  /// The direction and the sequence.
  Index line;
};

} // namespace

void writeRecurrence(KernelContext &context, int64_t workgroupSize) {
  RecurrenceWriter(context, workgroupSize).write();
}

} // namespace vkmlc::codegen
