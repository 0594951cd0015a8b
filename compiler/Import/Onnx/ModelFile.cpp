#include "compiler/Import/Onnx/ModelFile.h"

#include "compiler/Import/Onnx/FileKinds.h"
#include "compiler/Import/Onnx/Node.h"

#include "google/protobuf/io/coded_stream.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"

#include <cstring>

namespace vkmlc {
namespace {

namespace fs = std::filesystem;
using llvm::formatv;

constexpr int kMaxNodes = 1 << 18;

/// A model must not copy any file that it likes into a pack, even through a link. Download caches
/// link both the model and its data into one store, so the model's real folder also counts.
bool liesWithModel(const fs::path &file, const fs::path &model) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(file, error);
  auto liesIn = [&](const fs::path &folder) {
    return !folder.empty() && std::ranges::mismatch(folder, real).in1 == folder.end();
  };
  return liesIn(fs::canonical(model.parent_path(), error)) ||
         liesIn(fs::canonical(model, error).parent_path());
}

/// The file of external data at `location`, of which `what` is the name in messages.
fs::path findDataFile(llvm::StringRef location, const fs::path &model, const std::string &what) {
  if (model.empty())
    throw Refusal(what + " cannot be found, since the model is given as bytes",
                  "give the model's path, or its external data too");
  const fs::path relative = std::u8string(location.begin(), location.end());
  fs::path path = model.parent_path() / relative;
  if (location.contains('\0') || relative.has_root_path() || !liesWithModel(path, model))
    throw Refusal(what + " is not inside the model's folder");
  return path;
}

std::shared_ptr<llvm::MemoryBuffer> mapExternal(const onnx::TensorProto &tensor,
                                                const ModelSource &source, uint64_t byteCount) {
  llvm::StringMap<llvm::StringRef> entries;
  for (const auto &entry : tensor.external_data())
    entries[entry.key()] = entry.value();
  const llvm::StringRef location = entries["location"];
  const std::string what = "the weights file " + quote(location);
  const auto given = source.externalData.find(location.str());
  const bool isGiven = given != source.externalData.end();
  const fs::path path = isGiven ? fs::path() : findDataFile(location, source.path, what);

  uint64_t offset = 0, length = byteCount;
  if ((entries.contains("offset") && entries["offset"].getAsInteger(10, offset)) ||
      (entries.contains("length") && entries["length"].getAsInteger(10, length)) ||
      length != byteCount)
    throw Refusal("tensor " + quote(tensor.name()) + " has a wrong offset or length in " + what);
  std::error_code error;
  const uint64_t fileBytes = isGiven ? given->second.size() : fs::file_size(path, error);
  if (error)
    throw Refusal("cannot read " + what + ": " + error.message(),
                  "keep the model's external data beside it, under its original name");
  // A pointer has about 130 bytes, which a small tensor would take for its own.
  if (fileBytes < 1024) {
    const auto whole = isGiven ? llvm::MemoryBuffer::getMemBufferCopy(given->second)
                               : llvm::MemoryBuffer::getFile(path.string());
    if (whole && (*whole)->getBuffer().contains(kLfsPointer))
      throw Refusal(what + " is a Git LFS pointer", "fetch the weights with `git lfs pull`");
  }
  if (offset > fileBytes || length > fileBytes - offset)
    throw Refusal(what + " is truncated");
  if (isGiven)
    return llvm::MemoryBuffer::getMemBuffer(given->second.substr(offset, length), location,
                                            /*RequiresNullTerminator=*/false);
  auto buffer = llvm::MemoryBuffer::getFileSlice(path.string(), length, offset);
  if (!buffer)
    throw Refusal("cannot read " + what + ": " + buffer.getError().message());
  return std::move(*buffer);
}

/// ONNX fills each byte from its low bits up.
nn::HostTensor spreadOverBytes(const nn::HostTensor &packed, ElementType type,
                               const Extents &extents) {
  const int64_t bitCount = info(type).bitCount, perByte = 8 / bitCount;
  nn::HostTensor tensor(type, extents);
  for (int64_t i = 0, count = product(extents); i < count; ++i) {
    const auto byte = static_cast<uint8_t>(*packed.element(i / perByte));
    *tensor.mutableElement(i) =
        static_cast<char>(byte >> (i % perByte * bitCount) & llvm::maxUIntN(bitCount));
  }
  return tensor;
}

} // namespace

void checkRank(size_t rank, const std::string &subject) {
  if (rank > kMaxRank)
    refuse("{0} has {1} axes, and the limit is {2}", subject, rank, kMaxRank);
}

ModelFile::ModelFile(ModelSource from) : source(std::move(from)) {
  if (!source.path.empty())
    source.path = fs::absolute(source.path);
  auto file = source.bytes ? llvm::MemoryBuffer::getMemBuffer(*source.bytes, "",
                                                              /*RequiresNullTerminator=*/false)
                           : llvm::MemoryBuffer::getFile(source.path.string(), /*IsText=*/false,
                                                         /*RequiresNullTerminator=*/false);
  if (!file)
    throw Refusal("cannot read the model: " + file.getError().message());
  const llvm::StringRef bytes = (*file)->getBuffer();
  if (bytes.size() > INT_MAX)
    throw Refusal("the file is larger than the 2 GB that an ONNX file can have",
                  "export the model with its weights as external data");
  google::protobuf::io::CodedInputStream stream(bytes.bytes_begin(), int(bytes.size()));
  // A nested graph lies in an attribute of a node.
  stream.SetRecursionLimit(3 * (kMaxNesting + 4));
  if (!model->ParseFromCodedStream(&stream) || !stream.ConsumedEntireMessage() ||
      !model->has_graph() || model->opset_import().empty())
    throw Refusal({explainForeignFile(bytes)});
  if (model->graph().node_size() > kMaxNodes)
    refuse("the graph has {0} nodes, and the limit is {1}", model->graph().node_size(), kMaxNodes);
}

std::string ModelFile::getName() const {
  const std::u8string name = source.path.filename().u8string();
  return name.empty() ? kUnnamedModel : std::string(name.begin(), name.end());
}

nn::HostTensor ModelFile::readTensor(const onnx::TensorProto &tensor) const {
  const ElementType type =
      elementTypeFromOnnx(tensor.data_type(), "tensor " + quote(tensor.name()));
  const Extents extents(tensor.dims().begin(), tensor.dims().end());
  checkRank(extents.size(), "tensor " + quote(tensor.name()));
  if (!nn::hasValidSizes(toShape(extents)))
    refuse("tensor {0} has a negative or too large size", quote(tensor.name()));
  const int64_t bitCount = info(type).bitCount;
  if (bitCount >= 8)
    return readElements(tensor, type, extents);
  const int64_t byteCount = llvm::divideCeilSigned(product(extents) * bitCount, 8);
  return spreadOverBytes(readElements(tensor, ElementType::U8, {byteCount}), type, extents);
}

nn::HostTensor ModelFile::readElements(const onnx::TensorProto &tensor, ElementType type,
                                       const Extents &extents) const {
  const int64_t elementBytes = info(type).byteCount, byteCount = product(extents) * elementBytes;
  if (tensor.data_location() == onnx::TensorProto::EXTERNAL) {
    const auto buffer = mapExternal(tensor, source, byteCount);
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
