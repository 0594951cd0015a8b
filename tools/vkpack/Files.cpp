#include "tools/vkpack/Files.h"

#include "tools/support/FileUses.h"
#include "tools/support/Text.h"

namespace vkpack::tool {

void checkFiles(const Options &options, const vkpack_pack_desc &pack,
                const std::vector<Input> &inputs, const std::vector<std::string> &outputs) {
  const auto roleOf = [](const char *kind, const vkpack_tensor_desc *tensor) {
    return std::format("{} \"{}\"", kind, tensor->name);
  };
  FileUses files;
  files.reads(options.pack, "the pack");
  for (size_t i = 0; i < inputs.size(); ++i)
    files.reads(inputs[i].file, roleOf("input", pack.inputs[i]));
  for (size_t i = 0; i < outputs.size(); ++i) {
    // A state's final value may replace its own initial one.
    std::string updatedRole;
    for (const vkpack_tensor_desc *input : inputsOf(pack))
      if (isState(*input) && input->state == pack.outputs[i]->state)
        updatedRole = roleOf("input", input);
    files.writes(outputs[i], roleOf("output", pack.outputs[i]), updatedRole);
  }
  files.writes(options.trace, "the trace");
  files.writes(options.device.cache, "the cache");
  if (options.json)
    files.writesStandardOutput("the JSON");
}

} // namespace vkpack::tool
