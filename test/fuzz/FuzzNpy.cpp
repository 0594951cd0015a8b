// Any bytes are refused, or give an array that is whole and survives being written and read again.

#include "tools/support/Npy.h"

#include <cstdlib>
#include <optional>
#include <sstream>

using namespace vkpack::tool;

static std::optional<Array> read(const std::string &bytes) {
  std::istringstream stream(bytes);
  try {
    return readNpy(stream);
  } catch (const std::runtime_error &) {
    return std::nullopt;
  }
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  if (const std::optional<Array> array = read({data, size})) {
    const std::optional<Array> again = read(npyHeader(array->type, array->shape) +
                                            std::string(array->data.begin(), array->data.end()));
    if (!again || again->shape != array->shape || again->data != array->data)
      std::abort();
  }
  return 0;
}
