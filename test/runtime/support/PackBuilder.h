#pragma once

#include "runtime/format/pack_generated.h"

#include <concepts>
#include <memory>
#include <string>
#include <vector>

namespace vkpack::test {

class PackBuilder;

/// An integer, or an expression of a pack that is being built. Arithmetic adds to the pack's
/// tables.
struct Size {
  Size(std::integral auto value) : value(static_cast<int64_t>(value)) {}
  Size(PackBuilder *pack, uint32_t number) : pack(pack), value(number) {}

  PackBuilder *pack = nullptr;
  int64_t value; ///< The expression's number, if there is a pack.
};

/// At least one of the two must be an expression.
Size apply(format::Operation operation, Size a, Size b);
inline Size operator+(Size a, Size b) { return apply(format::Operation::Add, a, b); }
inline Size operator*(Size a, Size b) { return apply(format::Operation::Multiply, a, b); }
inline Size operator/(Size a, Size b) { return apply(format::Operation::FloorDivide, a, b); }
inline Size operator%(Size a, Size b) { return apply(format::Operation::Modulo, a, b); }

template <typename T>
T &append(std::vector<std::unique_ptr<T>> &list) {
  return *list.emplace_back(std::make_unique<T>());
}

struct BufferId {
  format::Space space;
  uint32_t index = 0;
};

/// A pack that a test makes by hand, and can alter before it is turned into a file's bytes.
/// Kernels, dispatches, alternatives and bindings go to the latest of what holds them.
class PackBuilder {
public:
  /// The root's table has a fixed length, since alternatives number their expressions on from it.
  static constexpr uint32_t kRootExpressions = 256;

  PackBuilder();
  PackBuilder(const PackBuilder &) = delete;
  PackBuilder &operator=(const PackBuilder &) = delete;

  Size expression(format::Operation operation, uint32_t a, uint32_t b = 0);
  /// As the pack's fields hold it.
  uint32_t numberOf(Size size);
  Size symbol(const std::string &name, int64_t least = 0, int64_t greatest = INT32_MAX);
  void guard(Size holds, std::string rule);

  BufferId input(std::string name, const std::vector<Size> &shape,
                 format::ElementType type = format::ElementType::Float32);
  BufferId output(std::string name, const std::vector<Size> &shape);
  format::StateT &state(BufferId input, BufferId output, int32_t growthAxis = -1);
  BufferId weightBlock(std::string_view bytes);
  BufferId assembledBlock(uint64_t byteCount, std::vector<format::WeightPart> parts);

  format::VariantT &variant(std::string target, uint32_t minorVersion = 1);
  BufferId arenaBlock(Size byteCount);
  /// Its last parameter is written, by descriptor.
  void kernel(std::string name, const std::vector<uint32_t> &spirv, size_t readCount,
              format::Reach reads, uint32_t constantCount = 0);
  format::DispatchT &dispatch(std::string node, Size elementCount);
  format::AlternativeT &alternative(uint32_t kernel, Size condition = 0);
  void grid(Size x, Size y = 1);
  void bind(BufferId buffer, Size byteOffset, Size byteCount);
  /// Makes those so far the load plan.
  void moveDispatchesToLoad();

  [[nodiscard]] std::string bytes() const;

  format::RootT root;
  std::string weights;

private:
  format::AlternativeT &latestLaunch();
  void describe(format::TensorT &tensor, std::string name, const std::vector<Size> &shape);

  uint32_t usedExpressions = 1; ///< The first is 0, the default of every field.
};

} // namespace vkpack::test
