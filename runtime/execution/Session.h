#pragma once

#include "runtime/execution/DeviceBuffer.h"
#include "runtime/execution/Recording.h"

#include <list>
#include <map>
#include <optional>
#include <span>
#include <vector>

namespace vkpack {

/// What a caller has set for the next run of a model, and the recordings that runs replay.
class Session {
public:
  /// A state on the host, in row-major order.
  struct StateCopy {
    Shape shape;
    vkpack_tensor_desc desc;
    std::vector<std::byte> data;
  };

  Session(const Model &model, const vkpack_session_info &info);

  /// `from` is the value's buffer, and may be null.
  void setInput(vkpack_tensor_info value, const DeviceBuffer *from);
  void setInputShape(size_t index, std::span<const int64_t> shape);
  void setOutputSize(size_t index, uint32_t width, uint32_t height);
  void setOutputWanted(size_t index, bool wanted);
  void prepare();
  void start();
  /// False if the run goes on.
  bool wait(uint64_t timeoutNanoseconds);
  void cancel();
  [[nodiscard]] bool isRunning() const { return progress == Progress::Running; }
  [[nodiscard]] const vkpack_tensor_desc &outputDesc(size_t index) const;
  [[nodiscard]] const void *outputData(size_t index) const;

  void copyOutput(size_t index, const DeviceBuffer &buffer, uint64_t byteOffset) const;
  void resetStates();
  void truncateStates(uint64_t length);
  void setState(const vkpack_tensor_info &value);
  const StateCopy &readState(size_t index, bool withData);

  const vkpack_statistics_desc &statistics();
  [[nodiscard]] const vkpack_profile_desc &profile(size_t index) const;

private:
  /// How far the latest call of prepare() or start() came.
  enum class Progress : uint8_t { None, Prepared, Running, Ran };

  [[nodiscard]] const vkpack_tensor_desc &plainInput(size_t index) const;
  void resetState(const vkpack_state_desc &state);
  /// Brings the recording that starts there to the front, and the sizes to where it ends.
  void select(std::optional<uint32_t> resumesAt);
  void updateKey();
  void record();
  void reserve(const Plan &plan);
  void addRecording(const Sizes &planned, const Plan &plan);
  /// Records for sizes that go on as they have changed since `earlier`, if that serves `plan` too.
  bool recordAhead(const Plan &plan, std::span<const int64_t> earlier);
  void submit();
  void checkData();
  void finish();
  void readBack(const format::ReadbackStep &step);
  void checkHasRun() const;

  const Model &model;
  const Metadata &metadata;
  SessionMemory memory;
  Sizes sizes;
  bool profiles;
  bool isCancellable;
  std::vector<vkpack_profile_desc> dispatchProfiles;
  uint64_t seed;
  uint64_t runCount = 0;

  /// Of the inputs, states included. A size that is not known yet is VKPACK_SYMBOLIC.
  std::vector<Shape> inputShapes;
  std::vector<Shape> outputShapes; ///< Only the sizes of images are ever known.
  std::vector<bool> inputHasValue; ///< A state that has none is zeros.
  std::vector<bool> outputIsWanted;
  std::vector<bool> outputWasWanted; ///< In the latest run.
  std::vector<StateCopy> stateCopies;
  bool statesAreUnsure = false; ///< The device may have changed them in a run that did not finish.

  RecordingKey key;                ///< A member, so that looking one up allocates nothing.
  std::list<Recording> recordings; ///< The latest used comes first.
  /// By where a run resumes, the symbols of its latest plan there.
  std::map<std::optional<uint32_t>, std::vector<int64_t>> plannedSymbols;
  uint64_t recordedGeneration = 0; ///< Of the memory that they use.
  Progress progress = Progress::None;

  uint64_t bytesSetSinceRun = 0;
  vkpack_statistics_desc counters{};
  vkpack_statistics_desc reported{};
};

} // namespace vkpack
