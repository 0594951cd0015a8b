"""Run a command, then print the peak of its resident memory in bytes.

Linux starts a child's peak at its parent's size, so the parent must be as small as this one.
"""

import os
import sys

if __name__ == "__main__":
    _, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
    if os.WIFSIGNALED(status):
        sys.exit(f"it died of signal {os.WTERMSIG(status)}")
    print(f"\n{usage.ru_maxrss * 1024}")
    sys.exit(os.WEXITSTATUS(status))
