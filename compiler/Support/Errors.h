#pragma once

#include "dialects/NN/Names.h"

#include <stdexcept>
#include <string>
#include <vector>

namespace vkmlc {

struct Problem {
  std::string cause;
  /// What the user can do about it; may be empty.
  std::string wayOut;
};

/// The model or the options are wrong, or beyond what the compiler can do.
class Refusal : public std::runtime_error {
public:
  explicit Refusal(std::vector<Problem> problems)
      : std::runtime_error(problems.front().cause), problems(std::move(problems)) {}
  explicit Refusal(std::string cause, std::string wayOut = {})
      : Refusal(std::vector<Problem>{{std::move(cause), std::move(wayOut)}}) {}

  std::vector<Problem> problems;
};

/// The compiler made something that one of its own checks rejects.
struct InternalError : std::logic_error {
  using std::logic_error::logic_error;
};

} // namespace vkmlc
