#pragma once

#include "compiler/Tuning/TuningFile.h"

namespace vkmlc {

/// Measures schedules for the variant that the local device runs, and returns that variant's
/// number. The winners go into `file`, and what the user should know into `notes`.
size_t tune(llvm::ArrayRef<Variant> variants, double seconds, TuningFile &file,
            const Progress &progress, std::vector<std::string> &notes);

} // namespace vkmlc
