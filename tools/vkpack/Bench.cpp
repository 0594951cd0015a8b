#include "tools/support/OutputFiles.h"
#include "tools/support/Text.h"
#include "tools/vkpack/Commands.h"
#include "tools/vkpack/Files.h"
#include "tools/vkpack/Json.h"
#include "tools/vkpack/MadeUpInputs.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <optional>
#include <utility>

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
  vkpack_profile_desc work;
  std::vector<double> times;
  Spread time;

  [[nodiscard]] const char *kernel() const {
    return work.kernel != nullptr ? work.kernel : "(skipped)";
  }
  [[nodiscard]] double gflops() const {
    return time.median > 0 ? static_cast<double>(work.flops) / (time.median * 1e6) : 0;
  }
  [[nodiscard]] std::span<const char *const> nodes() const {
    return {dispatch->nodes, dispatch->node_count};
  }
};

struct Report {
  const char *device;
  const char *variant;
  bool usedCache;
  std::vector<std::pair<const char *, int64_t>> dims;
  double loadMilliseconds = 0;
  double bindMilliseconds = 0;
  double firstRunMilliseconds = 0;
  Spread run;
  vkpack_statistics_desc statistics{};
  std::vector<DispatchTime> profile;
};

/// Times one whole call as an app makes it: inputs copied in, and outputs copied out.
double timeCall(vkpack_session &session, const vkpack_pack_desc &pack,
                const std::vector<Input> &inputs, std::vector<std::vector<char>> &outputs) {
  // Each call starts from the same state, so that all are at the same sizes.
  setStates(session, inputs, inputsOf(pack));
  check(vkpack_session_prepare(&session));
  const Clock::time_point start = Clock::now();
  setInputs(session, inputs, inputsOf(pack));
  check(vkpack_session_run(&session));
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (isState(*pack.outputs[i]))
      continue;
    const vkpack_tensor_desc *desc = nullptr;
    const void *data = nullptr;
    check(vkpack_session_get_output(&session, i, &desc, &data));
    const auto *bytes = static_cast<const char *>(data);
    outputs[i].assign(bytes, bytes + desc->byte_count);
  }
  return millisecondsSince(start);
}

/// The median time to prepare for sizes near `dims` that the session has not seen, if any can run.
std::optional<double> timeBinding(vkpack_session &session, const vkpack_pack &pack,
                                  const Dims &dims) {
  const TensorDescs tensors = inputsOf(*vkpack_pack_describe(&pack));
  std::vector<double> times;
  for (const Dims &other : dimsNear(pack, dims)) {
    std::vector<Input> inputs(tensors.size());
    makeUpInputs(inputs, pack, other);
    setInputs(session, inputs, tensors);
    setStates(session, inputs, tensors);
    const Clock::time_point start = Clock::now();
    if (vkpack_session_prepare(&session) == VKPACK_OK)
      times.push_back(millisecondsSince(start));
  }
  if (times.empty())
    return std::nullopt;
  return spreadOf(times).median;
}

/// Uses a session of its own, so that its barriers do not slow the calls that are timed whole.
std::vector<DispatchTime> profile(const vkpack_model &model, const std::vector<Input> &inputs,
                                  const Options &options) {
  const vkpack_pack_desc *pack = vkpack_model_describe(&model)->pack;
  const vkpack_variant_desc *variant = vkpack_model_describe(&model)->variant;
  const Owned<vkpack_session> session = createSession(model, VKPACK_SESSION_PROFILE);
  setInputs(*session, inputs, inputsOf(*pack));
  setOutputSizes(*session, *pack, inputs, options.size);

  std::vector<DispatchTime> rows(variant->dispatch_count);
  for (unsigned run = 0; run < options.warmUpRuns + options.runs; ++run) {
    setStates(*session, inputs, inputsOf(*pack));
    check(vkpack_session_run(session.get()));
    for (size_t i = 0; run >= options.warmUpRuns && i < rows.size(); ++i) {
      const vkpack_profile_desc *work = nullptr;
      check(vkpack_session_get_profile(session.get(), i, &work));
      rows[i].dispatch = variant->dispatches[i];
      rows[i].work = *work;
      rows[i].times.push_back(work->nanoseconds / 1e6);
    }
  }
  for (DispatchTime &row : rows)
    row.time = spreadOf(row.times);
  return rows;
}

/// In Chrome's trace format, which Perfetto opens. Each dispatch starts where the last one ends.
std::string traceOf(const std::vector<DispatchTime> &rows, const char *device) {
  Json events = {
      {{"ph", "M"}, {"name", "thread_name"}, {"pid", 1}, {"tid", 1}, {"args", {{"name", device}}}}};
  const auto add = [&](const std::string &name, int64_t start, int64_t end, const Json &arguments) {
    events.push_back({{"ph", "X"},
                      {"name", name},
                      {"pid", 1},
                      {"tid", 1},
                      {"ts", static_cast<double>(start) / 1e3},
                      {"dur", static_cast<double>(end - start) / 1e3},
                      {"args", arguments}});
  };
  int64_t nanoseconds = 0;
  for (size_t run = 0; !rows.empty() && run < rows[0].times.size(); ++run) {
    const int64_t runStart = nanoseconds;
    for (const DispatchTime &row : rows) {
      const int64_t start =
          std::exchange(nanoseconds, nanoseconds + static_cast<int64_t>(row.times[run] * 1e6));
      add(row.kernel(), start, nanoseconds,
          {{"nodes", row.nodes()}, {"flops", row.work.flops}, {"grid", row.work.grid}});
    }
    add(std::format("run {}", run), runStart, ++nanoseconds, Json::object());
  }
  return textOf({{"traceEvents", events}});
}

void printAsJson(const Report &report, const Options &options) {
  Json dims = Json::object();
  for (const auto &[name, size] : report.dims)
    dims[name] = size;
  Json json = {{"device", report.device},
               {"variant", report.variant},
               {"dims", dims},
               {"load_ms", report.loadMilliseconds},
               {"used_cache", report.usedCache},
               {"bind_ms", report.bindMilliseconds},
               {"first_run_ms", report.firstRunMilliseconds},
               {"runs", options.runs},
               {"min_ms", report.run.min},
               {"median_ms", report.run.median},
               {"max_ms", report.run.max},
               {"arena_bytes", report.statistics.arena_bytes},
               {"session_bytes", report.statistics.session_bytes},
               {"host_copied_bytes", report.statistics.host_copied_bytes},
               {"device_copied_bytes", report.statistics.device_copied_bytes}};
  if (options.profile)
    json["profile"] = Json::array();
  for (const DispatchTime &row : report.profile)
    json["profile"].push_back({{"kernel", row.kernel()},
                               {"min_ms", row.time.min},
                               {"median_ms", row.time.median},
                               {"flops", row.work.flops},
                               {"gflops", row.gflops()},
                               {"pieces", row.work.piece_count},
                               {"grid", row.work.grid},
                               {"nodes", row.nodes()}});
  printJson(json);
}

void printProfile(const std::vector<DispatchTime> &rows) {
  double total = 0;
  size_t width = std::strlen("kernel");
  for (const DispatchTime &row : rows) {
    total += row.time.median;
    width = std::max(width, std::strlen(row.kernel()));
  }
  printLine("{:>4} {:>9} {:>6} {:>8} {:>6}  {:{}}  nodes", "#", "ms", "%", "GFLOP/s", "pieces",
            "kernel", width);
  for (size_t i = 0; i < rows.size(); ++i) {
    const DispatchTime &row = rows[i];
    printLine("{:4} {:9.3f} {:6.1f} {:8.1f} {:6}  {:{}}  {}", i, row.time.median,
              total > 0 ? 100 * row.time.median / total : 0, row.gflops(), row.work.piece_count,
              row.kernel(), width, commaList(row.nodes(), std::identity()));
  }
  printLine("{:>4} {:9.3f}", "all", total);
  printText("");
}

void printAsText(const Report &report, const Options &options) {
  if (options.profile)
    printProfile(report.profile);
  printLine("device   {}", report.device);
  printLine("variant  {}", report.variant);
  if (!report.dims.empty())
    printLine("dims     {}", commaList(report.dims, [](const auto &dim) {
                return std::format("{}={}", dim.first, dim.second);
              }));
  printLine("memory   {}, of which the arena is {}", bytesText(report.statistics.session_bytes),
            bytesText(report.statistics.arena_bytes));
  printLine("load     {:.1f} ms, then {:.1f} ms for the first run", report.loadMilliseconds,
            report.firstRunMilliseconds);
  printLine("bind     {:.3f} ms for a new shape", report.bindMilliseconds);
  printLine("run      {:.3f} ms median, {:.3f} min, {:.3f} max, of {}", report.run.median,
            report.run.min, report.run.max, options.runs);
}

} // namespace

void bench(const Options &options) {
  Clock::time_point start = Clock::now();
  const Owned<vkpack_pack> pack = openPack(options.pack);
  const double openMilliseconds = millisecondsSince(start);
  const vkpack_pack_desc &desc = *vkpack_pack_describe(pack.get());
  std::vector<Input> inputs = readInputs(options.inputs, inputsOf(desc));
  checkFiles(options, desc, inputs);
  const Dims dims = chooseDims(options.dims, inputs, desc);
  makeUpInputs(inputs, *pack, dims);

  start = Clock::now();
  const Owned<vkpack_device> device = createDevice(options.device);
  const Owned<vkpack_model> model = loadModel(*device, *pack, options.device);
  const Clock::time_point loaded = Clock::now();
  Owned<vkpack_session> session = createSession(*model);
  setInputs(*session, inputs, inputsOf(desc));
  setOutputSizes(*session, desc, inputs, options.size);
  setStates(*session, inputs, inputsOf(desc));
  check(vkpack_session_prepare(session.get()));
  Report report{.device = vkpack_device_describe(device.get())->name,
                .variant = vkpack_model_describe(model.get())->variant->target,
                .usedCache = vkpack_model_describe(model.get())->used_cache != 0,
                .loadMilliseconds = openMilliseconds + millisecondsSince(start),
                .bindMilliseconds = millisecondsSince(loaded)};
  for (size_t i = 0; i < dims.size(); ++i)
    report.dims.emplace_back(desc.symbols[i]->name, dims[i]);

  std::vector<std::vector<char>> outputs(desc.output_count);
  std::vector<double> times(size_t{options.warmUpRuns} + options.runs);
  for (double &time : times)
    time = timeCall(*session, desc, inputs, outputs);
  report.firstRunMilliseconds = times.front();
  report.run = spreadOf({times.begin() + options.warmUpRuns, times.end()});
  const vkpack_statistics_desc *statistics = nullptr;
  check(vkpack_session_get_statistics(session.get(), &statistics));
  report.statistics = *statistics;
  report.bindMilliseconds = timeBinding(*session, *pack, dims).value_or(report.bindMilliseconds);
  session.reset();
  if (options.profile || !options.trace.empty()) {
    std::vector<DispatchTime> rows = profile(*model, inputs, options);
    if (!options.trace.empty())
      writeAllOrNothing({{.path = options.trace, .header = traceOf(rows, report.device)}});
    if (options.profile)
      report.profile = std::move(rows);
  }

  if (options.json)
    printAsJson(report, options);
  else
    printAsText(report, options);
}

} // namespace vkpack::tool
