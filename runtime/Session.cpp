#include "runtime/Session.h"

#include "runtime/Error.h"
#include "runtime/StateLayout.h"
#include "runtime/Tensor.h"
#include "runtime/Transfer.h"

#include <algorithm>
#include <cstring>

namespace vkpack {
namespace {

constexpr size_t kKeptRecordings = 8;

template <typename Desc>
const Desc &itemAt(std::span<const Desc *const> items, size_t index, const char *what) {
  if (index >= items.size())
    fail(VKPACK_INVALID_ARGUMENT, "there is no {} {}: the model has {}", what, index, items.size());
  return *items[index];
}

bool isKnown(const Shape &shape) { return std::ranges::count(shape, VKPACK_SYMBOLIC) == 0; }

} // namespace

Session::Session(const Model &model, bool profile)
    : model(model), metadata(model.metadata()), memory(model), sizes(metadata),
      inputHasValue(metadata.inputs().size()), outputIsWanted(metadata.outputs().size(), true),
      outputWasWanted(outputIsWanted), stateCopies(metadata.states().size()),
      key{.symbols = std::vector<int64_t>(metadata.desc().symbol_count),
          .stateIsZeroed = std::vector<bool>(stateCopies.size()),
          .outputIsStaged = std::vector<bool>(outputIsWanted.size())} {
  if (profile)
    profiler.emplace(model.device(), model.variant().dispatches()->size());
  for (const vkpack_tensor_desc *input : metadata.inputs())
    inputShapes.emplace_back(input->shape, input->shape + input->rank);
  resetStates();
  if (key.symbols.empty())
    prepare();
}

const vkpack_tensor_desc &Session::plainInput(size_t index) const {
  const vkpack_tensor_desc &input = itemAt(metadata.inputs(), index, "input");
  if (input.state != VKPACK_NONE)
    fail(VKPACK_INVALID_ARGUMENT, "input \"{}\" is state {}: use vkpack_session_set_state",
         input.name, input.state);
  return input;
}

void Session::setInput(const vkpack_tensor_info &value) {
  checkValue(plainInput(value.index), value);
  inputHasValue[value.index] = false;
  memory.reserveInput(value.index, value.byte_count);
  if (value.byte_count != 0) {
    const Buffer &buffer = memory.input(value.index).hostSide();
    std::memcpy(buffer.data(), value.data, value.byte_count);
    // Kernels read the rest of the last word too.
    std::memset(buffer.data() + value.byte_count, 0,
                storedBytes(value.byte_count) - value.byte_count);
    buffer.flush();
  }
  std::copy_n(value.shape, value.rank, inputShapes[value.index].begin());
  inputHasValue[value.index] = true;
  bytesSetSinceRun += value.byte_count;
}

void Session::setInputShape(size_t index, std::span<const int64_t> shape) {
  checkShape(plainInput(index), shape);
  if (!std::ranges::equal(shape, inputShapes[index]))
    inputHasValue[index] = false;
  std::ranges::copy(shape, inputShapes[index].begin());
}

void Session::setOutputWanted(size_t index, bool wanted) {
  itemAt(metadata.outputs(), index, "output");
  outputIsWanted[index] = wanted;
}

void Session::prepare() {
  progress = Progress::None;
  for (size_t i = 0; i < inputShapes.size(); ++i)
    if (metadata.inputs()[i]->state == VKPACK_NONE && !isKnown(inputShapes[i]))
      fail(VKPACK_INVALID_ARGUMENT, "input \"{}\" has not been given a shape",
           metadata.inputs()[i]->name);
  sizes.bindShapes(inputShapes);

  updateKey();
  const auto kept = std::ranges::find(recordings, key, &Recording::key);
  if (kept != recordings.end() && recordedGeneration == memory.generation())
    recordings.splice(recordings.begin(), recordings, kept);
  else
    record();
  progress = Progress::Prepared;
}

void Session::updateKey() {
  std::ranges::copy(sizes.symbols(), key.symbols.begin());
  for (size_t i = 0; i < key.stateIsZeroed.size(); ++i) {
    const size_t input = metadata.states()[i]->input;
    key.stateIsZeroed[i] = !inputHasValue[input] && sizes.input(input).byte_count != 0;
  }
  for (size_t i = 0; i < key.outputIsStaged.size(); ++i)
    key.outputIsStaged[i] = outputIsWanted[i] && memory.output(i).staging();
}

void Session::record() {
  const Plan plan = makePlan(model.variant(), sizes, model.device().physical());
  memory.reserveRun(sizes, plan, inputHasValue);
  if (std::exchange(recordedGeneration, memory.generation()) != memory.generation()) {
    recordings.clear();
    updateKey(); // A new buffer may be staged where the old one was not.
  }
  if (recordings.size() == kKeptRecordings)
    recordings.pop_back();
  recordings.emplace_front(model, memory, sizes, plan, key, profiler ? &*profiler : nullptr);
  ++counters.recording_count;
}

void Session::run() {
  progress = Progress::None;
  for (size_t i = 0; i < inputHasValue.size(); ++i)
    if (metadata.inputs()[i]->state == VKPACK_NONE && !inputHasValue[i])
      fail(VKPACK_INVALID_ARGUMENT, "input \"{}\" has not been set", metadata.inputs()[i]->name);
  prepare();

  Recording &recording = recordings.front();
  recording.runAndWait();
  for (const vkpack_state_desc *state : metadata.states()) {
    const vkpack_tensor_desc &output = sizes.output(state->output);
    std::copy_n(output.shape, output.rank, inputShapes[state->input].begin());
    inputHasValue[state->input] = true;
  }
  for (size_t i = 0; i < outputIsWanted.size(); ++i)
    if (outputIsWanted[i])
      memory.output(i).hostSide().invalidate();
  outputWasWanted = outputIsWanted;
  if (profiler)
    profiler->read(recording.profile());
  counters.host_copied_bytes = std::exchange(bytesSetSinceRun, 0);
  counters.device_copied_bytes = recording.copiedBytes() + memory.takeMovedBytes();
  progress = Progress::Ran;
}

void Session::checkHasRun() const {
  if (progress != Progress::Ran)
    fail(VKPACK_INVALID_ARGUMENT,
         "the session has not run since it was prepared, or its latest run failed");
}

const vkpack_tensor_desc &Session::outputDesc(size_t index) const {
  itemAt(metadata.outputs(), index, "output");
  if (progress == Progress::None)
    fail(VKPACK_INVALID_ARGUMENT, "the session has not run or been prepared, or that failed");
  return sizes.output(index);
}

const void *Session::outputData(size_t index) const {
  const vkpack_tensor_desc &output = outputDesc(index);
  if (output.state != VKPACK_NONE)
    fail(VKPACK_INVALID_ARGUMENT, "output \"{}\" is state {}: use vkpack_session_get_state",
         output.name, output.state);
  checkHasRun();
  if (!outputWasWanted[index])
    fail(VKPACK_INVALID_ARGUMENT, "output \"{}\" was not wanted in the latest run", output.name);
  return memory.output(index).hostSide().data();
}

void Session::resetState(const vkpack_state_desc &state) {
  const vkpack_tensor_desc &input = *metadata.inputs()[state.input];
  Shape &shape = inputShapes[state.input];
  std::copy_n(input.shape, input.rank, shape.begin());
  if (state.growth_axis != VKPACK_NONE)
    shape[state.growth_axis] = 0;
  inputHasValue[state.input] = false;
}

void Session::resetStates() {
  for (const vkpack_state_desc *state : metadata.states())
    resetState(*state);
}

void Session::setState(const vkpack_tensor_info &value) {
  const vkpack_state_desc &state = itemAt(metadata.states(), value.index, "state");
  vkpack_tensor_desc desc = *metadata.inputs()[state.input];
  checkValue(desc, value);
  desc.shape = value.shape;
  desc.byte_count = value.byte_count;
  std::vector<std::byte> ordered(storedBytes(value.byte_count));
  toDeviceOrder(desc, state.growth_axis, static_cast<const std::byte *>(value.data),
                ordered.data());

  resetState(state); // What it stays if the rest fails.
  memory.reserveInput(state.input, value.byte_count);
  upload(model.device(), memory.input(state.input).onDevice(), ordered.size(),
         [&](uint64_t byteOffset, std::span<std::byte> chunk) {
           std::memcpy(chunk.data(), &ordered[byteOffset], chunk.size());
         });
  std::copy_n(value.shape, value.rank, inputShapes[state.input].begin());
  inputHasValue[state.input] = true;
}

const Session::StateCopy &Session::readState(size_t index, bool withData) {
  const vkpack_state_desc &state = itemAt(metadata.states(), index, "state");
  const vkpack_tensor_desc &input = *metadata.inputs()[state.input];
  if (!isKnown(inputShapes[state.input]))
    fail(VKPACK_INVALID_ARGUMENT, "state \"{}\" is reset, and has no shape until the next run",
         input.name);
  StateCopy &copy = stateCopies[index];
  copy.shape = inputShapes[state.input];
  copy.desc = input;
  copy.desc.shape = copy.shape.data();
  copy.desc.byte_count = byteCountOf(input, copy.shape, VKPACK_INVALID_ARGUMENT);
  copy.data.assign(withData ? copy.desc.byte_count : 0, std::byte{0});
  if (withData && inputHasValue[state.input]) {
    std::vector<std::byte> ordered(copy.data.size());
    download(model.device(), memory.input(state.input).onDevice(), ordered.size(),
             [&](uint64_t byteOffset, std::span<std::byte> chunk) {
               std::memcpy(&ordered[byteOffset], chunk.data(), chunk.size());
             });
    toRowMajor(copy.desc, state.growth_axis, ordered.data(), copy.data.data());
  }
  return copy;
}

const vkpack_statistics_desc &Session::statistics() {
  reported = counters;
  memory.measure(reported);
  return reported;
}

const vkpack_profile_desc &Session::profile(size_t index) const {
  if (!profiler)
    fail(VKPACK_INVALID_ARGUMENT, "the session was created without VKPACK_SESSION_PROFILE");
  checkHasRun();
  const auto dispatches = recordings.front().profile();
  if (index >= dispatches.size())
    fail(VKPACK_INVALID_ARGUMENT, "there is no dispatch {}: the model has {}", index,
         dispatches.size());
  return dispatches[index];
}

} // namespace vkpack
