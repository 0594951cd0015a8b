#pragma once

#include "compiler/Pack/Variant.h"

namespace vkmlc {

/// What the tuner has measured. docs/tuning.md has the format.
class TuningFile {
public:
  struct Entry {
    /// As `codegen::describe` gives it.
    std::string schedule;
    std::string device;
    std::vector<std::string> nodes;
    /// The milliseconds of each schedule that was tried; empty for one that was wrong or failed.
    std::map<std::string, std::optional<double>> tried;
    /// How many runs have begun to measure a schedule, and ended before they were done with it.
    std::map<std::string, int64_t> unfinished;
  };

  /// Throws a Refusal if the text is not a tuning file.
  explicit TuningFile(const std::optional<std::string> &text);
  std::string write() const;

  /// The number of the candidate that won, if one did.
  std::optional<size_t> find(const std::string &variant, const ScheduleChoice &choice) const;
  /// Says how many kernels have a schedule from here.
  std::string describeUse(llvm::ArrayRef<Variant> variants) const;

  /// By the variant's name and the kernel's fingerprint.
  std::map<std::pair<std::string, std::string>, Entry> entries;
  /// The device that the target `native` stood for, or empty.
  std::string nativeProfile;
};

/// The same for the same work at the same sizes, in any model and whatever the weights are.
std::string fingerprintOf(const ScheduleChoice &choice);

} // namespace vkmlc
