#include "tools/support/OutputFiles.h"
#include "tools/support/Text.h"
#include "tools/vkpack/Commands.h"
#include "tools/vkpack/TensorArguments.h"

namespace vkpack::tool {

void run(const Options &options) {
  Owned<vkpack_pack> pack = openPack(options.pack);
  const vkpack_pack_desc &desc = *vkpack_pack_describe(pack.get());
  const std::vector<std::string> paths = assignFiles(options.outputs, outputsOf(desc), "output");
  const std::vector<Input> inputs = readInputs(options.inputs, inputsOf(desc));
  for (size_t i = 0; i < inputs.size(); ++i)
    if (inputs[i].file.empty())
      refuse("input \"{}\", {}, is missing: give it with --input", desc.inputs[i]->name,
             typeText(*desc.inputs[i]));

  const Owned<vkpack_device> device = createDevice(options.device);
  const Owned<vkpack_model> model = loadModel(*device, *pack, options.device);
  pack.reset(); // Frees the host's copy of the weights.
  const Owned<vkpack_session> session = createSession(*model);
  setInputs(*session, inputs);
  check(vkpack_session_run(session.get()));

  std::vector<OutputFile> files;
  for (size_t i = 0; i < paths.size(); ++i) {
    const vkpack_tensor_desc *output = nullptr;
    const void *data = nullptr;
    check(vkpack_session_get_output(session.get(), i, &output, &data));
    if (!paths[i].empty())
      files.push_back({.path = paths[i],
                       .header = npyHeader(output->type, {output->shape, output->rank}),
                       .data = {static_cast<const char *>(data), output->byte_count}});
    else if (options.outputs.empty())
      printLine("{}: {}, not saved; --output names a file", output->name, typeText(*output));
  }
  writeAllOrNothing(files);
}

} // namespace vkpack::tool
