#include "compiler/Codegen/Spirv/Spirv.h"

#include "compiler/Support/Errors.h"

#include "llvm/ADT/StringExtras.h"

#include <shaderc/shaderc.hpp>
#include <spirv-tools/libspirv.hpp>

namespace vkmlc::codegen {
namespace {

/// No kernel needs SPIR-V 1.6, in which the size of a subgroup may vary unasked.
bool usesVulkan12(const Target &target) { return target.vulkanMinorVersion >= 2; }

Spirv translate(const std::string &glsl, const Target &target) {
  shaderc::CompileOptions options;
  options.SetTargetEnvironment(shaderc_target_env_vulkan, usesVulkan12(target)
                                                              ? shaderc_env_version_vulkan_1_2
                                                              : shaderc_env_version_vulkan_1_1);
  static const shaderc::Compiler kCompiler;
  const shaderc::SpvCompilationResult result =
      kCompiler.CompileGlslToSpv(glsl, shaderc_compute_shader, "kernel", options);
  if (result.GetCompilationStatus() != shaderc_compilation_status_success)
    throw InternalError("shaderc rejects a kernel: " + result.GetErrorMessage());
  return {result.begin(), result.end()};
}

} // namespace

Spirv compileShader(const std::string &glsl, const Target &target) {
  const spv_target_env environment = usesVulkan12(target) ? SPV_ENV_VULKAN_1_2 : SPV_ENV_VULKAN_1_1;
  std::string log;
  auto report = [&](spv_message_level_t, const char *, const spv_position_t &, const char *line) {
    log.append(line).push_back('\n');
  };

  spvtools::SpirvTools tools(environment);
  tools.SetMessageConsumer(report);

  Spirv spirv = shrink(translate(glsl, target));
  if (!tools.Validate(spirv))
    throw InternalError("SPIRV-Tools rejects a kernel: " + log);
  return spirv;
}

void checkFits(const Spirv &spirv, const Target &target) {
  if (const std::vector<std::string> excesses = findExcesses(spirv, target); !excesses.empty())
    throw InternalError("a kernel does not fit target " + target.name + ": " +
                        llvm::join(excesses, "; "));
}

std::string disassemble(const Spirv &spirv) {
  std::string assembly;
  spvtools::SpirvTools(SPV_ENV_VULKAN_1_3).Disassemble(spirv, &assembly);
  return assembly;
}

} // namespace vkmlc::codegen
