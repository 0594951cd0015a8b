#pragma once

#include "compiler/Codegen/Schedule/Piece.h"
#include "compiler/Codegen/Schedule/Schedule.h"

#include <future>
#include <list>

namespace vkmlc::codegen {

struct Parameter {
  enum class Reach : uint8_t { Storage, Address, Image, Uniform };

  bool isWritten = false;
  Reach reach = Reach::Storage;

  auto operator<=>(const Parameter &) const = default;
};

struct Shader {
  std::string glsl;
  /// As `describe` gives it.
  std::string schedule;
  /// The formula's, then any page of zeros, then any counts.
  llvm::SmallVector<Parameter> parameters;
  std::array<Expr, 3> grid;
  /// The values of its push constants after the addresses.
  Shape constants;
  /// Which of them is the number of a slice's first workgroup, or -1. It is 0 in `constants`.
  int64_t firstGroupConstant = -1;
  Arithmetic arithmetic = Arithmetic::Plain;
  /// If so, it reads its sizes from a uniform buffer, whose descriptor follows its parameters'.
  bool buffersConstants = false;
  /// If so, its last descriptor is the run's status.
  bool mayFail = false;
  int64_t zeroPageBytes = 0;

  bool readsCounts() const {
    return llvm::is_contained(parameters, Parameter{.reach = Parameter::Reach::Uniform});
  }
};

/// Generates each distinct kernel of a target once. Several threads may use it.
class ShaderWriter {
public:
  explicit ShaderWriter(const Target &target) : target(target) {}

  /// Throws a Refusal if the kernel depends on more sizes than the target can push.
  Shader write(Formula formula, const Piece &piece, const Schedule &schedule);

  const Target &target;

private:
  struct Entry {
    Formula formula;
    Piece piece;
    Schedule schedule;
    std::shared_future<Shader> shader;
  };

  std::mutex mutex;
  /// By a hash of the formula.
  std::map<size_t, std::list<Entry>> entries;
};

} // namespace vkmlc::codegen
