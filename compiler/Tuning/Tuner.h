#pragma once

#include "compiler/Tuning/TuningFile.h"

namespace vkmlc {

using SaveTuning = std::function<void(const std::string &text)>;

/// Measures schedules for the variant that the local device runs, and returns that variant's
/// number. The winners go into `file`, and what the user should know into `notes`. The file is
/// saved after each candidate, so the process may end at any time.
size_t tune(llvm::ArrayRef<Variant> variants, double seconds, TuningFile &file,
            const SaveTuning &save, const Progress &progress, std::vector<std::string> &notes);

} // namespace vkmlc
