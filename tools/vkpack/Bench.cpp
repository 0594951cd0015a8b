#include "tools/support/Text.h"
#include "tools/vkpack/Commands.h"
#include "tools/vkpack/Json.h"
#include "tools/vkpack/TensorArguments.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <random>

namespace vkpack::tool {
namespace {

using Clock = std::chrono::steady_clock;

double millisecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

/// Milliseconds over the timed runs.
struct Spread {
  double min = 0;
  double median = 0;
  double max = 0;
};

Spread spreadOf(std::vector<double> times) {
  std::ranges::sort(times);
  return {.min = times.front(),
          .median = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2,
          .max = times.back()};
}

struct DispatchTime {
  const vkpack_dispatch_desc *dispatch;
  Spread time;

  [[nodiscard]] double gflops() const {
    return time.median > 0 ? static_cast<double>(dispatch->flops) / (time.median * 1e6) : 0;
  }
  [[nodiscard]] std::span<const char *const> nodes() const {
    return {dispatch->nodes, dispatch->node_count};
  }
};

struct Report {
  const char *device;
  const char *variant;
  double loadMilliseconds;
  double firstRunMilliseconds = 0;
  Spread run;
  std::vector<DispatchTime> profile;
};

/// The same values every time. Only float32 is random: integers may be indices, and zero is valid.
Array inventInput(const vkpack_tensor_desc &tensor) {
  Array array{.type = tensor.type,
              .shape = {tensor.shape, tensor.shape + tensor.rank},
              .data = std::vector<char>(tensor.byte_count)};
  if (tensor.type == VKPACK_FLOAT32) {
    std::minstd_rand random(tensor.byte_count);
    std::uniform_real_distribution<float> uniform;
    for (size_t offset = 0; offset < array.data.size(); offset += sizeof(float)) {
      const float value = uniform(random);
      std::memcpy(&array.data[offset], &value, sizeof value);
    }
  }
  return array;
}

/// Times one whole call as an app makes it: inputs copied in, and outputs copied out.
double timeCall(vkpack_session &session, const std::vector<Input> &inputs,
                std::vector<std::vector<char>> &outputs) {
  const Clock::time_point start = Clock::now();
  setInputs(session, inputs);
  check(vkpack_session_run(&session));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const vkpack_tensor_desc *desc = nullptr;
    const void *data = nullptr;
    check(vkpack_session_get_output(&session, i, &desc, &data));
    const auto *bytes = static_cast<const char *>(data);
    outputs[i].assign(bytes, bytes + desc->byte_count);
  }
  return millisecondsSince(start);
}

/// Uses a session of its own, so that its barriers do not slow the calls that are timed whole.
std::vector<DispatchTime> profile(const vkpack_model &model, const std::vector<Input> &inputs,
                                  const Options &options) {
  const vkpack_variant_desc &variant = *vkpack_model_describe(&model)->variant;
  const Owned<vkpack_session> session = createSession(model, VKPACK_SESSION_PROFILE);
  setInputs(*session, inputs);
  for (unsigned run = 0; run < options.warmUpRuns; ++run)
    check(vkpack_session_run(session.get()));

  std::vector<double> nanoseconds(variant.dispatch_count);
  std::vector<std::vector<double>> times(variant.dispatch_count);
  for (unsigned run = 0; run < options.runs; ++run) {
    check(vkpack_session_run(session.get()));
    check(vkpack_session_get_profile(session.get(), nanoseconds.size(), nanoseconds.data()));
    for (size_t i = 0; i < times.size(); ++i)
      times[i].push_back(nanoseconds[i] / 1e6);
  }
  std::vector<DispatchTime> rows(times.size());
  for (size_t i = 0; i < times.size(); ++i)
    rows[i] = {.dispatch = variant.dispatches[i], .time = spreadOf(times[i])};
  return rows;
}

void printAsJson(const Report &report, const Options &options) {
  Json json = {{"device", report.device},
               {"variant", report.variant},
               {"load_ms", report.loadMilliseconds},
               {"first_run_ms", report.firstRunMilliseconds},
               {"runs", options.runs},
               {"min_ms", report.run.min},
               {"median_ms", report.run.median},
               {"max_ms", report.run.max}};
  if (options.profile)
    json["profile"] = Json::array();
  for (const DispatchTime &row : report.profile)
    json["profile"].push_back({{"kernel", row.dispatch->kernel},
                               {"min_ms", row.time.min},
                               {"median_ms", row.time.median},
                               {"flops", row.dispatch->flops},
                               {"gflops", row.gflops()},
                               {"grid", row.dispatch->grid},
                               {"nodes", row.nodes()}});
  printJson(json);
}

void printProfile(const std::vector<DispatchTime> &rows) {
  double total = 0;
  size_t width = std::strlen("kernel");
  for (const DispatchTime &row : rows) {
    total += row.time.median;
    width = std::max(width, std::strlen(row.dispatch->kernel));
  }
  printLine("{:>4} {:>9} {:>6} {:>8}  {:{}}  nodes", "#", "ms", "%", "GFLOP/s", "kernel", width);
  for (size_t i = 0; i < rows.size(); ++i) {
    const DispatchTime &row = rows[i];
    printLine("{:4} {:9.3f} {:6.1f} {:8.1f}  {:{}}  {}", i, row.time.median,
              total > 0 ? 100 * row.time.median / total : 0, row.gflops(), row.dispatch->kernel,
              width, commaList(row.nodes(), std::identity()));
  }
  printLine("{:>4} {:9.3f}", "all", total);
  printText("");
}

void printAsText(const Report &report, const Options &options) {
  if (options.profile)
    printProfile(report.profile);
  printLine("device   {}", report.device);
  printLine("variant  {}", report.variant);
  printLine("load     {:.1f} ms, then {:.1f} ms for the first run", report.loadMilliseconds,
            report.firstRunMilliseconds);
  printLine("run      {:.3f} ms median, {:.3f} min, {:.3f} max, of {}", report.run.median,
            report.run.min, report.run.max, options.runs);
}

} // namespace

void bench(const Options &options) {
  const Clock::time_point start = Clock::now();
  Owned<vkpack_pack> pack = openPack(options.pack);
  if (!options.dims.empty())
    refuse("the pack has no symbolic dimension \"{}\": its sizes were fixed when it was compiled",
           options.dims[0].substr(0, options.dims[0].rfind('=')));
  const Owned<vkpack_device> device = createDevice(options.device);
  const Owned<vkpack_model> model = loadModel(*device, *pack, options.device);
  const Owned<vkpack_session> session = createSession(*model);
  const vkpack_model_desc &desc = *vkpack_model_describe(model.get());
  Report report{.device = vkpack_device_describe(device.get())->name,
                .variant = desc.variant->target,
                .loadMilliseconds = millisecondsSince(start)};
  pack.reset(); // Frees the host's copy of the weights.

  std::vector<Input> inputs = readInputs(options.inputs, inputsOf(*desc.pack));
  for (size_t i = 0; i < inputs.size(); ++i)
    if (inputs[i].file.empty())
      inputs[i].array = inventInput(*desc.pack->inputs[i]);

  std::vector<std::vector<char>> outputs(desc.pack->output_count);
  std::vector<double> times(size_t{options.warmUpRuns} + options.runs);
  for (double &time : times)
    time = timeCall(*session, inputs, outputs);
  report.firstRunMilliseconds = times.front();
  report.run = spreadOf({times.begin() + options.warmUpRuns, times.end()});
  if (options.profile)
    report.profile = profile(*model, inputs, options);

  if (options.json)
    printAsJson(report, options);
  else
    printAsText(report, options);
}

} // namespace vkpack::tool
