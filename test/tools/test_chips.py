"""The vendors' compilers as a check on the GPU schedules."""
