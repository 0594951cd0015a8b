#include "compiler/Import/Onnx/FileKinds.h"

namespace vkmlc {
namespace {

constexpr const char *kExport = "export the model to ONNX; for PyTorch, with torch.onnx.export";

struct Kind {
  size_t offset;
  llvm::StringLiteral signature;
  const char *name, *wayOut;
};

constexpr Kind kKinds[] = {
    {0, kLfsPointer, "a Git LFS pointer", "fetch the model with `git lfs pull`"},
    {0, "<", "an HTML or XML page", "download the raw file, not the page that shows it"},
    {0, "{", "JSON", "the model's own file is needed, in ONNX's binary form"},
    {0, "PK\3\4", "a zip archive, such as a PyTorch checkpoint", kExport},
    {0, "\x80", "a Python pickle, such as a PyTorch checkpoint", kExport},
    {8, "{\"", "a safetensors file", kExport},
    {0, "GGUF", "a GGUF file", kExport},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model", kExport},
    {4, "TFL3", "a TensorFlow Lite model", kExport},
    {4, "ORTM", "in ONNX Runtime's own format", "use the .onnx file that it was made from"},
    {0, "\x1f\x8b", "compressed with gzip", "unpack it first"},
    {0, "VKPACK", "a pack", "run it with vkpack"},
};

} // namespace

Problem explainForeignFile(llvm::StringRef bytes) {
  if (bytes.empty())
    return {"the file is empty"};
  llvm::StringRef text = bytes;
  text.consume_front("\xEF\xBB\xBF");
  for (const Kind &kind : kKinds)
    if ((kind.offset == 0 ? text.ltrim() : bytes.substr(kind.offset)).starts_with(kind.signature))
      return {std::string("the file is ") + kind.name + ", not an ONNX model", kind.wayOut};
  return {
      "the file is truncated, or is not an ONNX model",
      "download or export it again; graphs that nest more than 64 deep are refused like this too"};
}

} // namespace vkmlc
