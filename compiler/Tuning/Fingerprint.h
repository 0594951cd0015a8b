// How a tuning file knows a kernel again. Both are the same in any model, whatever the weights are.
#pragma once

#include "compiler/Pack/Variant.h"

namespace vkmlc {

/// Of the computation at the choice's sizes, before it is laid out and scheduled.
std::string fingerprintOf(const ScheduleChoice &choice);

/// Of the same with its tensors' layouts, in which two dispatches of one model may differ. Files of
/// format 1 have only this, so they apply as long as it and the default layouts stay as they are.
std::string laidOutFingerprintOf(const ScheduleChoice &choice);

} // namespace vkmlc
