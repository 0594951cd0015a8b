#include "compiler/Import/ModelFile.h"

#include "compiler/Import/Node.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"

#include <cstring>

namespace vkmlc {
namespace {

namespace fs = std::filesystem;
using llvm::formatv;

int64_t countBytes(const onnx::TensorProto &tensor, ElementType type) {
  int64_t byteCount = info(type).byteCount;
  for (const int64_t extent : tensor.dims())
    if (extent < 0 || extent > kMaxExtent || llvm::MulOverflow(byteCount, extent, byteCount))
      throw Refusal("tensor " + quote(tensor.name()) + " has a negative or too large size");
  return byteCount;
}

std::shared_ptr<llvm::MemoryBuffer> mapExternal(const onnx::TensorProto &tensor,
                                                const fs::path &folder, uint64_t byteCount) {
  llvm::StringMap<llvm::StringRef> entries;
  for (const auto &entry : tensor.external_data())
    entries[entry.key()] = entry.value();
  const llvm::StringRef location = entries["location"];
  const std::string what = "the weights file " + quote(location);
  const fs::path relative =
      fs::path(std::u8string(location.begin(), location.end())).lexically_normal();
  if (relative.empty() || relative.has_root_path() || *relative.begin() == "..")
    throw Refusal(what + " is not inside the model's folder");

  uint64_t offset = 0, length = byteCount;
  if ((entries.contains("offset") && entries["offset"].getAsInteger(10, offset)) ||
      (entries.contains("length") && entries["length"].getAsInteger(10, length)) ||
      length != byteCount)
    throw Refusal("tensor " + quote(tensor.name()) + " has a wrong offset or length in " + what);
  std::error_code error;
  const uint64_t fileBytes = fs::file_size(folder / relative, error);
  if (error)
    throw Refusal("cannot read " + what + ": " + error.message(),
                  "keep the model's external data beside it, under its original name");
  if (offset > fileBytes || length > fileBytes - offset)
    throw Refusal(what + " is truncated");
  auto buffer = llvm::MemoryBuffer::getFileSlice((folder / relative).string(), length, offset);
  if (!buffer)
    throw Refusal("cannot read " + what + ": " + buffer.getError().message());
  return std::move(*buffer);
}

} // namespace

ModelFile::ModelFile(const fs::path &path) : folder(path.parent_path()) {
  auto file = llvm::MemoryBuffer::getFile(path.string(), /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false);
  if (!file)
    throw Refusal("cannot read the model: " + file.getError().message());
  const llvm::StringRef bytes = (*file)->getBuffer();
  if (bytes.size() > INT_MAX || !model->ParseFromString(std::string_view(bytes)) ||
      !model->has_graph() || model->opset_import().empty())
    throw Refusal("the file is truncated, or is not an ONNX model");
}

nn::HostTensor ModelFile::readTensor(const onnx::TensorProto &tensor) const {
  const ElementType type = elementTypeFromOnnx(tensor.data_type());
  const Extents extents(tensor.dims().begin(), tensor.dims().end());
  const int64_t byteCount = countBytes(tensor, type), elementBytes = info(type).byteCount;
  if (tensor.data_location() == onnx::TensorProto::EXTERNAL) {
    const auto buffer = mapExternal(tensor, folder, byteCount);
    return {type, extents, {buffer->getBufferStart(), buffer->getBufferSize()}, buffer};
  }

  auto checkBytes = [&](int64_t found) {
    if (found != byteCount)
      throw Refusal(formatv("tensor {0} has {1} bytes of data, but its shape needs {2}",
                            quote(tensor.name()), found, byteCount));
  };
  if (tensor.has_raw_data()) {
    checkBytes(std::ssize(tensor.raw_data()));
    return {type, extents, {tensor.raw_data().data(), tensor.raw_data().size()}, model};
  }
  // A narrow type lies in the low bytes of a wider field.
  auto fromField = [&](const auto &values) {
    checkBytes(values.size() * elementBytes);
    nn::HostTensor result(type, extents);
    for (int i = 0; i < values.size(); ++i)
      std::memcpy(result.mutableElement(i), &values[i], elementBytes);
    return result;
  };
  switch (type) {
  case ElementType::F32:
    return fromField(tensor.float_data());
  case ElementType::F64:
    return fromField(tensor.double_data());
  case ElementType::I64:
    return fromField(tensor.int64_data());
  case ElementType::U32:
  case ElementType::U64:
    return fromField(tensor.uint64_data());
  default:
    return fromField(tensor.int32_data());
  }
}

} // namespace vkmlc
