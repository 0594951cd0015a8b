#pragma once

namespace vkmlc {

/// Raises SIGTERM once that process is no longer the parent. A killed caller cannot stop a compile
/// itself, which would go on tuning and write its pack minutes later. Does nothing on Windows.
void endWithParent(int processId);

} // namespace vkmlc
