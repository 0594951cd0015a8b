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
    /// Empty in an entry from format 1, until a tuning run meets its kernel.
    std::string fingerprint;
  };

  /// Throws a Refusal if the text is not a tuning file.
  explicit TuningFile(const std::optional<std::string> &text);
  std::string write() const;

  /// The number of the candidate that won, if one did: for these layouts or else, if they were
  /// never measured, for the same computation in others.
  std::optional<size_t> find(const std::string &variant, const ScheduleChoice &choice) const;
  /// Completes the entries from format 1 that the variants have kernels for.
  void addFingerprints(llvm::ArrayRef<Variant> variants);
  /// Says how many kernels have a schedule from here.
  std::string describeUse(llvm::ArrayRef<Variant> variants) const;

  /// By the variant's name and the kernel's laid-out fingerprint.
  std::map<std::pair<std::string, std::string>, Entry> entries;
  /// The device that the target `native` stood for, or empty.
  std::string nativeProfile;
};

} // namespace vkmlc
