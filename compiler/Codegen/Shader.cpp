#include "compiler/Codegen/Shader.h"

#include "compiler/Codegen/LaneMemory.h"
#include "compiler/Codegen/ScalarCode.h"

namespace vkmlc::codegen {
namespace {

constexpr const char *kLaneExtensions = R"(#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_KHR_shader_subgroup_shuffle : require
)";

constexpr const char *kSource = R"(#version 450
#extension GL_EXT_control_flow_attributes : require
{0}
layout(local_size_x = {1}) in;

{2}
void main() {{
{3}}
)";

Shader write(const Formula &formula, const Schedule &schedule, const Target &target,
             CodeWriter &writer, Memory &memory, const std::optional<Expr> &lane) {
  ElementWriter elements(formula, writer, memory);
  ShaderContext context{formula, target, writer, elements, lane};
  std::visit([&](const auto &chosen) { writeSkeleton(context, chosen); }, schedule);
  const std::string body = writer.finish();
  return {text(kSource, lane ? kLaneExtensions : "", context.workgroupSize,
               memory.declarations() + context.sharedDeclarations + libraryFor(body), body),
          context.grid};
}

} // namespace

Expr ShaderContext::launch(int64_t count, int64_t size) {
  // Only 65535 workgroups are promised on an axis, so more spill into y, which rounds the count up.
  const int64_t height = llvm::divideCeilSigned(count, target.maxWorkgroupCount);
  const int64_t width = llvm::divideCeilSigned(count, height);
  grid = {static_cast<uint32_t>(width), static_cast<uint32_t>(height), 1};
  workgroupSize = size;
  return writer.variable("group",
                         height == 1
                             ? "int(gl_WorkGroupID.x)"
                             : text("int(gl_WorkGroupID.y * {0} + gl_WorkGroupID.x)", width),
                         {0, width * height - 1});
}

Expr ShaderContext::localId() {
  return writer.variable("local", "int(gl_LocalInvocationID.x)", {0, workgroupSize - 1});
}

Shader writeShader(const Formula &formula, const Schedule &schedule, const Target &target) {
  CodeWriter writer;
  if (target.family == ScheduleFamily::Gpu) {
    BufferMemory memory(writer);
    return write(formula, schedule, target, writer, memory, std::nullopt);
  }
  LaneMemory memory(writer, formula);
  Shader shader = write(formula, schedule, target, writer, memory, memory.getLane());
  shader.readsByAddress = true;
  shader.zeroPageBytes = memory.usesZeroPage() ? kZeroPageBytes : 0;
  return shader;
}

} // namespace vkmlc::codegen
