#include "compiler/Codegen/Kernels/Shader.h"

#include "compiler/Codegen/Glsl/ScalarCode.h"
#include "compiler/Codegen/Kernels/LaneMemory.h"
#include "compiler/Support/Errors.h"

namespace vkmlc::codegen {
namespace {

/// By something that only a kernel that needs the extension says.
constexpr std::pair<const char *, const char *> kExtensions[] = {
    {"buffer_reference", "EXT_buffer_reference"},
    {"uint64_t", "EXT_shader_explicit_arithmetic_types_int64"},
    {"uint16_t", "EXT_shader_16bit_storage"},
    {"subgroupShuffle", "KHR_shader_subgroup_shuffle"},
    {"gl_NumSubgroups", "KHR_shader_subgroup_arithmetic"},
    {"texture2D", "EXT_samplerless_texture_functions"},
    {"dotPacked", "EXT_integer_dot_product"},
    {"coopmat", "EXT_shader_explicit_arithmetic_types_float16"},
    {"coopmat", "KHR_shader_subgroup_basic"},
    {"coopmat", "KHR_memory_scope_semantics"},
    {"coopmat", "KHR_cooperative_matrix"},
};

std::string extensionsFor(llvm::StringRef code) {
  std::string lines;
  for (const auto [sign, extension] : kExtensions)
    if (code.contains(sign))
      lines += text("#extension GL_{0} : require\n", extension);
  return lines;
}

constexpr const char *kSource = R"(#version 450
#extension GL_EXT_control_flow_attributes : require
{0}
layout(local_size_x = {1}) in;

{2}
void main() {{
{3}}
)";

using Reach = Parameter::Reach;

/// Stands among the sizes for the push constant that the runtime sets for each slice.
Expr firstGroup() { return Expr::variable("firstGroup", {}); }

llvm::SmallVector<Parameter> listParameters(const Formula &formula, ScheduleFamily family,
                                            size_t addressCount) {
  llvm::SmallVector<Parameter> parameters;
  for (const int number : llvm::seq<int>(int(formula.writesParameter.size())))
    parameters.push_back({formula.writesParameter[number],
                          isReachedByAddress(formula, number, family) ? Reach::Address
                          : formula.isImage(number)                   ? Reach::Image
                                                                      : Reach::Storage});
  const Parameter zeroPage{.reach = Reach::Address};
  parameters.append(addressCount - llvm::count(parameters, zeroPage), zeroPage);
  return parameters;
}

/// Empty if the push constants do not fit.
std::optional<Shader> write(const Formula &formula, const Piece &piece, const Schedule &schedule,
                            const Target &target, CodeWriter &writer, Memory &memory,
                            const std::optional<Expr> &lane) {
  ElementWriter elements(formula, piece, writer, memory);
  ShaderContext context{formula, piece, target, writer, memory, elements, lane};
  if (dependsOnAny(product(formula.domain()), formula.counts))
    writer.statement(text("if ({0} <= 0) return;", writer.integer(product(formula.domain()))));
  const auto *registers = std::get_if<RegisterTiles>(&schedule);
  if (registers && formula.form == Formula::Form::Attention)
    writeAttention(context, *registers);
  else
    std::visit([&](const auto &chosen) { writeTemplate(context, chosen); }, schedule);

  Shape constants = writer.getSizes();
  if (elements.mayFail()) {
    // The first failure stands. Its number is pushed, so that equal layers still share a kernel.
    writer.statement(
        text("if (failure != 0) imageAtomicCompSwap(status, 0, 0u, uint(size{0} + failure));",
             constants.size()));
    constants.emplace_back(formula.earlierFailureCount);
  }
  const std::vector<std::string> addresses = memory.addresses();
  if (8 * std::ssize(addresses) + 4 * std::ssize(constants) > target.maxPushConstantBytes)
    return std::nullopt;
  std::string pushed;
  for (const std::string &address : addresses)
    pushed += text(" uint64_t {0};", address);
  for (size_t number = 0; number < constants.size(); ++number)
    pushed += text(" int size{0};", number);
  if (!pushed.empty())
    pushed = text("layout(push_constant) uniform Pushed {{{0} };\n", pushed);
  const std::string body = writer.finish();
  auto parameters = listParameters(formula, target.family, addresses.size());
  const bool readsCounts = llvm::StringRef(body).contains("counts[");
  if (readsCounts) {
    pushed += text("layout(binding = {0}) uniform Counts {{ ivec4 counts[16]; };\n",
                   parameters.size() - addresses.size());
    parameters.push_back({.reach = Reach::Uniform});
  }
  if (elements.mayFail())
    pushed += text("layout(binding = {0}, r32ui) uniform uimageBuffer status;\nint failure = 0;\n",
                   parameters.size() - addresses.size());
  const std::string globals =
      pushed + memory.declarations() + context.sharedDeclarations + libraryFor(body);
  Shader shader{
      .glsl = text(kSource, extensionsFor(globals + body), context.workgroupSize, globals, body),
      .parameters = parameters,
      .grid = context.grid,
      .constants = constants,
      .usesMatrices = llvm::StringRef(globals).contains("coopmat"),
      .readsCounts = readsCounts,
      .mayFail = elements.mayFail()};
  if (Expr *first = llvm::find(shader.constants, firstGroup()); first != shader.constants.end()) {
    shader.firstGroupConstant = first - shader.constants.begin();
    *first = 0;
  }
  return shader;
}

} // namespace

Expr ShaderContext::launch(const Expr &count, int64_t size) {
  // Only 65535 workgroups are promised on an axis, so more spill into y, which rounds the count up.
  const Expr most = atMost(count, formula.counts);
  const Expr height = maximum(ceilDiv(most, target.maxWorkgroupCount), 1);
  grid = {ceilDiv(most, height), height, 1};
  workgroupSize = size;
  std::string number = height == 1
                           ? "int(gl_WorkGroupID.x)"
                           : "int(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x)";
  if (piece.allowsSlices && most != 1)
    number += " + " + writer.integer(writer.pushed(firstGroup()));
  Expr group = writer.variable("group", number, {0, (grid[0] * height).range().high - 1});
  if (most != count)
    writer.statement(text("if ({0} <= 0) return;", writer.integer(count - group)));
  return group;
}

Index ShaderContext::launchTiles(const Shape &counts, int64_t size, Guard &isRealGroup) {
  const Expr group = launch(product(counts), size), groupCount = writer.pushed(product(counts));
  isRealGroup.requireWithin(group, groupCount);
  // Named here, it is in scope everywhere.
  localId();
  return splitNumber("tile", clampBelow(group, groupCount), counts);
}

void ShaderContext::declareShared(const std::string &declaration) {
  if (!llvm::StringRef(sharedDeclarations).contains(declaration))
    sharedDeclarations += text("shared {0};\n", declaration);
}

Expr ShaderContext::localId() {
  return writer.variable("local", "int(gl_LocalInvocationID.x)", {0, workgroupSize - 1});
}

Expr ShaderContext::clampBelow(const Expr &position, const Expr &count) {
  const Expr clamped = minimum(position, count - 1);
  return count.isConstant() ? clamped : writer.name("clamped", clamped, count);
}

Index ShaderContext::splitNumber(llvm::StringRef stem, Expr number, llvm::ArrayRef<Expr> counts) {
  Index index(counts.size());
  for (size_t axis = counts.size(); axis-- > 0;) {
    const Expr before = product(counts.take_front(axis));
    index[axis] = writer.name(stem, before == 1 ? number : mod(number, counts[axis]), counts[axis]);
    number = before == 1 ? 0 : writer.name(stem, floorDiv(number, counts[axis]), before);
  }
  return index;
}

Shader writeShader(const Formula &formula, const Piece &piece, const Schedule &schedule,
                   const Target &target) {
  for (const bool derivesSizes : {false, true}) {
    // After a test at the top, lavapipe runs a loop's body once more with its lanes masked, but not
    // the loads that they share. SwiftShader gets a test at the bottom wrong if lanes leave apart.
    CodeWriter writer(derivesSizes, /*testsLoopsLast=*/target.family == ScheduleFamily::Cpu,
                      formula.counts);
    if (target.family == ScheduleFamily::Gpu) {
      BufferMemory memory(writer, target);
      if (std::optional<Shader> shader =
              write(formula, piece, schedule, target, writer, memory, std::nullopt))
        return *shader;
      continue;
    }
    LaneMemory memory(writer, target, formula);
    if (std::optional<Shader> shader =
            write(formula, piece, schedule, target, writer, memory, memory.getLane())) {
      shader->zeroPageBytes = memory.usesZeroPage() ? kZeroPageBytes : 0;
      return *shader;
    }
  }
  throw Refusal("it depends on more symbolic sizes than a kernel can be given",
                "fix some with --dim NAME=8");
}

} // namespace vkmlc::codegen
