#include "compiler/Codegen/Shader.h"

#include "compiler/Codegen/Glsl/Printer.h"
#include "compiler/Codegen/Kernels/LaneMemory.h"
#include "compiler/Codegen/Kernels/Templates.h"
#include "compiler/Support/Errors.h"

namespace vkmlc::codegen {
namespace {

using Reach = Parameter::Reach;

llvm::SmallVector<Parameter> listParameters(const Formula &formula, ScheduleFamily family) {
  llvm::SmallVector<Parameter> parameters;
  for (const int number : llvm::seq<int>(int(formula.writesParameter.size())))
    parameters.push_back({formula.writesParameter[number],
                          isReachedByAddress(formula, number, family) ? Reach::Address
                          : formula.isImage(number)                   ? Reach::Image
                                                                      : Reach::Storage});
  return parameters;
}

int countDescriptors(llvm::ArrayRef<Parameter> parameters) {
  return static_cast<int>(llvm::count_if(
      parameters, [](const Parameter &parameter) { return parameter.reach != Reach::Address; }));
}

void runTemplate(KernelContext &context, const Schedule &schedule) {
  const Formula &formula = context.formula;
  if (const Expr size = product(formula.domain()); dependsOnAny(size, formula.counts))
    context.builder.returnIf(context.builder.integer(size) <= 0);
  const auto *registers = std::get_if<RegisterTiles>(&schedule);
  if (registers && formula.form == Formula::Form::Attention)
    writeAttention(context, *registers);
  else
    std::visit([&](const auto &chosen) { writeTemplate(context, chosen); }, schedule);
}

/// The first failure stands. Its number is pushed, so that equal layers still share a kernel.
void reportFailure(KernelBuilder &builder, int binding, const Value &earlierFailureCount) {
  const Value status({Variable::Kind::TexelBuffer, "status", {}, binding, "r32ui"}, kUint);
  const Value failure = global("failure");
  builder.onlyIf(notEqual(failure, 0), [&] {
    builder.evaluate(
        call("imageAtomicCompSwap", {status, 0, 0U, as(kUint, earlierFailureCount + failure)}));
  });
}

/// Empty if the push constants do not fit.
std::optional<Shader> tryToGenerate(const Formula &formula, const Piece &piece,
                                    const Schedule &schedule, const Target &target,
                                    bool derivesSizes) {
  Shader shader{.schedule = describe(schedule),
                .parameters = listParameters(formula, target.family)};
  const bool isCpu = target.family == ScheduleFamily::Cpu;
  // After a test at the top, lavapipe runs a loop's body once more with its lanes masked, but not
  // the loads that they share. SwiftShader gets a test at the bottom wrong if lanes leave apart.
  KernelBuilder builder({.derivesSizes = derivesSizes,
                         .testsLoopsLast = isCpu,
                         .counts = formula.counts,
                         .uniformBinding = countDescriptors(shader.parameters),
                         .buffersSizes = formula.drifts});
  BufferMemory buffers(builder, target);
  std::optional<LaneMemory> lanes;
  Memory &memory = isCpu ? static_cast<Memory &>(lanes.emplace(builder, target, formula)) : buffers;
  ElementWriter elements(formula, piece, builder, memory);
  KernelContext context{formula, piece, target, builder, memory, elements};
  if (lanes)
    context.lane = lanes->getLane();
  runTemplate(context, schedule);

  shader.grid = context.grid;
  shader.buffersConstants = formula.drifts;
  shader.constants = builder.getSizes();
  if (lanes && lanes->usesZeroPage()) {
    shader.zeroPageBytes = kZeroPageBytes;
    shader.parameters.push_back({.reach = Reach::Address});
  }
  if (builder.readsCounts())
    shader.parameters.push_back({.reach = Reach::Uniform});
  shader.mayFail = elements.mayFail();
  if (shader.mayFail) {
    reportFailure(builder, countDescriptors(shader.parameters) + (formula.drifts ? 1 : 0),
                  KernelBuilder::sizeConstant(shader.constants.size()));
    shader.constants.emplace_back();
  }
  if (Expr *first = llvm::find(shader.constants, firstGroup()); first != shader.constants.end()) {
    shader.firstGroupConstant = first - shader.constants.begin();
    *first = 0;
  }

  Program &program = context.program;
  program.pushConstants = memory.addresses();
  if (8 * std::ssize(program.pushConstants) + 4 * std::ssize(shader.constants) >
      target.maxPushConstantBytes)
    return std::nullopt;
  for (size_t number = 0; number < shader.constants.size(); ++number)
    program.pushConstants.push_back(KernelBuilder::sizeConstant(number));
  program.body = builder.finish();
  removeDeadCode(program);
  shader.arithmetic = arithmeticOf(schedule);
  shader.glsl = printGlsl(program);
  return shader;
}

Shader generate(const Formula &formula, const Piece &piece, const Schedule &schedule,
                const Target &target) {
  for (const bool derivesSizes : {false, true})
    if (std::optional<Shader> shader =
            tryToGenerate(formula, piece, schedule, target, derivesSizes))
      return std::move(*shader);
  throw Refusal("it depends on more symbolic sizes than a kernel can be given",
                "fix some with --dim NAME=8");
}

} // namespace

Shader ShaderWriter::write(Formula formula, const Piece &piece, const Schedule &schedule) {
  // Equal layers differ only in these.
  const int64_t earlierFailureCount = std::exchange(formula.earlierFailureCount, 0);
  formula.failures.clear();
  const std::map<Expr, int64_t> pushedValues = std::exchange(formula.pushedValues, {});
  const llvm::SmallVector<Expr *> offsets = formula.offsets();
  for (const auto &[place, general] : std::exchange(formula.pushedOffsets, {}))
    *offsets[place] += general - offsets[place]->constantPart();

  std::unique_lock lock(mutex);
  std::list<Entry> &alike = entries[hash_value(formula)];
  auto entry = llvm::find_if(alike, [&](const Entry &one) {
    return one.formula == formula && one.piece == piece && one.schedule == schedule;
  });
  if (entry == alike.end()) {
    entry = alike.insert(entry, {std::move(formula), piece, schedule});
    entry->shader = std::async(std::launch::deferred, [this, entry] {
      return generate(entry->formula, entry->piece, entry->schedule, target);
    });
  }
  const std::shared_future<Shader> generated = entry->shader;
  lock.unlock();

  Shader shader = generated.get();
  if (shader.mayFail)
    shader.constants.back() = earlierFailureCount;
  for (const auto &[symbol, value] : pushedValues)
    for (Expr &constant : shader.constants)
      constant = constant.replace(symbol, value);
  return shader;
}

} // namespace vkmlc::codegen
