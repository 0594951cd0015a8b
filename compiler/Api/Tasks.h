#pragma once

#include "compiler/Api/Outcome.h"
#include "compiler/Api/Request.h"

namespace vkmlc {

/// Does what the request asks, on this thread. Any failure goes into the outcome.
void perform(Request request, const Progress &progress, Outcome &outcome) noexcept;

} // namespace vkmlc
