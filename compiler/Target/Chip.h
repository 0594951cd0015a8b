#pragma once

#include <cstdint>

namespace vkmlc {

/// The GPU that a target's schedules are made for. It only ranks them: they are right on any. The
/// defaults are a middling GPU of no vendor.
struct Chip {
  int64_t computeUnits = 32;
  /// A compute unit's fp32 multiply-adds in one clock.
  int64_t lanes = 128;
  /// What the workgroups on a compute unit divide among them. A register has 32 bits.
  int64_t invocations = 1024, registers = 65536, sharedBytes = 32768;
  /// An invocation spills beyond these.
  int64_t maxRegisters = 128;
  /// The bandwidth of its memory.
  int64_t bytesPerClock = 200;
  /// The multiply-adds of packed fp16, and of fp16 matrices, in the time of one in fp32.
  int64_t fp16Rate = 1, matrixRate = 4;

  /// About what it takes to keep it busy.
  int64_t enoughInvocations() const { return 4 * computeUnits * lanes; }
  /// Operands, addresses and the epilogue take the other registers.
  int64_t maxAccumulators() const { return maxRegisters / 4; }
  /// If not, shared memory is ordinary cached memory, and staging tiles there only costs.
  bool hasSharedMemory() const { return sharedBytes != 0; }
};

} // namespace vkmlc
